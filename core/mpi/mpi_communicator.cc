// Task i runs on rank i modulo the rank count, so a rank processes the same images in every pass
// and reads no other images. With fewer tasks than ranks, each task gets a subgroup of ranks, among
// which its nested `ParallelMap` calls are distributed.
#include "core/mpi/mpi_communicator.h"

#include <sched.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "core/base/text.h"
#include "core/mpi/rank_group.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

using SerializedResult = Executor::SerializedResult;

struct TransferStatistics {
  int64_t exchange_count = 0;
  double byte_count = 0;
  double parallel_seconds = 0;
};

// An exception of a task, in a form that can be sent to other ranks.
struct TaskError {
  bool is_input_error = false;
  std::string message;
};

// The results of one `RunTasks` call that a rank sends to the other ranks.
struct RankResults {
  int task_count = 0;  // The total over all ranks.
  std::vector<int> task_indices;
  std::vector<SerializedResult> results;  // Ends before the first task that threw.
  std::optional<TaskError> error;
};

class MpiExecutor final : public Executor {
 public:
  MpiExecutor(RankGroup& world, int thread_count, std::stop_token stop_token,
              TransferStatistics& statistics)
      : world_(world),
        local_executor_(MakeThreadedExecutor(thread_count)),
        stop_token_(std::move(stop_token)),
        statistics_(statistics) {}

  int GetProcessCount() const override { return world_.size(); }

  std::vector<SerializedResult> RunTasks(std::string_view checkpoint_key, int task_count,
                                         const Task& task) const override {
    if (std::this_thread::get_id() != main_thread_id_ || active_group_ == nullptr ||
        active_group_->size() == 1 || task_count == 0 || stop_token_.stop_requested())
      return local_executor_->RunTasks(checkpoint_key, task_count, task);
    const double start_seconds = MPI_Wtime();
    const double previous_parallel_seconds = statistics_.parallel_seconds;
    SerializedResult local_buffer;
    Serialize(RunLocalTasks(checkpoint_key, task_count, task), local_buffer);
    if (stop_token_.stop_requested()) throw CancelledError();
    const auto buffers = active_group_->AllGatherValues(std::move(local_buffer), stop_token_);
    if (!buffers) throw CancelledError();
    std::vector<RankResults> results_by_rank;
    for (std::span<const double> buffer : *buffers) {
      statistics_.byte_count += static_cast<double>(buffer.size_bytes());
      results_by_rank.push_back(Deserialize<RankResults>(buffer));
    }
    ++statistics_.exchange_count;
    statistics_.parallel_seconds = previous_parallel_seconds + MPI_Wtime() - start_seconds;
    return MergeResults(task_count, std::move(results_by_rank));
  }

 private:
  RankResults RunLocalTasks(std::string_view checkpoint_key, int task_count,
                            const Task& task) const {
    RankGroup& group = *active_group_;
    const bool is_split = task_count < group.size();
    RankResults rank_results{task_count};
    for (int index = is_split ? group.GetSubgroupIndex(task_count) : group.GetRank();
         index < task_count; index += group.size())
      rank_results.task_indices.push_back(index);
    rank_results.results.resize(rank_results.task_indices.size());
    std::vector<char> is_task_done(rank_results.task_indices.size());
    active_group_ = is_split ? &group.SplitCommunicator(task_count) : nullptr;
    try {
      (is_split ? GetSerialExecutor() : *local_executor_)
          .RunTasks(checkpoint_key, static_cast<int>(rank_results.task_indices.size()), [&](int k) {
            rank_results.results[k] = task(rank_results.task_indices[k]);
            is_task_done[k] = 1;
            return SerializedResult();
          });
    } catch (const std::exception& exception) {
      rank_results.error = {dynamic_cast<const InputError*>(&exception) != nullptr,
                            exception.what()};
      rank_results.results.resize(std::ranges::find(is_task_done, 0) - is_task_done.begin());
    }
    // All ranks of a subgroup have the same result, so only the subgroup's rank 0 sends it.
    const bool is_duplicate = is_split && active_group_->GetRank() > 0;
    active_group_ = &group;
    return is_duplicate ? RankResults{task_count} : rank_results;
  }

