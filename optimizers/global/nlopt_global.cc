// NLopt's global algorithms CRS and ESCH, run in the unit cube. DIRECT and ISRES are omitted: with
// the same local refinement, they solved only about half of a problem set of which these two solve
// most.
#include <algorithm>
#include <cmath>

#include "optimizers/global/global_minimizers.h"
#include "optimizers/local/nlopt_adapter.h"

namespace visfit {
namespace {

Optimum RunNloptGlobal(nlopt::algorithm algorithm, const MinimizerContext& context) {
  const int64_t max_evaluation_count = int64_t{300} * context.sampling_domain.GetDimensionCount();
  nlopt::opt optimizer(algorithm, context.sampling_domain.GetDimensionCount());
  optimizer.set_lower_bounds(0);
  optimizer.set_upper_bounds(1);
  optimizer.set_xtol_abs(1e-6);
  optimizer.set_maxeval(static_cast<int>(std::clamp<int64_t>(
      context.evaluator.GetRemainingEvaluationCount() / 2, 1, max_evaluation_count)));
  // NLopt's random number generator is thread-local.
  nlopt::srand(RandomStream(context.random)());
  Optimum best_optimum;
  double max_cost = 0;
  RunNlopt(optimizer, context.sampling_domain.ToUnitCube(context.start), context.evaluator,
           [&](const double* unit_point, double* /*gradient*/) {
             const double cost =
                 EvaluateUnitPoint(context, {unit_point, optimizer.get_dimension()}, best_optimum);
             if (std::isinf(cost)) return ComputePenaltyCost(max_cost);
             max_cost = std::max(max_cost, std::min(cost, 1e100));
             return std::min(cost, 1e100);
           });
  return RefineOptimum(context, best_optimum);
}

}  // namespace

OptimizerFactory MakeCrsFactory() {
  return {"crs", "global: controlled random search, with restarts and local refinement",
          std::bind_front(RunNloptGlobal, nlopt::GN_CRS2_LM), /*is_global=*/true};
}

OptimizerFactory MakeEschFactory() {
  return {"esch", "global: an evolutionary algorithm, with restarts and local refinement",
          std::bind_front(RunNloptGlobal, nlopt::GN_ESCH), /*is_global=*/true};
}

}  // namespace visfit
