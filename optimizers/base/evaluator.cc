#include "visfit/optimizers/evaluator.h"

#include <algorithm>
#include <cmath>

#include "core/math/statistics.h"

namespace visfit {

Evaluator::Evaluator(const Problem& problem, StoppingCriteria stopping_criteria,
                     IterationCallback callback)
    : problem_(problem),
      properties_(problem.GetProperties()),
      stopping_criteria_(stopping_criteria),
      callback_(std::move(callback)) {}

double Evaluator::GetElapsedSeconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time_).count();
}

std::optional<TerminationReason> Evaluator::GetStopReason() const {
  if (best_point_ && best_point_->evaluation.cost <= stopping_criteria_.target_cost)
    return TerminationReason::kTargetReached;
  if (evaluation_count_ >= stopping_criteria_.max_evaluation_count ||
      gradient_count_ >= stopping_criteria_.max_gradient_count)
    return TerminationReason::kBudgetExhausted;
  return {};
}

const Evaluator::EvaluatedPoint* Evaluator::Evaluate(std::span<const double> x,
                                                     Derivatives derivatives) {
  if (GetStopReason() || !AreAllFinite(x)) return nullptr;
  projected_x_.resize(x.size());
  std::ranges::transform(problem_.GetSearchSpace(), x, projected_x_.begin(),
                         &SearchDimension::ProjectToBounds);

  const bool is_new_point = !has_last_point_ || projected_x_ != last_point_.x;
  if (is_new_point || (derivatives > last_derivatives_ && !has_last_failed_)) {
    last_point_.evaluation = problem_.Evaluate(projected_x_, derivatives);
    last_point_.x.swap(projected_x_);
    last_derivatives_ = derivatives;
    has_last_point_ = true;
    RecordEvaluation(is_new_point);
  }
  const bool has_failed = derivatives == Derivatives::kNone
                              ? !std::isfinite(last_point_.evaluation.cost)
                              : has_last_failed_;
  return has_failed ? nullptr : &last_point_;
}

void Evaluator::RecordEvaluation(bool is_new_point) {
  const double cost = last_point_.evaluation.cost;
  has_last_failed_ = !std::isfinite(cost) || !AreAllFinite(last_point_.evaluation.gradient);
  if (is_new_point) ++evaluation_count_;
  if (has_last_failed_) ++failure_count_;
  if (std::isnan(cost)) ++nan_count_;
  if (last_derivatives_ != Derivatives::kNone) ++gradient_count_;
  if (std::isfinite(cost)) {
    if (cost < min_cost_)
      trace_.push_back({cost, evaluation_count_, gradient_count_, GetElapsedSeconds()});
    if (cost < min_cost_ || (best_point_ && best_point_->x == last_point_.x))
      best_point_ = last_point_;
    min_cost_ = std::min(min_cost_, cost);
    max_cost_ = std::max(max_cost_, cost);
  }
  if (callback_) callback_(*this);
}

Evaluator Evaluator::SplitBudget(int task_count) const {
  Evaluator task_evaluator(problem_,
                           {GetRemainingEvaluationCount() / task_count,
                            (stopping_criteria_.max_gradient_count - gradient_count_) / task_count,
                            stopping_criteria_.target_cost});
  task_evaluator.start_time_ = start_time_;
  task_evaluator.min_cost_ = min_cost_;
  task_evaluator.max_cost_ = max_cost_;
  return task_evaluator;
}

Evaluator::Counters Evaluator::GetCounters() const {
  return {evaluation_count_,
          gradient_count_,
          failure_count_,
          nan_count_,
          max_cost_,
          best_point_ ? best_point_->x : Point(),
          trace_};
}

void Evaluator::MergeCounters(const Counters& counters) {
  for (const TraceEntry& entry : counters.trace) {
    if (entry.cost >= min_cost_) continue;
    min_cost_ = entry.cost;
    trace_.push_back({min_cost_, evaluation_count_ + entry.evaluation_count,
                      gradient_count_ + entry.gradient_count, entry.elapsed_seconds});
    best_point_ = {counters.best_x, {.cost = min_cost_}};
  }
  evaluation_count_ += counters.evaluation_count;
  gradient_count_ += counters.gradient_count;
  failure_count_ += counters.failure_count;
  nan_count_ += counters.nan_count;
  max_cost_ = std::max(max_cost_, counters.max_cost);
  if (callback_) callback_(*this);
}

}  // namespace visfit
