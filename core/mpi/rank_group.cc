#include "core/mpi/rank_group.h"

#include <chrono>
#include <limits>
#include <stdexcept>
#include <thread>

namespace visfit {
namespace {

// Polls until `request` completes or a stop is requested, and returns whether it completed. After
// 5 ms it sleeps between polls, so that another rank on the same core can run.
bool WaitForRequest(MPI_Request& request, const std::stop_token& stop_token) {
  using namespace std::chrono_literals;
  const auto start_time = std::chrono::steady_clock::now();
  for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), is_done == 0;) {
    if (stop_token.stop_requested()) return false;
    std::this_thread::yield();
    if (std::chrono::steady_clock::now() - start_time > 5ms) std::this_thread::sleep_for(100us);
  }
  return true;
}

}  // namespace

RankGroup::RankGroup(MPI_Comm communicator) : communicator_(communicator) {
  MPI_Comm_rank(communicator, &rank_);
  MPI_Comm_size(communicator, &rank_count_);
}

RankGroup& RankGroup::SplitCommunicator(int subgroup_count) {
  if (subgroup_count == 1) return *this;
  std::unique_ptr<RankGroup>& subgroup = subgroups_[subgroup_count];
  if (!subgroup) {
    MPI_Comm communicator = MPI_COMM_NULL;
    MPI_Comm_split(communicator_, GetSubgroupIndex(subgroup_count), rank_, &communicator);
    subgroup = std::make_unique<RankGroup>(communicator);
  }
  return *subgroup;
}

std::optional<std::vector<std::vector<double>>> RankGroup::AllGatherValues(
    std::vector<double> local_values, const std::stop_token& stop_token) {
  GatherBuffers& buffers = *pending_gathers_.emplace_back(std::make_unique<GatherBuffers>());
  buffers.local_length = std::ssize(local_values);
  buffers.local_values = std::move(local_values);
  buffers.lengths.resize(rank_count_);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgather(&buffers.local_length, 1, MPI_INT64_T, buffers.lengths.data(), 1, MPI_INT64_T,
                 communicator_, &request);
  if (!WaitForRequest(request, stop_token)) return std::nullopt;

  std::vector<int>& displacements = buffers.displacements;
  displacements = {0};
  for (const int64_t rank_length : buffers.lengths) {
    if (rank_length > std::numeric_limits<int>::max() - displacements.back())
      throw std::runtime_error("the results of one parallel step exceed the MPI limit of 16 GiB");
    displacements.push_back(displacements.back() + static_cast<int>(rank_length));
  }
  buffers.counts.assign(buffers.lengths.begin(), buffers.lengths.end());
  buffers.gathered_values.resize(displacements.back());
  MPI_Iallgatherv(buffers.local_values.data(), buffers.counts[rank_], MPI_DOUBLE,
                  buffers.gathered_values.data(), buffers.counts.data(), displacements.data(),
                  MPI_DOUBLE, communicator_, &request);
  if (!WaitForRequest(request, stop_token)) return std::nullopt;

  std::vector<std::vector<double>> values_by_rank(rank_count_);
  for (int rank = 0; rank < rank_count_; ++rank)
    values_by_rank[rank].assign(buffers.gathered_values.begin() + displacements[rank],
                                buffers.gathered_values.begin() + displacements[rank + 1]);
  pending_gathers_.pop_back();
  return values_by_rank;
}

void RankGroup::ReduceMax(std::span<int64_t> values) const {
  MPI_Request request = MPI_REQUEST_NULL;
  const std::vector<int64_t> local_values(std::from_range, values);
  MPI_Iallreduce(local_values.data(), values.data(), static_cast<int>(values.size()), MPI_INT64_T,
                 MPI_MAX, communicator_, &request);
  WaitForRequest(request, {});
}

}  // namespace visfit
