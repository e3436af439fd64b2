#pragma once

#include <optional>

#include "optimizers/local/normal_equations.h"
#include "visfit/optimizers/minimizer.h"

namespace visfit {

// The problem that `RunTrustRegion` minimizes. Both methods return nullopt if the evaluation fails
// or a stopping criterion is met. `ComputeNormalEquations` is called at the start point, and
// afterward only at the point last passed to `EvaluateCost`.
class LeastSquaresProblem {
 public:
  virtual ~LeastSquaresProblem() = default;

  virtual std::optional<double> EvaluateCost(const Point& x) = 0;
  virtual std::optional<NormalEquations> ComputeNormalEquations(const Point& x) = 0;
};

enum class Damping {
  // Damps all coordinates equally, in units of their scales. This is safer far from the optimum,
  // where Marquardt damping drives a parameter with little effect to its bound.
  kLevenberg,
  // Damps each coordinate by the norm of its Jacobian column, which is independent of the scales.
  kMarquardt,
};

// Minimizes `problem` over the continuous coordinates of `context` with Ceres. Returns the normal
// equations at the last accepted point, or nullopt if the start point cannot be evaluated.
std::optional<NormalEquations> RunTrustRegion(const MinimizerContext& context,
                                              LeastSquaresProblem& problem, Damping damping);

}  // namespace visfit
