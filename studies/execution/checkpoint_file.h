// The format of a checkpoint file. A record is a sequence of native doubles: the call index, the
// task index, the value count, the values, and a CRC-32. The first record, the header, holds the
// fingerprint of the run. In every other record, the first value is the checksum of the task's
// name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <vector>

#include "visfit/studies/study_result.h"

namespace visfit {

// Identifies one task of a run.
struct CheckpointKey {
  int64_t name_crc32 = 0;  // The checksum of the `checkpoint_key` argument of ParallelMap().
  int64_t call_index = 0;  // The number of earlier ParallelMap() calls with that name.
  int64_t task_index = 0;

  auto operator<=>(const CheckpointKey&) const = default;
};

using CheckpointRecords = std::map<CheckpointKey, std::vector<double>>;

struct CheckpointFile {
  std::vector<double> fingerprint;  // Empty if there is no header.
  CheckpointRecords records;
  size_t valid_byte_count = 0;  // The size of the complete records, with the header.
};

// Parses records up to the first that is truncated or corrupt.
CheckpointFile ParseCheckpointFile(std::string_view bytes);
// Reads and parses the file at `path`. A missing file is treated as empty.
CheckpointFile ReadCheckpointFile(const std::filesystem::path& path);

std::string EncodeRecord(const CheckpointKey& key, std::span<const double> values);
std::string EncodeHeader(const StudyResult& run);

// Returns the checkpoint format number, and checksums of the version, action, study text, seed and
// data files of `run`.
std::vector<double> ComputeFingerprint(const StudyResult& run);

// If `stored_fingerprint`, which was read from `checkpoint_path`, differs from the fingerprint of
// `run`, throws an InputError that names the first difference.
void RequireFingerprint(std::span<const double> stored_fingerprint, const StudyResult& run,
                        const std::filesystem::path& checkpoint_path);

}  // namespace visfit
