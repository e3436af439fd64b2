// Selects the optimizer and the budget of a search. The selection depends only on the problem,
// never on measured time.
#pragma once

#include <optional>

#include "visfit/optimizers/minimizer.h"

namespace visfit {

struct SearchPlan {
  OptimizerFactory optimizer;
  std::optional<int> start_count;  // If unset, starts are added until the stopping rule is met.
  OptimizerSelection selection;
  bool has_unique_optimum = false;
};

// Selects an optimizer for `problem` if `requested_optimizer` is null. Throws InputError if the
// requested optimizer needs residuals and `problem` has none.
SearchPlan PlanSearch(const Problem& problem, const OptimizerFactory* requested_optimizer,
                      std::optional<int> start_count = {});

// Returns the maximum evaluation count for a study that does not set one.
int64_t ComputeDefaultEvaluationBudget(const Problem& problem, const SearchPlan& plan);

// Returns the approximate number of arithmetic operations in one step of a local minimizer,
// including its linear algebra.
double EstimateStepOperationCount(const Problem& problem);

// Returns true if thousands of evaluations take at most seconds.
bool IsCheapToEvaluate(const Problem& problem);
// Returns true if thousands of local minimizations take at most seconds.
bool IsCheapToMinimize(const Problem& problem);

}  // namespace visfit
