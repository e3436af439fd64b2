#include "core/io/output_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cerrno>
#include <list>
#include <optional>
#include <random>
#include <set>
#include <tuple>

#include "core/io/file_descriptor.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

// Returns the file that the symbolic links of `path` lead to, which need not exist. Returns nothing
// for a link in /proc: it denotes an open descriptor, which a rename would detach from its file.
std::optional<fs::path> ResolveLinks(const fs::path& path) {
  constexpr int kMaxLinkCount = 40;
  fs::path target = fs::absolute(path);
  for (int link_count = 0; link_count < kMaxLinkCount; ++link_count) {
    if (std::error_code ignored_error; !fs::is_symlink(target, ignored_error)) return target;
    if (struct statfs file_system{}; statfs(target.parent_path().c_str(), &file_system) == 0 &&
                                     file_system.f_type == PROC_SUPER_MAGIC)
      return {};
    target = target.parent_path() / fs::read_symlink(target);
  }
  throw std::system_error(ELOOP, std::generic_category(), path.string() + ": cannot be written");
}

// A temporary file beside the target of `path`, which is removed unless it is committed.
class PendingFile {
 public:
  PendingFile(const fs::path& path, fs::perms initial_permissions)
      : path_(path),
        target_(ResolveLinks(path).value()),
        temporary_path_(target_.parent_path() /
                        StrFormat(".visfit-{}-{:08x}.part", getpid(), std::random_device()())) {
    if (IsReadOnly(target_))
      throw std::system_error(EACCES, std::generic_category(), path.string() + " is read-only");
    struct stat status{};
    const bool target_exists = stat(target_.c_str(), &status) == 0;
    descriptor_ =
        FileDescriptor(open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                            target_exists ? 0600 : static_cast<mode_t>(initial_permissions)));
    if (!descriptor_.IsOpen()) throw MakeWriteError(path_);
    if (!target_exists) return;
    // Only root may set the owner, and some file systems have no modes.
    std::ignore = fchown(descriptor_.get(), static_cast<uid_t>(-1), status.st_gid);
    std::ignore = fchown(descriptor_.get(), status.st_uid, static_cast<gid_t>(-1));
    std::ignore = fchmod(descriptor_.get(), status.st_mode & ALLPERMS);
  }
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile() { unlink(temporary_path_.c_str()); }

  void WriteContents(std::string_view contents) const {
    WriteToDescriptor(descriptor_.get(), contents, path_);
  }
  void SyncToDisk() const {
    if (fsync(descriptor_.get()) != 0) throw MakeWriteError(path_);
  }
  void CommitFile() const {
    if (rename(temporary_path_.c_str(), target_.c_str()) != 0) throw MakeWriteError(path_);
  }

 private:
  fs::path path_;
  fs::path target_;
  fs::path temporary_path_;
  FileDescriptor descriptor_;
};

void WriteToStream(const OutputFile& file) {
  const FileDescriptor stream(open(file.path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!stream.IsOpen()) throw MakeWriteError(file.path);
  WriteToDescriptor(stream.get(), file.contents, file.path);
}

}  // namespace

// Tests the mode as well, because access() grants everything to root.
bool IsReadOnly(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 &&
         ((status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 || access(path.c_str(), W_OK) != 0);
}

bool IsStream(const fs::path& path) {
  std::error_code ignored_error;
  return fs::is_other(path, ignored_error) || !ResolveLinks(path);
}

// Writes a byte, because permissions do not reveal a full or read-only file system.
void RequireWritable(const fs::path& path) {
  std::error_code ignored_error;
  fs::create_directories(fs::absolute(path).parent_path(), ignored_error);
  if (fs::is_directory(path, ignored_error))
    throw InputError("{} cannot be written: it is a directory", path.string());
  try {
    if (IsStream(path)) return;
    if (IsReadOnly(path))
      throw InputError("{} is read-only; make it writable, or choose another --out", path.string());
    PendingFile(path, fs::perms::owner_write).WriteContents(" ");
  } catch (const std::system_error& error) {
    const int code = error.code().value();
    if (code == ENOSPC || code == EDQUOT || code == EFBIG) throw;
    throw InputError("{}; choose another --out", error.what());
  }
}

void WriteFilesAtomically(std::span<const OutputFile> files) {
  std::list<PendingFile> pending_files;
  std::list<OutputFile> streams;
  std::set<fs::path> targets;
  for (const OutputFile& file : files) {
    if (IsStream(file.path)) {
      streams.push_back(file);
      continue;
    }
    if (!targets.insert(fs::weakly_canonical(ResolveLinks(file.path).value())).second)
      throw std::system_error(EEXIST, std::generic_category(),
                              file.path.string() + " links to the same file as another output");
    pending_files.emplace_back(file.path, file.initial_permissions).WriteContents(file.contents);
    pending_files.back().SyncToDisk();
  }
  for (const PendingFile& file : pending_files) file.CommitFile();
  for (const OutputFile& stream : streams) WriteToStream(stream);
}

void WriteFileAtomically(const fs::path& path, std::string_view contents) {
  WriteFilesAtomically({{{path, contents}}});
}

void WriteToDescriptor(int descriptor, std::string_view contents, const fs::path& path) {
  while (!contents.empty()) {
    const ssize_t byte_count =
        TEMP_FAILURE_RETRY(write(descriptor, contents.data(), contents.size()));
    if (byte_count < 0) throw MakeWriteError(path);
    contents.remove_prefix(byte_count);
  }
}

std::system_error MakeWriteError(const fs::path& path) {
  return {errno, std::generic_category(), path.string() + ": cannot be written"};
}

}  // namespace visfit
