#include "visfit/datasets/data_search_path.h"

#include <cstdlib>
#include <sstream>

#include "core/base/text.h"
#include "visfit/core/input_error.h"

namespace visfit {

DataSearchPath::DataSearchPath(std::vector<std::filesystem::path> directories, DataAliases aliases)
    : directories_(std::move(directories)), aliases_(std::move(aliases)) {
  const char* const environment_value = std::getenv("VISFIT_DATA");
  std::istringstream path_stream(environment_value == nullptr ? "" : environment_value);
  for (std::string directory; std::getline(path_stream, directory, ':');) {
    if (!directory.empty()) directories_.emplace_back(directory);
  }
}

std::filesystem::path DataSearchPath::ResolvePath(const std::string& name,
                                                  const std::string& download_hint) const {
  if (aliases_.contains(name)) return aliases_.at(name);
  std::vector<std::string> searched_directories;
  for (const std::filesystem::path& directory : directories_) {
    std::error_code ignored_error;
    if (std::filesystem::exists(directory / name, ignored_error)) return directory / name;
    searched_directories.push_back(directory.empty() ? "." : directory.string());
  }
  if (std::filesystem::path(name).is_absolute())
    throw InputError("the data '{}' do not exist", name);
  throw InputError(
      "the data '{}' are not in {}; specify their directory with --data-dir or VISFIT_DATA{}", name,
      JoinStrings(searched_directories), download_hint.empty() ? "" : ". Source: " + download_hint);
}

}  // namespace visfit
