#include "optimizers/inference/conditional_minimization.h"

#include <algorithm>

#include "optimizers/local/convergence.h"
#include "optimizers/local/local_minimizers.h"
#include "optimizers/multistart/search_plan.h"

namespace visfit {

Optimum MinimizeLocally(const Problem& problem, Point start,
                        const LocalMinimizationOptions& options) {
  SearchSpace search_space = problem.GetSearchSpace();
  for (const int i : options.fixed_coordinate_indices)
    search_space[i].lower = search_space[i].upper = start[i];
  Evaluator evaluator(problem, {.max_evaluation_count = IsCheapToEvaluate(problem) ? 1000 : 40});
  Optimum optimum;
  if (std::ranges::all_of(search_space, [](const SearchDimension& dimension) {
        return dimension.lower == dimension.upper;
      })) {
    optimum.has_converged = optimum.UpdateIfLower(evaluator.Evaluate(start, Derivatives::kNone));
    return optimum;
  }
  const SamplingDomain sampling_domain(search_space, start);
  MinimizerContext context{evaluator, sampling_domain, std::move(search_space), std::move(start)};
  if (options.uses_loose_tolerance) context.incumbent_cost = options.incumbent_cost;
  // A larger step size reduces the damping of the first steps.
  if (options.is_near_optimum && problem.GetProperties().residual_count > 0)
    context.initial_step_size = 10;
  return MinimizeLocally(context);
}

double ComputeCostTolerance(const Problem& problem, double cost) {
  const Evaluator evaluator(problem, {});
  return ComputeLooseCostTolerance(evaluator, cost) +
         (problem.GetProperties().residual_count == 0 ? 1e-4 : 0);
}

}  // namespace visfit
