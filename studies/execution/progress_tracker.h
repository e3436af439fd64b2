#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>

#include "studies/execution/checkpoint_file.h"
#include "visfit/core/executor.h"
#include "visfit/optimizers/evaluator.h"
#include "visfit/studies/run.h"

namespace visfit {

// Runs `action`. Its ParallelMap() calls are excluded from progress and checkpoints, like calls
// nested within a task.
void RunWithoutCheckpointing(const std::function<void()>& action);

// An executor that wraps another executor. It reports the progress of the tasks and of the
// enclosing optimization to the listener, stores task results in a checkpoint, and throws
// `CancelledError` after a stop request.
class ProgressTracker final : public Executor {
 public:
  ProgressTracker(const Executor& executor, ProgressListener listener,
                  std::stop_token stop_token = {})
      : executor_(executor), listener_(std::move(listener)), stop_token_(std::move(stop_token)) {}

  // Uses `checkpoint` for all later ParallelMap() calls. It must outlive them.
  void SetCheckpoint(Checkpoint* checkpoint) {
    checkpoint_ = checkpoint;
    call_counts_.clear();
  }
  // Prepares for the cleanup after a cancellation, which a resumed run will not repeat.
  void DisableCheckpointingAndCancellation() {
    stop_token_ = {};
    checkpoint_ = nullptr;
  }

  // Starts an activity that makes `passes_per_step` ParallelMap() calls per step.
  void BeginActivity(std::string activity, size_t passes_per_step);
  // Reports the current activity as an optimization, in which each evaluation is one step.
  void UpdateFromEvaluator(const Evaluator& evaluator);

  std::vector<SerializedResult> RunTasks(std::string_view checkpoint_key, int task_count,
                                         const Task& task) const override;

 private:
  void ReportProgress() const;
  void ThrowIfCancelled() const;
  SerializedResult RunOrReplayTask(const CheckpointKey& key, const Task& task) const;

  const Executor& executor_;
  ProgressListener listener_;
  std::stop_token stop_token_;
  Checkpoint* checkpoint_ = nullptr;
  mutable std::map<int64_t, int64_t> call_counts_;  // Indexed by `CheckpointKey::name_crc32`.
  mutable std::mutex mutex_;
  Progress progress_;
  // The fraction of the activity that one step completes.
  double step_fraction_ = 1;
  double passes_per_step_ = 1;
  mutable double completed_pass_count_ = 0;
  mutable double reported_fraction_ = 0;
};

}  // namespace visfit
