#pragma once

#include <cstdint>

#include "optimizers/multistart/search_plan.h"
#include "visfit/core/executor.h"

namespace visfit {

struct SearchSummary {
  Point x;  // The best point, or the start point if no cost was finite.
  TerminationReason termination_reason = TerminationReason::kFailed;
  int start_count = 0;           // Independent starts that reached a finite cost.
  int agreeing_start_count = 0;  // Independent starts that ended at the best cost.
};

// Minimizes the problem of `evaluator` according to `plan`. `previous_summary`, if not null, is the
// result of an earlier search with the same `evaluator` and `start`, which this search extends.
// `executor` may evaluate the problem on several threads concurrently.
SearchSummary MinimizeProblem(const SearchPlan& plan, Evaluator& evaluator, const Point& start,
                              uint64_t seed = 1, const Executor& executor = GetSerialExecutor(),
                              const SearchSummary* previous_summary = nullptr);

}  // namespace visfit
