#include "studies/execution/progress_tracker.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "studies/execution/checkpoint.h"
#include "visfit/core/files.h"

namespace visfit {

namespace {

// True while this thread runs a task or an action of RunWithoutCheckpointing().
thread_local bool is_nested = false;

}  // namespace

void RunWithoutCheckpointing(const std::function<void()>& action) {
  struct ScopedCheckpointBypass {
    bool was_nested = std::exchange(is_nested, true);
    ~ScopedCheckpointBypass() { is_nested = was_nested; }
  } const bypass;
  action();
}

void ProgressTracker::BeginActivity(std::string activity, size_t passes_per_step) {
  progress_ = {.activity = std::move(activity)};
  step_fraction_ = 1;
  reported_fraction_ = 0;
  passes_per_step_ = static_cast<double>(passes_per_step);
  completed_pass_count_ = 0;
  ReportProgress();
}

void ProgressTracker::UpdateFromEvaluator(const Evaluator& evaluator) {
  ThrowIfCancelled();
  const auto compute_fraction = [](int64_t count, int64_t total_count) {
    return static_cast<double>(count) / static_cast<double>(total_count);
  };
  const StoppingCriteria& stopping_criteria = evaluator.GetStoppingCriteria();
  progress_.evaluation_count = evaluator.GetEvaluationCount();
  progress_.best_cost =
      evaluator.GetBestPoint() == nullptr ? kNaN : evaluator.GetBestPoint()->evaluation.cost;
  progress_.completed_fraction = std::max(
      compute_fraction(evaluator.GetEvaluationCount(), stopping_criteria.max_evaluation_count),
      compute_fraction(evaluator.GetGradientCount(), stopping_criteria.max_gradient_count));
  progress_.may_end_early = true;
  step_fraction_ = compute_fraction(
      1, std::min(stopping_criteria.max_evaluation_count, stopping_criteria.max_gradient_count));
  completed_pass_count_ = 0;
  ReportProgress();
}

void ProgressTracker::ThrowIfCancelled() const {
  if (stop_token_.stop_requested()) throw CancelledError();
}

// Returns the result that the checkpoint has for `key`, or else runs `task`. A new result is stored
// only if storing it is much faster than recomputing it.
Executor::SerializedResult ProgressTracker::RunOrReplayTask(const CheckpointKey& key,
                                                            const Task& task) const {
  constexpr double kMinTaskSeconds = 2e-4;
  constexpr double kWriteSecondsPerValue = 1e-5;
  if (std::optional<SerializedResult> stored_result =
          checkpoint_ != nullptr ? checkpoint_->ExtractRecord(key) : std::nullopt)
    return *std::move(stored_result);

  const auto start_time = std::chrono::steady_clock::now();
  SerializedResult task_result;
  RunWithoutCheckpointing([&] { task_result = task(static_cast<int>(key.task_index)); });
  const double elapsed_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count();
  if (checkpoint_ != nullptr &&
      elapsed_seconds >
          kMinTaskSeconds + kWriteSecondsPerValue * static_cast<double>(task_result.size()))
    checkpoint_->AppendRecord(key, task_result);
  return task_result;
}

std::vector<Executor::SerializedResult> ProgressTracker::RunTasks(std::string_view checkpoint_key,
                                                                  int task_count,
                                                                  const Task& task) const {
  if (task_count == 0) return {};
  if (is_nested) {
    return executor_.RunTasks(checkpoint_key, task_count, [&](int task_index) {
      ThrowIfCancelled();
      SerializedResult task_result;
      RunWithoutCheckpointing([&] { task_result = task(task_index); });
      return task_result;
    });
  }

  // Calls are counted by checksum, so two names with equal checksums still get distinct keys.
  const int64_t name_crc32 = ComputeCrc32(checkpoint_key);
  const int64_t call_index = call_counts_[name_crc32]++;
  return executor_.RunTasks(checkpoint_key, task_count, [&](int task_index) {
    ThrowIfCancelled();
    SerializedResult task_result = RunOrReplayTask({name_crc32, call_index, task_index}, task);
    const std::scoped_lock lock(mutex_);
    completed_pass_count_ +=
        static_cast<double>(std::min(task_count, executor_.GetProcessCount())) / task_count;
    ReportProgress();
    return task_result;
  });
}

void ProgressTracker::ReportProgress() const {
  if (!listener_) return;
  Progress current_progress = progress_;
  current_progress.completed_fraction =
      std::min(1.0, current_progress.completed_fraction +
                        step_fraction_ * std::min(1.0, completed_pass_count_ / passes_per_step_));
  // Computing derivatives at an earlier point can take a pass without completing a step, so the
  // fraction is kept from decreasing.
  current_progress.completed_fraction = reported_fraction_ =
      std::max(reported_fraction_, current_progress.completed_fraction);
  listener_(current_progress);
}

}  // namespace visfit
