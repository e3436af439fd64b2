#include "visfit/core/files.h"

#include <libdeflate.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "visfit/core/input_error.h"

namespace visfit {
namespace {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using FileHandle = std::unique_ptr<std::FILE, FileCloser>;

std::error_code GetLastError() { return {errno, std::generic_category()}; }

}  // namespace

std::string ReadFile(const std::filesystem::path& path, uintmax_t max_byte_count) {
  std::error_code error;
  const uintmax_t byte_count = std::filesystem::file_size(path, error);
  if (error) throw InputError("{}: cannot be read: {}", path.string(), error.message());
  if (byte_count > max_byte_count) {
    throw InputError("{}: the file has {} bytes; the limit is {}", path.string(), byte_count,
                     max_byte_count);
  }
  std::string contents(byte_count, '\0');
  const FileHandle file(std::fopen(path.c_str(), "rb"));
  if (!file || std::fread(contents.data(), 1, byte_count, file.get()) != byte_count) {
    throw InputError("{}: cannot be read: {}", path.string(), GetLastError().message());
  }
  return contents;
}

std::string ReadTextFile(const std::filesystem::path& path, uintmax_t max_byte_count) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text = ReadFile(path, max_byte_count);
  if (text.starts_with("PK\x03\x04") || text.starts_with("\xD0\xCF\x11\xE0"))
    throw InputError("{}: the file is a spreadsheet workbook; export its sheet as CSV UTF-8",
                     path.string());
  if (text.find('\0') != std::string::npos) {
    throw InputError(
        "{}: the file is not UTF-8 text (it contains a null byte); convert it to UTF-8",
        path.string());
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

uint32_t ComputeCrc32(std::string_view bytes) {
  return libdeflate_crc32(0, bytes.data(), bytes.size());
}

}  // namespace visfit
