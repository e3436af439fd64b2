#include "studies/execution/checkpoint.h"

#include <fcntl.h>
#include <sys/file.h>

#include "core/io/output_file.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

fs::path GetAlternatePath(const fs::path& path, const StudyResult& run) {
  return StrFormat("{}-{:08x}", path.string(), ComputeCrc32(EncodeHeader(run)));
}

// Returns the existing files of all ranks, with that of rank 0, `path`, last.
std::vector<fs::path> ListRankFiles(const fs::path& path) {
  const std::string prefix = path.filename().string() + '.';
  std::vector<fs::path> paths;
  for (const fs::path& file : fs::directory_iterator("." / path.parent_path())) {
    const std::string name = file.filename().string();
    if (name.size() > prefix.size() && name.starts_with(prefix) &&
        name.find_first_not_of("0123456789", prefix.size()) == std::string::npos)
      paths.push_back(file);
  }
  if (fs::exists(path)) paths.push_back(path);
  return paths;
}

bool BelongsToRun(const fs::path& path, const StudyResult& run) {
  return ReadCheckpointFile(path).fingerprint == ComputeFingerprint(run);
}

bool HasDataToPreserve(const fs::path& path) {
  return std::ranges::any_of(ListRankFiles(path), [](const fs::path& file) {
    const CheckpointFile contents = ReadCheckpointFile(file);
    // A non-empty file without a header may be an unrelated file of the user.
    return !contents.records.empty() || (contents.fingerprint.empty() && !fs::is_empty(file));
  });
}

FileDescriptor OpenForAppending(const fs::path& path) {
  FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file.IsOpen()) throw MakeWriteError(path);
  return file;
}

FileDescriptor LockFile(const fs::path& path) {
  FileDescriptor file = OpenForAppending(path);
  // Some network file systems have no locks, and report a different error.
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw InputError("another run is writing {}; wait for it to finish, or choose another --out",
                     path.string());
  return file;
}

bool NeedsAlternatePath(const fs::path& path, const StudyResult& run, CheckpointOptions options) {
  if (BelongsToRun(GetAlternatePath(path, run), run)) return true;
  if (BelongsToRun(path, run) || !HasDataToPreserve(path)) return false;
  if (const std::vector<double> fingerprint = ReadCheckpointFile(path).fingerprint;
      options.should_resume && !fingerprint.empty())
    RequireFingerprint(fingerprint, run, path);
  return !options.can_overwrite;
}

}  // namespace

Checkpoint::Checkpoint(const fs::path& path, const StudyResult& run, CheckpointOptions options,
                       const Communicator& communicator)
    : default_path_(path) {
  int64_t uses_alternate_path = 0;
  if (communicator.GetRank() == 0) {
    lock_ = LockFile(path);
    uses_alternate_path = NeedsAlternatePath(path, run, options) ? 1 : 0;
  }
  communicator.ReduceMax({&uses_alternate_path, 1});
  selected_path_ = uses_alternate_path != 0 ? GetAlternatePath(path, run) : path;
  rank_path_ = selected_path_;
  if (communicator.GetRank() > 0) rank_path_ += StrFormat(".{}", communicator.GetRank());
  OpenRankFile(run);
  if (!options.should_resume) return;
  // Another rank may be appending to its file, which at most hides its last record.
  for (const fs::path& file : ListRankFiles(selected_path_)) {
    if (CheckpointFile contents = ReadCheckpointFile(file);
        contents.fingerprint == ComputeFingerprint(run))
      stored_records_.merge(contents.records);
  }
}

// Opens this rank's file for appending. It keeps the records of an earlier attempt at this run, so
// that a later --resume can use them, and truncates the file of any other run.
void Checkpoint::OpenRankFile(const StudyResult& run) {
  file_ = OpenForAppending(rank_path_);
  const CheckpointFile contents = ReadCheckpointFile(rank_path_);
  const bool is_same_run = contents.fingerprint == ComputeFingerprint(run);
  if (ftruncate(file_.get(), is_same_run ? static_cast<off_t>(contents.valid_byte_count) : 0) != 0)
    throw MakeWriteError(rank_path_);
  if (!is_same_run) WriteToDescriptor(file_.get(), EncodeHeader(run), rank_path_);
}

bool Checkpoint::ExistsForRun(const fs::path& path, const StudyResult& run) {
  return BelongsToRun(path, run) || BelongsToRun(GetAlternatePath(path, run), run);
}

void Checkpoint::RemoveFiles() const {
  for (const fs::path& file : ListRankFiles(selected_path_)) fs::remove(file);
  // LockFile() may have created `default_path_`.
  if (!HasDataToPreserve(default_path_)) fs::remove(default_path_);
}

std::optional<std::vector<double>> Checkpoint::ExtractRecord(const CheckpointKey& key) {
  const std::scoped_lock lock(mutex_);
  auto node = stored_records_.extract(key);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

void Checkpoint::AppendRecord(const CheckpointKey& key, std::span<const double> values) {
  const std::string record = EncodeRecord(key, values);
  const std::scoped_lock lock(mutex_);
  WriteToDescriptor(file_.get(), record, rank_path_);
}

}  // namespace visfit
