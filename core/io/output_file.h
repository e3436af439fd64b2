// Writing of output files. A symbolic link is followed, and a replaced file keeps its mode.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <system_error>

namespace visfit {

struct OutputFile {
  std::filesystem::path path;
  std::string_view contents;
  // The permissions of a file that does not exist yet, before the umask is applied.
  std::filesystem::perms initial_permissions{0666};
};

// Returns whether `path` is a named pipe, a device or an open file descriptor such as /dev/stdout.
// Output is appended to a stream, so it replaces nothing.
bool IsStream(const std::filesystem::path& path);

// Returns whether `path` exists, and either has no write permission bit or is not writable by this
// process.
bool IsReadOnly(const std::filesystem::path& path);

// Creates the parent directory of `path`. Throws InputError if `path` is read-only, is a directory
// or cannot be created, and std::system_error if the disk is full.
void RequireWritable(const std::filesystem::path& path);

// Replaces each regular file by a rename, in the given order, so that a crash leaves its old or its
// new contents. No file is replaced unless all could be written. Streams (see `IsStream`) are
// written last. Throws std::system_error.
void WriteFilesAtomically(std::span<const OutputFile> files);
void WriteFileAtomically(const std::filesystem::path& path, std::string_view contents);

// Writes all of `contents` to `descriptor`. Throws a std::system_error that names `path`.
void WriteToDescriptor(int descriptor, std::string_view contents,
                       const std::filesystem::path& path);

// Returns the error of the system call that has just failed on `path`.
std::system_error MakeWriteError(const std::filesystem::path& path);

}  // namespace visfit
