#pragma once

#include <vector>

#include "visfit/optimizers/problem.h"

namespace visfit {

// A factorization of the Hessian of a cost without residuals, which `Covariance` accepts as a
// Jacobian.
struct HessianFactor {
  static constexpr double kRelativeNoise = 1e-12;

  // A square, column-major matrix J such that the Hessian is 2 · Jᵀ · J. J is singular in
  // directions of zero or negative curvature.
  std::vector<double> square_root;
  // True for each coordinate in which the cost is not locally convex and quadratic, as at a kink.
  // Such coordinates are excluded from J.
  std::vector<bool> is_non_quadratic;
};

// Estimates the Hessian at `x` by central differences of the exact gradient, staying within the
// bounds. Coordinates marked in `is_fixed` are excluded.
HessianFactor EstimateHessian(const Problem& problem, const Point& x,
                              const std::vector<bool>& is_fixed);

}  // namespace visfit