  static std::vector<SerializedResult> MergeResults(int task_count,
                                                    std::vector<RankResults> results_by_rank) {
    std::vector<SerializedResult> results(task_count);
    std::map<int, TaskError> errors;
    for (RankResults& rank_results : results_by_rank) {
      if (rank_results.task_count != task_count)
        throw std::runtime_error(StrFormat(
            "the MPI ranks have different task counts ({} and {}); all ranks require the same "
            "program, study, data and processor type",
            task_count, rank_results.task_count));
      for (size_t k = 0; k < rank_results.results.size(); ++k)
        results[rank_results.task_indices[k]] = std::move(rank_results.results[k]);
      if (rank_results.error)
        errors[rank_results.task_indices[rank_results.results.size()]] = *rank_results.error;
    }
    if (errors.empty()) return results;
    const TaskError& first_error = errors.begin()->second;
    if (first_error.is_input_error) throw InputError("{}", first_error.message);
    throw std::runtime_error(first_error.message);
  }

  RankGroup& world_;
  std::unique_ptr<Executor> local_executor_;
  std::stop_token stop_token_;
  TransferStatistics& statistics_;
  std::thread::id main_thread_id_ = std::this_thread::get_id();
  // The ranks that execute the next `ParallelMap` call. It is null inside a task that runs on one
  // rank.
  mutable RankGroup* active_group_ = &world_;
};

// Returns the number of cores in this rank's affinity mask, limited to the cores of all ranks on
// the node divided by the number of those ranks.
int ComputeDefaultThreadCount() {
  MPI_Comm node_communicator = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node_communicator);
  cpu_set_t cores;
  CPU_ZERO(&cores);
  sched_getaffinity(0, sizeof(cores), &cores);
  const int bound_core_count = CPU_COUNT(&cores);
  cpu_set_t node_cores;
  MPI_Allreduce(&cores, &node_cores, sizeof(cores), MPI_BYTE, MPI_BOR, node_communicator);
  return std::max(
      1, std::min(bound_core_count, CPU_COUNT(&node_cores) / RankGroup(node_communicator).size()));
}

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(RankGroup world)
      : Communicator(world.GetRank(), world.size()), world_(std::move(world)) {}

  void ReduceMax(std::span<int64_t> values) const override { world_.ReduceMax(values); }

  std::unique_ptr<Executor> MakeExecutor(int thread_count,
                                         const std::stop_token& stop_token) const override {
    return std::make_unique<MpiExecutor>(
        world_, thread_count == 0 ? default_thread_count_ : thread_count, stop_token, statistics_);
  }

  std::string FormatTransferStatistics() const override {
    const double elapsed_seconds = MPI_Wtime() - start_seconds_;
    return StrFormat("{} ranks exchanged {:.3g} MB in {}; {:.3f} s of {:.3f} s were serial\n",
                     world_.size(), statistics_.byte_count / 1e6,
                     FormatCount(statistics_.exchange_count, "step"),
                     elapsed_seconds - statistics_.parallel_seconds, elapsed_seconds);
  }

  void Finalize(int exit_status) override {
    if (exit_status != 0) MPI_Abort(MPI_COMM_WORLD, exit_status);
    MPI_Finalize();
  }

 private:
  mutable RankGroup world_;
  int default_thread_count_ = ComputeDefaultThreadCount();
  double start_seconds_ = MPI_Wtime();
  mutable TransferStatistics statistics_;
};

}  // namespace

std::unique_ptr<Communicator> InitializeMpiCommunicator() {
  int provided_thread_level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided_thread_level);
  return std::make_unique<MpiCommunicator>(RankGroup(MPI_COMM_WORLD));
}

}  // namespace visfit
