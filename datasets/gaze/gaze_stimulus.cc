#include "datasets/gaze/gaze_stimulus.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/io/directory.h"
#include "datasets/image_io/image_file.h"
#include "datasets/io/in_memory_data_source.h"
#include "visfit/core/input_error.h"
#include "visfit/datasets/table.h"

namespace visfit {

std::string NormalizeNameKey(const std::string& name) {
  const double number = ParseNumber(name);
  return std::isnan(number) ? ToLowercase(name) : StrFormat("{}", number);
}

const std::vector<FloatImage>& GazeStimulus::GetOrComputeFeatures(
    const std::string& name,
    const std::function<std::vector<FloatImage>()>& compute_features) const {
  const std::scoped_lock lock(mutex_);
  const auto cache_entry = features_.find(name);
  return cache_entry != features_.end() ? cache_entry->second
                                        : features_.emplace(name, compute_features()).first->second;
}

ImageDirectoryIndex::ImageDirectoryIndex(std::filesystem::path directory)
    : directory_(std::move(directory)) {
  for (const std::filesystem::path& path : ListFiles(directory_, GetImageExtensions()))
    paths_by_stem_.emplace(NormalizeNameKey(path.stem().string()), path);
}

std::filesystem::path ImageDirectoryIndex::FindImage(const std::string& name) const {
  if (FindInMemoryImage(name)) return name;
  if (is_regular_file(directory_ / name)) return directory_ / name;
  // An eye tracker may have logged a path that is valid only on the recording computer.
  const std::filesystem::path file_name = name.substr(name.find_last_of("/\\") + 1);
  if (is_regular_file(directory_ / file_name)) return directory_ / file_name;
  const bool has_extension =
      std::ranges::count(GetImageExtensions(), ToLowercase(file_name.extension().string())) > 0;
  const auto [first_match, matches_end] = paths_by_stem_.equal_range(
      NormalizeNameKey((has_extension ? file_name.stem() : file_name).string()));
  if (first_match == matches_end)
    throw InputError("there is no image '{}' in {}, with any of the extensions {}", name,
                     directory_.string(), JoinStrings(GetImageExtensions()));
  if (std::next(first_match) != matches_end)
    throw InputError("the image name '{}' is ambiguous: it matches {} and {}", name,
                     first_match->second.string(),
                     std::next(first_match)->second.filename().string());
  return first_match->second;
}

}  // namespace visfit
