// The local minimizers on which the other optimizers are built. The `Run` functions keep discrete
// coordinates fixed.
#pragma once

#include "visfit/optimizers/minimizer.h"

namespace visfit {

Optimum RunLevenbergMarquardt(const MinimizerContext& context);
Optimum RunVariableProjection(const MinimizerContext& context);
Optimum RunLbfgs(const MinimizerContext& context);
Optimum RunSubplex(const MinimizerContext& context);

// Runs `local_minimizer`, and reruns it from neighboring values of the integer and categorical
// coordinates while that lowers the cost.
Optimum MinimizeWithDiscreteSearch(const Minimizer& local_minimizer,
                                   const MinimizerContext& context);

// Minimizes over all coordinates. The continuous ones use variable projection if the problem has
// residuals and otherwise L-BFGS, followed by Subplex if that stalls or the cost is discontinuous.
Optimum MinimizeLocally(const MinimizerContext& context);

}  // namespace visfit
