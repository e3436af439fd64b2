#pragma once

#include "datasets/motion/motion_stimulus.h"

namespace visfit {

// The videos available to an objective: the built-in ones of the benchmark of Kornprobst et al.,
// and those defined by the `movie` tables of its configuration. A user-defined video replaces a
// built-in video of the same name. Names are case-insensitive.
class VideoCatalog {
 public:
  explicit VideoCatalog(ConfigTable& config);

  std::vector<std::string> GetNames() const;
  const std::vector<std::string>& GetUserDefinedNames() const { return user_defined_names_; }
  // Matches `name` case-insensitively. Throws InputError if it is unknown or its frames cannot be
  // read.
  MotionStimulus LoadStimulus(const std::string& name, const DataSearchPath& search_path) const;

 private:
  std::vector<VideoSpec> specs_;
  std::vector<std::string> user_defined_names_;
};

}  // namespace visfit
