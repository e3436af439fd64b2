#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace visfit {

// Returns the contents of the file at `path`. Throws InputError if it cannot be read or is larger
// than `max_byte_count`.
std::string ReadFile(const std::filesystem::path& path, uintmax_t max_byte_count);

// Reads a UTF-8 text file like `ReadFile`, and removes its byte-order mark. Also throws InputError
// for a spreadsheet workbook or a file that contains a null byte.
std::string ReadTextFile(const std::filesystem::path& path, uintmax_t max_byte_count);

uint32_t ComputeCrc32(std::string_view bytes);

// The path and checksum of an input file that a result depends on.
struct FileChecksum {
  std::string path;
  uint32_t crc32 = 0;
};

}  // namespace visfit
