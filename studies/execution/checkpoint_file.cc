#include "studies/execution/checkpoint_file.h"

#include <cmath>
#include <cstring>
#include <fstream>
#include <sstream>

#include "visfit/core/files.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

// Increase this number when the meaning of keys or values changes. The layout of the header must
// not change, so that a checkpoint in another format is recognized and not resumed.
constexpr double kCheckpointFormat = 2;

constexpr int64_t kHeaderCallIndex = -1;
constexpr size_t kPrefixLength = 3;  // The call index, the task index and the value count.

std::string_view ToBytes(std::span<const double> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

std::string EncodeWithCrc32(std::vector<double> record) {
  record.push_back(ComputeCrc32(ToBytes(record)));
  return std::string(ToBytes(record));
}

}  // namespace

CheckpointFile ParseCheckpointFile(std::string_view bytes) {
  CheckpointFile file;
  std::array<double, kPrefixLength> prefix{};
  while (bytes.size() >= sizeof(prefix) + sizeof(double)) {
    std::memcpy(prefix.data(), bytes.data(), sizeof(prefix));
    const size_t max_value_count = bytes.size() / sizeof(double) - kPrefixLength - 1;
    if (!(std::abs(prefix[0]) < 1e15 && std::abs(prefix[1]) < 1e15 && prefix[2] >= 0 &&
          prefix[2] <= static_cast<double>(max_value_count)))
      break;
    std::vector<double> record(kPrefixLength + static_cast<size_t>(prefix[2]) + 1);
    const size_t byte_count = ToBytes(record).size();
    std::memcpy(record.data(), bytes.data(), byte_count);
    if (record.back() != ComputeCrc32(bytes.substr(0, byte_count - sizeof(double)))) break;
    bytes.remove_prefix(byte_count);
    file.valid_byte_count += byte_count;
    const auto values = std::span(record).first(record.size() - 1).subspan(kPrefixLength);
    const int64_t call_index = std::llround(prefix[0]);
    if (call_index == kHeaderCallIndex) {
      file.fingerprint.assign_range(values);
    } else if (!values.empty()) {
      file.records[{std::llround(values[0]), call_index, std::llround(prefix[1])}].assign_range(
          values.subspan(1));
    }
  }
  return file;
}

CheckpointFile ReadCheckpointFile(const std::filesystem::path& path) {
  return ParseCheckpointFile(
      (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).view());
}

std::string EncodeRecord(const CheckpointKey& key, std::span<const double> values) {
  std::vector<double> record = {
      static_cast<double>(key.call_index), static_cast<double>(key.task_index),
      static_cast<double>(1 + values.size()), static_cast<double>(key.name_crc32)};
  record.append_range(values);
  return EncodeWithCrc32(std::move(record));
}

std::string EncodeHeader(const StudyResult& run) {
  const std::vector<double> fingerprint = ComputeFingerprint(run);
  std::vector<double> record = {kHeaderCallIndex, 0, static_cast<double>(fingerprint.size())};
  record.append_range(fingerprint);
  return EncodeWithCrc32(std::move(record));
}

std::vector<double> ComputeFingerprint(const StudyResult& run) {
  std::vector<double> fingerprint = {kCheckpointFormat};
  for (const std::string& text : {run.visfit_version, std::string(GetEnumName(run.action)),
                                  run.study_text, std::to_string(run.seed)})
    fingerprint.push_back(ComputeCrc32(text));
  for (const FileChecksum& file : run.file_checksums) fingerprint.push_back(file.crc32);
  return fingerprint;
}

void RequireFingerprint(std::span<const double> stored_fingerprint, const StudyResult& run,
                        const std::filesystem::path& checkpoint_path) {
  const std::vector<double> fingerprint = ComputeFingerprint(run);
  if (std::ranges::equal(fingerprint, stored_fingerprint)) return;
  std::vector<std::string> descriptions = {"the checkpoint format", "the version of visfit",
                                           "the command", "the study", "the seed"};
  for (const FileChecksum& file : run.file_checksums)
    descriptions.push_back("the data file " + file.path);
  descriptions.emplace_back("the list of data files");
  const size_t mismatch_index =
      std::ranges::mismatch(fingerprint, stored_fingerprint).in1 - fingerprint.begin();
  throw InputError("{} cannot be resumed, since {} has changed; omit --resume to restart the run",
                   checkpoint_path.string(), descriptions[mismatch_index]);
}

}  // namespace visfit
