#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "visfit/core/executor.h"

namespace visfit {

// The set of processes that execute one run. Each process executes the same steps, runs its subset
// of the tasks of every `ParallelMap`, and receives the other results. This base class implements
// the single-process case.
class Communicator {
 public:
  Communicator() = default;
  virtual ~Communicator() = default;

  // Rank 0 prints and writes all output.
  int GetRank() const { return rank_; }
  int GetRankCount() const { return rank_count_; }

  // Replaces each of `values` by its maximum over the ranks. `values` must have the same size on
  // every rank.
  virtual void ReduceMax(std::span<int64_t> /*values*/) const {}

  // Returns an executor that uses `thread_count` threads in this process. A `thread_count` of 0
  // divides the cores of a node among its processes. Once a stop is requested, the process stops
  // waiting for other ranks and runs its tasks locally.
  virtual std::unique_ptr<Executor> MakeExecutor(int thread_count,
                                                 const std::stop_token& /*stop_token*/) const {
    return MakeThreadedExecutor(thread_count);
  }

  // Returns a summary of the data that the processes have exchanged.
  virtual std::string FormatTransferStatistics() const { return ""; }

  // Must be the last call. With a nonzero `exit_status`, it may abort all processes and not return.
  virtual void Finalize(int /*exit_status*/) {}

 protected:
  Communicator(int rank, int rank_count) : rank_(rank), rank_count_(rank_count) {}

 private:
  int rank_ = 0;
  int rank_count_ = 1;
};

// Returns a communicator for the ranks that mpirun or srun started, or else for this process only.
// Throws InputError if there are several ranks and visfit was built without MPI.
std::unique_ptr<Communicator> InitializeCommunicator();

}  // namespace visfit
