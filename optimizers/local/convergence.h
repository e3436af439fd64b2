// Convergence tests and cost tolerances. Optimization libraries can report convergence at
// non-optimal points, especially with an active bound, so a search is reported as converged only if
// it passes these tests.
#pragma once

#include "visfit/optimizers/minimizer.h"

namespace visfit {

// Returns the reference magnitude for relative changes in `cost`.
double ComputeCostMagnitude(const Evaluator& evaluator, double cost);

// Returns the change in `cost` that rounding error alone may cause.
double EstimateCostNoise(const Evaluator& evaluator, double cost);

// Returns the difference in `cost` below which two fully converged optima are considered equal.
double ComputeTightCostTolerance(const Evaluator& evaluator, double cost);

// Returns the difference in `cost` below which two optima are considered equal if they were
// computed with `incumbent_cost` set, and so have only a few significant digits.
double ComputeLooseCostTolerance(const Evaluator& evaluator, double cost);

// Returns the cost decrease per step below which a minimizer terminates.
double ComputeMinCostDecrease(const MinimizerContext& context, double cost);

// Returns true if `x` is on a bound of `dimension`, and the cost's `derivative` allows no descent
// into the interior.
bool IsBoundActive(const SearchDimension& dimension, double x, double derivative);

struct CostDerivatives {
  std::span<const double> gradient;
  std::vector<double> hessian_diagonal;  // Empty if unknown.
};

// Both return true if no continuous coordinate can move within the bounds to lower the cost by more
// than the tight tolerance. `IsStationary` uses derivatives; `IsCoordinatewiseMinimum` evaluates a
// step in each direction, and returns false if an evaluation fails.
bool IsStationary(const MinimizerContext& context, const Point& x, double cost,
                  const CostDerivatives& derivatives);
bool IsCoordinatewiseMinimum(const MinimizerContext& context, const Optimum& optimum);

// Steps along each continuous coordinate in both directions, increasing the step length while the
// cost decreases.
Optimum RunCoordinateSearch(const MinimizerContext& context, Optimum optimum);

}  // namespace visfit
