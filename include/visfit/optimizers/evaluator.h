#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "visfit/core/enum_names.h"
#include "visfit/optimizers/problem.h"

namespace visfit {

// The reason why a search terminated.
enum class TerminationReason {
  kConverged,  // No step within the bounds lowers the cost.
  kStalled,    // The optimizer stopped at a point that failed the convergence test.
  kBudgetExhausted,
  kTargetReached,
  kFailed,  // No point had a finite cost.
  kInterrupted,
  kNone,  // There was no search: the model was only evaluated.
};

template <>
inline constexpr std::array kEnumNames<TerminationReason> = {
    "converged", "stalled", "budget", "target", "failed", "interrupted", "none"};

// Why an optimizer was selected, if the study did not name one.
struct OptimizerSelection {
  enum class Rule {
    kRequested,  // The study named the optimizer, or there was no search.
    kNoFreeParameter,
    kLinearModel,           // The cost has a single optimum.
    kExpensiveEvaluations,  // The search is local.
    // The next four select a global search, which cheap evaluations allow.
    kDiscontinuousCost,
    kDiscreteParameters,
    kSmoothResiduals,
    kNoResiduals,
    kLocalSearchFailedCriterion,  // More starts followed a local search that failed a criterion.
    kCriteriaWithoutData,         // There is no cost, so the minimum margin is maximized.
    // Like kCriteriaWithoutData, with a fixed seed; other seeds validate the result.
    kSimulatedCriteria,
  };

  Rule rule = Rule::kRequested;
  bool is_bounded = true;  // For a global search, whether every free parameter has finite bounds.
};

// A search stops when either count reaches its maximum, or a cost is at most `target_cost`.
struct StoppingCriteria {
  int64_t max_evaluation_count = std::numeric_limits<int64_t>::max();
  int64_t max_gradient_count = std::numeric_limits<int64_t>::max();
  double target_cost = -kInfinity;
};

// A new minimum of the cost, and the resources that the search had used when it was found.
struct TraceEntry {
  double cost = kNaN;
  int64_t evaluation_count = 0;
  int64_t gradient_count = 0;
  double elapsed_seconds = 0;
};

// The interface through which every optimizer evaluates a `Problem`. It projects points onto the
// bounds, enforces the stopping criteria, treats non-finite results as failures, and records the
// best point and a trace.
//
// Requesting derivatives at the most recently evaluated point counts as a gradient, not as a second
// evaluation.
class Evaluator {
 public:
  struct EvaluatedPoint {
    Point x;
    Evaluation evaluation;
  };

  // Called after each evaluation of the problem, and after each `MergeCounters`.
  using IterationCallback = std::function<void(const Evaluator&)>;

  Evaluator(const Problem& problem, StoppingCriteria stopping_criteria,
            IterationCallback callback = {});

  // Evaluates the projection of `x` onto the bounds. Returns null if `x` is not finite, the
  // evaluation fails, or a stopping criterion was already met. The result is valid until the next
  // call.
  const EvaluatedPoint* Evaluate(std::span<const double> x, Derivatives derivatives);

  // The work that one task did with an evaluator from `SplitBudget`.
  struct Counters {
    int64_t evaluation_count;
    int64_t gradient_count;
    int64_t failure_count;
    int64_t nan_count;
    double max_cost;
    Point best_x;  // Empty unless the task found a lower cost than the parent evaluator.
    std::vector<TraceEntry> trace;
  };

  // `SplitBudget` returns an evaluator for one of `task_count` tasks that share the remaining
  // budget equally. `MergeCounters` adds that evaluator's counters to this one, as if the
  // evaluations had been made here.
  Evaluator SplitBudget(int task_count) const;
  Counters GetCounters() const;
  void MergeCounters(const Counters& counters);

  // Returns the stopping criterion that has been met, or nullopt if the search may continue.
  std::optional<TerminationReason> GetStopReason() const;

  const Problem& GetProblem() const { return problem_; }
  const ProblemProperties& GetProperties() const { return properties_; }
  const StoppingCriteria& GetStoppingCriteria() const { return stopping_criteria_; }
  // Returns null until a point has a finite cost. If the point came from `MergeCounters`, only the
  // cost of its evaluation is set.
  const EvaluatedPoint* GetBestPoint() const { return best_point_ ? &*best_point_ : nullptr; }
  // Returns max - min of the finite costs so far, or 0 if there are none.
  double GetCostRange() const { return std::max(max_cost_ - min_cost_, 0.0); }
  int64_t GetEvaluationCount() const { return evaluation_count_; }
  int64_t GetRemainingEvaluationCount() const {
    return stopping_criteria_.max_evaluation_count - evaluation_count_;
  }
  int64_t GetGradientCount() const { return gradient_count_; }
  int64_t GetFailureCount() const { return failure_count_; }
  int64_t GetNanCount() const { return nan_count_; }  // Counts the failures whose cost was NaN.
  double GetElapsedSeconds() const;
  const std::vector<TraceEntry>& GetTrace() const { return trace_; }

 private:
  void RecordEvaluation(bool is_new_point);

  const Problem& problem_;
  ProblemProperties properties_;
  StoppingCriteria stopping_criteria_;
  IterationCallback callback_;
  std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
  EvaluatedPoint last_point_;
  Point projected_x_;
  Derivatives last_derivatives_ = Derivatives::kNone;
  bool has_last_failed_ = false;
  bool has_last_point_ = false;
  std::optional<EvaluatedPoint> best_point_;
  // `SplitBudget` initializes `min_cost_` and `max_cost_` from the parent evaluator.
  double min_cost_ = kInfinity;
  double max_cost_ = -kInfinity;
  int64_t evaluation_count_ = 0;
  int64_t gradient_count_ = 0;
  int64_t failure_count_ = 0;
  int64_t nan_count_ = 0;
  std::vector<TraceEntry> trace_;
};

}  // namespace visfit
