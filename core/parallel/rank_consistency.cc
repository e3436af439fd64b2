#include "core/parallel/rank_consistency.h"

#include <sys/stat.h>

#include <limits>
#include <optional>
#include <ranges>
#include <vector>

#include "visfit/core/input_error.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;
using Checksum = std::optional<uint32_t>;

// Returns the indices at which two ranks have different `checksums`. An absent checksum is not
// compared.
std::vector<size_t> FindMismatches(const Communicator& communicator,
                                   std::span<const Checksum> checksums) {
  // The minimum is computed as the maximum of the negated checksums.
  std::vector<int64_t> extremes(2 * checksums.size(), -(int64_t{1} << 32));
  for (size_t index = 0; index < checksums.size(); ++index) {
    if (!checksums[index]) continue;
    extremes[2 * index] = *checksums[index];
    extremes[2 * index + 1] = -extremes[2 * index];
  }
  communicator.ReduceMax(extremes);
  std::vector<size_t> mismatch_indices;
  for (size_t index = 0; index < checksums.size(); ++index) {
    if (extremes[2 * index] > -extremes[2 * index + 1]) mismatch_indices.push_back(index);
  }
  return mismatch_indices;
}

[[noreturn]] void ThrowMismatch(std::string_view description) {
  throw InputError(
      "the MPI ranks differ in the {}; all ranks share one run, so start independent runs as "
      "separate jobs",
      description);
}

// Returns a checksum of the inode number, size and change time of `path`, or nullopt unless it is a
// non-empty regular file.
Checksum ComputeMetadataChecksum(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
    return {};
  return ComputeCrc32(StrFormat("{} {} {} {}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                                status.st_ctim.tv_nsec));
}

}  // namespace

void RequireEqualOnAllRanks(const Communicator& communicator, std::string_view description,
                            std::string_view contents) {
  if (communicator.GetRankCount() > 1 &&
      !FindMismatches(communicator, {{ComputeCrc32(contents)}}).empty())
    ThrowMismatch(description);
}

// On a shared file system the metadata are equal, and no file is read.
void RequireEqualFilesOnAllRanks(const Communicator& communicator,
                                 std::span<const fs::path> paths) {
  if (communicator.GetRankCount() == 1) return;
  RequireEqualOnAllRanks(communicator, "number of input files", std::to_string(paths.size()));
  const auto metadata_checksums =
      paths | std::views::transform(ComputeMetadataChecksum) | std::ranges::to<std::vector>();
  std::vector<Checksum> checksums(paths.size());
  for (const size_t index : FindMismatches(communicator, metadata_checksums)) {
    if (metadata_checksums[index])
      checksums[index] =
          ComputeCrc32(ReadFile(paths[index], std::numeric_limits<uintmax_t>::max()));
  }
  if (const std::vector<size_t> mismatch_indices = FindMismatches(communicator, checksums);
      !mismatch_indices.empty())
    ThrowMismatch("contents of " + paths[mismatch_indices[0]].string());
}

void RequireEqualDataOnAllRanks(const Communicator& communicator,
                                std::span<const FileChecksum> files) {
  if (communicator.GetRankCount() == 1) return;
  RequireEqualOnAllRanks(communicator, "number of data files", std::to_string(files.size()));
  const auto checksums = files | std::views::transform(&FileChecksum::crc32) |
                         std::ranges::to<std::vector<Checksum>>();
  if (const std::vector<size_t> mismatch_indices = FindMismatches(communicator, checksums);
      !mismatch_indices.empty())
    ThrowMismatch("contents of " + files[mismatch_indices[0]].path);
  RequireEqualFilesOnAllRanks(communicator, files | std::views::transform(&FileChecksum::path) |
                                                std::ranges::to<std::vector<fs::path>>());
}

}  // namespace visfit
