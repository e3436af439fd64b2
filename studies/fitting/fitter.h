#pragma once

#include <functional>
#include <memory>

#include "optimizers/minimize.h"
#include "studies/execution/progress_tracker.h"
#include "studies/fitting/fit_problem.h"
#include "visfit/studies/study_result.h"

namespace visfit {

// A fit problem with the best point that an optimizer found.
struct FitSolution {
  std::shared_ptr<const FitProblem> problem;
  Evaluator::EvaluatedPoint best_point;  // Includes derivatives if it comes from an optimization.
  OptimizationResult optimization;
  bool is_unique_optimum = false;  // Whether the cost is known to have no other optimum.

  bool IsInterrupted() const {
    return optimization.termination_reason == TerminationReason::kInterrupted;
  }

  ParameterSpace::Values ComputeParameterValues() const {
    return problem->GetParameterSpace().ToParameterValues(best_point.x,
                                                          /*compute_derivatives=*/false);
  }
  // Returns the problem's spec with `best_point` as its initial values.
  FitSpec MakeWarmStartSpec() const;
};

// Solves fit problems with the optimizer settings of a study.
struct Fitter {
  const OptimizerConfig& optimizer_config;
  uint64_t seed;
  ProgressTracker& tracker;

  // Throws InputError if the optimizer cannot solve the problem.
  SearchPlan PlanOptimization(const FitProblem& problem) const;
  // Minimizes the cost of `problem`. If the optimizer "auto" selected a single local search, that
  // search converged, and `needs_more_starts` returns true for its optimum, a multistart search
  // follows, provided that the remaining budget is at least 4 times the evaluations used. After a
  // stop request, it returns the best point so far with the termination reason `kInterrupted`, and
  // throws CancelledError only if no point was evaluated.
  FitSolution SolveUntilCancelled(
      std::shared_ptr<const FitProblem> problem, const std::string& activity,
      const std::function<bool(const FitSolution&)>& needs_more_starts = {}) const;

  // Minimizes the cost of `problem`. Throws CancelledError after a stop request.
  FitSolution SolveProblem(std::shared_ptr<const FitProblem> problem,
                           const std::string& activity) const;
};

// Runs one local optimization from the initial values of `spec`, without reporting progress.
FitSolution RefitLocally(const FitSpec& spec, int64_t max_evaluation_count = 500);

}  // namespace visfit
