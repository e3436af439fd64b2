// Each global minimizer searches `context.sampling_domain`, and finishes with a local minimization
// from its best point.
#pragma once

#include "visfit/optimizers/minimizer.h"

namespace visfit {

Optimum RunSimulatedAnnealing(const MinimizerContext& context);
// The population size is the default, 4 + 3 ln(dimension count), times 2^`doubling_count`, limited
// by the remaining budget.
Optimum RunCmaEs(const MinimizerContext& context, int doubling_count);

// Returns the cost at `unit_point` of the sampling domain, or infinity if the evaluation fails.
// Updates `best_optimum` if the cost is lower.
double EvaluateUnitPoint(const MinimizerContext& context, std::span<const double> unit_point,
                         Optimum& best_optimum);

// Runs a local minimization from `best_optimum`, which should already be near a minimum. Returns
// `best_optimum` if it has no point, or if the result has a higher cost and has not converged.
Optimum RefineOptimum(const MinimizerContext& context, Optimum best_optimum);

}  // namespace visfit
