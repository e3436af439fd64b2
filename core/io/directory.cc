#include "core/io/directory.h"

#include <algorithm>
#include <cstring>

#include "core/base/text.h"
#include "visfit/core/input_error.h"

namespace visfit {

std::vector<std::filesystem::path> ListFiles(const std::filesystem::path& directory,
                                             std::span<const std::string> extensions) {
  std::vector<std::filesystem::path> files;
  if (!std::filesystem::is_directory(directory)) return files;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(directory)) {
    if (!file.filename().string().starts_with('.') &&
        std::ranges::count(extensions, ToLowercase(file.extension().string())) > 0)
      files.push_back(file);
  }
  std::ranges::sort(
      files, [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

FileChecksum ComputeDirectoryChecksum(const std::filesystem::path& directory) {
  if (!std::filesystem::is_directory(directory))
    throw InputError("directory {} does not exist", directory.string());
  uint32_t checksum = 0;
  for (const std::filesystem::path& file :
       std::filesystem::recursive_directory_iterator(directory)) {
    if (is_regular_file(file))
      checksum += ComputeCrc32(file.lexically_relative(directory).string() +
                               std::to_string(ComputeCrc32(ReadFile(file, uintmax_t{1} << 31))));
  }
  return {directory.string(), checksum};
}

}  // namespace visfit
