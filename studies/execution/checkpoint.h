#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "core/io/file_descriptor.h"
#include "core/parallel/communicator.h"
#include "studies/execution/checkpoint_file.h"

namespace visfit {

struct CheckpointOptions {
  bool should_resume = false;  // Whether stored task results are replayed.
  bool can_overwrite = false;  // Whether the checkpoint of a different run may be discarded.
};

// Stores the results of a run's completed tasks in an append-only file. A run is a deterministic
// function of its study and data, so it is resumed by running it again and replaying the stored
// results. Each additional MPI rank writes a separate file, and any number of ranks can resume from
// all of them.
//
// If `path` holds the results of a different run and `CheckpointOptions::can_overwrite` is false,
// that file is left unchanged, and this run uses `path` with a checksum of its fingerprint as a
// suffix.
class Checkpoint {
 public:
  // `run` must have its study text, seed and file checksums set. All ranks of `communicator` must
  // call this. Throws InputError if another process is using `path` or if the run to resume differs
  // from `run`, and std::system_error if the file cannot be written.
  Checkpoint(const std::filesystem::path& path, const StudyResult& run, CheckpointOptions options,
             const Communicator& communicator = Communicator());

  // Returns whether a checkpoint of `run` exists for `path`.
  static bool ExistsForRun(const std::filesystem::path& path, const StudyResult& run);

  // Removes this run's files of all ranks.
  void RemoveFiles() const;

  // Removes the record for `key` from the loaded records and returns it, if there is one.
  // Thread-safe.
  std::optional<std::vector<double>> ExtractRecord(const CheckpointKey& key);
  // Appends `values` to this rank's file. Thread-safe.
  void AppendRecord(const CheckpointKey& key, std::span<const double> values);

 private:
  void OpenRankFile(const StudyResult& run);

  std::filesystem::path default_path_;
  std::filesystem::path selected_path_;  // The file of rank 0.
  std::filesystem::path rank_path_;
  FileDescriptor lock_;
  FileDescriptor file_;
  std::mutex mutex_;
  CheckpointRecords stored_records_;
};

}  // namespace visfit
