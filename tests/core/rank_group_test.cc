// Tests RankGroup against a mock of MPI with two ranks, of which the second never sends its values.
// The definitions below replace the library's, as the profiling interface of MPI allows.
#ifdef VISFIT_MPI

#include "core/mpi/rank_group.h"

#include <algorithm>

#include "tests/support/helpers.h"

namespace {

// The arguments of the pending MPI_Iallgatherv() call, or nulls before that call.
struct PendingGather {
  const double* send_buffer = nullptr;
  double* receive_buffer = nullptr;
  const int* counts = nullptr;
};
PendingGather pending_gather;

}  // namespace

// NOLINTBEGIN(readability-*)
int MPI_Comm_rank(MPI_Comm, int* rank) {
  *rank = 0;
  return MPI_SUCCESS;
}

int MPI_Comm_size(MPI_Comm, int* rank_count) {
  *rank_count = 2;
  return MPI_SUCCESS;
}

int MPI_Iallgather(const void* length, int, MPI_Datatype, void* lengths, int, MPI_Datatype,
                   MPI_Comm, MPI_Request*) {
  std::fill_n(static_cast<int64_t*>(lengths), 2, *static_cast<const int64_t*>(length));
  return MPI_SUCCESS;
}

int MPI_Iallgatherv(const void* send_buffer, int, MPI_Datatype, void* receive_buffer,
                    const int* counts, const int*, MPI_Datatype, MPI_Comm, MPI_Request*) {
  pending_gather = {static_cast<const double*>(send_buffer), static_cast<double*>(receive_buffer),
                    counts};
  return MPI_SUCCESS;
}

int MPI_Test(MPI_Request*, int* is_done, MPI_Status*) {
  *is_done = pending_gather.send_buffer == nullptr ? 1 : 0;
  return MPI_SUCCESS;
}
// NOLINTEND(readability-*)

namespace visfit {
namespace {

TEST(RankGroup, KeepsBuffersOfInterruptedGatherAllocated) {
  pending_gather = {};
  std::stop_source stop_source;
  stop_source.request_stop();
  RankGroup group(MPI_COMM_WORLD);
  ASSERT_FALSE(group.AllGatherValues({1, 2, 3}, stop_source.get_token()).has_value());

  // malloc would reuse a freed receive buffer for this allocation of the same size.
  const std::vector<double> unrelated_values(6, 7);
  EXPECT_THAT(std::vector(pending_gather.send_buffer, pending_gather.send_buffer + 3),
              testing::ElementsAre(1, 2, 3));
  EXPECT_EQ(pending_gather.counts[1], 3);
  std::fill_n(pending_gather.receive_buffer, 6, -1);
  EXPECT_THAT(unrelated_values, testing::Each(7));
}

}  // namespace
}  // namespace visfit

#endif  // VISFIT_MPI
