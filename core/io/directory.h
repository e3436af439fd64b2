#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "visfit/core/files.h"

namespace visfit {

// Returns the non-hidden files in `directory` whose extension is in `extensions`, which must be
// lowercase. They are in natural order, so frame2 precedes frame10. Returns an empty list if
// `directory` does not exist.
std::vector<std::filesystem::path> ListFiles(const std::filesystem::path& directory,
                                             std::span<const std::string> extensions);

// Returns one checksum of the relative paths and contents of all regular files in `directory` and
// its subdirectories. Throws InputError if `directory` does not exist, or if a file cannot be read
// or exceeds 2 GiB.
FileChecksum ComputeDirectoryChecksum(const std::filesystem::path& directory);

}  // namespace visfit
