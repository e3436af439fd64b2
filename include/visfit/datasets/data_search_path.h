#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace visfit {

// Maps data names to paths that bypass the search, such as those of in-memory tables.
using DataAliases = std::map<std::string, std::filesystem::path>;

// The ordered list of directories that are searched for a study's data.
class DataSearchPath {
 public:
  // Searches `directories` first, and then the colon-separated directories in the environment
  // variable VISFIT_DATA.
  explicit DataSearchPath(std::vector<std::filesystem::path> directories, DataAliases aliases = {});

  // Returns the alias of `name`, or its first existing path. Otherwise throws InputError with the
  // searched directories and `download_hint`, which tells where to obtain the data.
  std::filesystem::path ResolvePath(const std::string& name,
                                    const std::string& download_hint = "") const;

 private:
  std::vector<std::filesystem::path> directories_;
  DataAliases aliases_;
};

}  // namespace visfit
