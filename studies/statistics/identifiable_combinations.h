#pragma once

#include <string>
#include <vector>

#include "optimizers/inference/covariance.h"
#include "studies/fitting/fit_problem.h"

namespace visfit {

// A function of several parameters that is identifiable although none of those parameters is.
struct IdentifiableCombination {
  std::string formula;  // For example "a * b" or "a + 2 * b".
  Dual value;           // Includes derivatives with respect to the coordinates.
  bool is_exact;        // If false, the combination holds only near the optimum.
};

// Returns the identifiable combinations at the optimum `x`, whose cost is `min_cost`.
std::vector<IdentifiableCombination> FindIdentifiableCombinations(const FitProblem& problem,
                                                                  const Covariance& covariance,
                                                                  const Point& x, double min_cost);

}  // namespace visfit
