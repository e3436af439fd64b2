#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>

#include "visfit/core/image.h"

namespace visfit {

// Returns a key that ignores letter case and number formatting, because a spreadsheet converts 007
// to 7 and a data frame converts 7 to 7.0.
std::string NormalizeNameKey(const std::string& name);

// An image of a gaze data set. Its pixels are read on demand; only the features that models derive
// from them are cached.
class GazeStimulus {
 public:
  GazeStimulus(std::filesystem::path path, Size size) : path_(std::move(path)), size_(size) {}

  const std::filesystem::path& GetPath() const { return path_; }
  Size size() const { return size_; }

  // Returns the features cached under `name`, calling `compute_features` on first use. Thread-safe.
  const std::vector<FloatImage>& GetOrComputeFeatures(
      const std::string& name,
      const std::function<std::vector<FloatImage>()>& compute_features) const;

 private:
  std::filesystem::path path_;
  Size size_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::vector<FloatImage>> features_;
};

// Looks up the image files of a directory by name, with or without the extension.
class ImageDirectoryIndex {
 public:
  explicit ImageDirectoryIndex(std::filesystem::path directory);

  // Returns the path of the image `name`. Throws InputError if no file or several files match.
  std::filesystem::path FindImage(const std::string& name) const;

 private:
  std::filesystem::path directory_;
  std::multimap<std::string, std::filesystem::path> paths_by_stem_;
};

}  // namespace visfit
