#pragma once

#include <optional>

#include "optimizers/inference/covariance.h"
#include "optimizers/inference/hessian.h"
#include "studies/fitting/fit_problem.h"

namespace visfit {

// Returns the sandwich covariance estimate at `x` for a likelihood without residuals, from its
// Hessian and the gradient of each data cluster. `is_fixed` has one element per coordinate of `x`,
// which is true if that coordinate is treated as a constant. Returns nullopt unless every fitted
// objective has at least 3 clusters, no residuals and no nuisance parameters.
std::optional<Covariance> ComputeClusterRobustCovariance(const FitProblem& problem, const Point& x,
                                                         const HessianFactor& hessian_factor,
                                                         const std::vector<bool>& is_fixed);

}  // namespace visfit
