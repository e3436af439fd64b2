#include "visfit/core/executor.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>

namespace visfit {
namespace {

class SerialExecutor final : public Executor {
  std::vector<SerializedResult> RunTasks(std::string_view /*checkpoint_key*/, int task_count,
                                         const Task& task) const override {
    std::vector<SerializedResult> results(task_count);
    for (int index = 0; index < task_count; ++index) results[index] = task(index);
    return results;
  }
};

class ThreadedExecutor final : public Executor {
 public:
  explicit ThreadedExecutor(int thread_count)
      : thread_count_(thread_count),
        parallelism_limit_(tbb::global_control::max_allowed_parallelism,
                           std::max(thread_count, tbb::info::default_concurrency())),
        arena_(thread_count) {}

 private:
  // Workers claim indices in ascending order, so when a task fails, all tasks with lower indices
  // have started.
  std::vector<SerializedResult> RunTasks(std::string_view /*checkpoint_key*/, int task_count,
                                         const Task& task) const override {
    std::vector<SerializedResult> results(task_count);
    std::vector<std::exception_ptr> errors(task_count);
    std::atomic<int> next_index = 0;
    const auto run_worker = [&](int /*worker_index*/) {
      for (int index = next_index++; index < task_count; index = next_index++) {
        try {
          results[index] = task(index);
        } catch (...) {
          errors[index] = std::current_exception();
          next_index = task_count;
        }
      }
    };
#ifdef __SANITIZE_THREAD__
    // ThreadSanitizer cannot observe the synchronization inside TBB.
    std::vector<std::jthread> workers;
    while (std::ssize(workers) < std::min(task_count, thread_count_))
      workers.emplace_back(run_worker, 0);
    workers.clear();
#else
    // Isolation prevents a thread that waits here from stealing an outer task.
    arena_.execute([&] {
      tbb::this_task_arena::isolate(
          [&] { tbb::parallel_for(0, std::min(task_count, thread_count_), run_worker); });
    });
#endif
    for (const std::exception_ptr& error : errors) {
      if (error) std::rethrow_exception(error);
    }
    return results;
  }

  int thread_count_;
  // Allows more threads than cores. The limit is process-wide, so it is never set below the core
  // count.
  tbb::global_control parallelism_limit_;
  mutable tbb::task_arena arena_;
};

}  // namespace

const Executor& GetSerialExecutor() {
  static const SerialExecutor executor;
  return executor;
}

std::unique_ptr<Executor> MakeThreadedExecutor(int thread_count) {
  if (thread_count == 0) thread_count = tbb::info::default_concurrency();
  if (thread_count == 1) return std::make_unique<SerialExecutor>();
  return std::make_unique<ThreadedExecutor>(thread_count);
}

}  // namespace visfit
