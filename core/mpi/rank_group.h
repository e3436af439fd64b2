#pragma once

#include <mpi.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

namespace visfit {

// A wrapper of an MPI communicator. All its ranks must make the same calls in the same order.
class RankGroup {
 public:
  explicit RankGroup(MPI_Comm communicator);

  int GetRank() const { return rank_; }
  int size() const { return rank_count_; }

  // Returns the index of this rank's subgroup when the ranks are divided into `subgroup_count`
  // contiguous ranges.
  int GetSubgroupIndex(int subgroup_count) const {
    return static_cast<int>(int64_t{rank_} * subgroup_count / rank_count_);
  }
  // Returns this rank's subgroup (see `GetSubgroupIndex`). It is created on first use, and cached.
  RankGroup& SplitCommunicator(int subgroup_count);

  // Returns the `local_values` of every rank, indexed by rank. Returns nullopt if a stop is
  // requested before the gather completes. The gather is then still pending, so the group must
  // outlive all MPI calls. Throws std::runtime_error if the values of all ranks exceed 16 GiB.
  std::optional<std::vector<std::vector<double>>> AllGatherValues(
      std::vector<double> local_values, const std::stop_token& stop_token);

  // Replaces each of `values` by its maximum over the ranks.
  void ReduceMax(std::span<int64_t> values) const;

 private:
  // The memory that MPI reads and writes until a nonblocking gather completes.
  struct GatherBuffers {
    std::vector<double> local_values;
    int64_t local_length = 0;
    std::vector<int64_t> lengths;
    std::vector<int> counts;
    std::vector<int> displacements;
    std::vector<double> gathered_values;
  };

  MPI_Comm communicator_;
  int rank_ = 0;
  int rank_count_ = 1;
  std::map<int, std::unique_ptr<RankGroup>> subgroups_;
  // MPI cannot cancel a collective operation, and advances it during any later call, so the buffers
  // of an interrupted gather must stay allocated.
  std::vector<std::unique_ptr<GatherBuffers>> pending_gathers_;
};

}  // namespace visfit
