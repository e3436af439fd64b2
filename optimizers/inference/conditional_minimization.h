#pragma once

#include <span>

#include "visfit/optimizers/minimizer.h"

namespace visfit {

struct LocalMinimizationOptions {
  std::span<const int> fixed_coordinate_indices;  // These coordinates keep their start values.
  bool uses_loose_tolerance = false;  // If true, about six significant digits of the cost suffice.
  // With a loose tolerance, stop early if this cost is unreachable.
  double incumbent_cost = kInfinity;
  bool is_near_optimum = true;  // True if the optimum is expected to be close to the start point.
};

// Runs one local minimization from `start`. The budget is only 1000 evaluations, or 40 if `problem`
// is expensive to evaluate, because an exploration runs thousands of minimizations.
Optimum MinimizeLocally(const Problem& problem, Point start,
                        const LocalMinimizationOptions& options = {});

// Returns the largest change in `cost` that may be due to incomplete convergence of a search.
double ComputeCostTolerance(const Problem& problem, double cost);

}  // namespace visfit
