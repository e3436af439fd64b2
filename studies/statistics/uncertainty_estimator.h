#pragma once

#include <vector>

#include "optimizers/inference/covariance.h"
#include "studies/fitting/fitter.h"

namespace visfit {

// Adds the standard errors, confidence intervals, correlations and identifiable combinations at
// `optimum` to `fit`, and marks the parameters that are at a bound or not identifiable. Returns the
// effective number of parameters that each fitted objective determines.
std::vector<double> EstimateUncertainty(const FitProblem& problem,
                                        const Evaluator::EvaluatedPoint& optimum, FitResult& fit);

// Returns the indices of the coordinates of `x` that are at a bound.
std::vector<int> FindActiveBounds(const SearchSpace& search_space, const Point& x);

// Returns the covariance of the coordinates for which `is_fixed` is false. `optimum` must include
// its Jacobian. If `use_clusters` is false, all rows are treated as independent.
Covariance ComputeCovariance(const FitProblem& problem, const Evaluator::EvaluatedPoint& optimum,
                             const std::vector<bool>& is_fixed, bool use_clusters);

}  // namespace visfit
