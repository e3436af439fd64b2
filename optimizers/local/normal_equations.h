#pragma once

#include <Eigen/Core>

#include "visfit/optimizers/minimizer.h"

namespace visfit {

// The inputs of a least-squares step at `x`. Their size is independent of the residual count.
struct NormalEquations {
  NormalEquations() = default;
  // `evaluated_point` must include its Jacobian.
  explicit NormalEquations(const Evaluator::EvaluatedPoint& evaluated_point);

  bool IsStationary(const MinimizerContext& context) const;

  Point x;
  double cost = kNaN;
  double residual_sum_of_squares = 0;
  Eigen::VectorXd gradient;  // 2 · Jᵀ · r, for Jacobian J and residuals r.
  Eigen::MatrixXd gram;      // Jᵀ · J.
};

// These return views that are valid as long as `evaluation` is.
Eigen::Map<const Eigen::VectorXd> MapResiduals(const Evaluation& evaluation);
Eigen::Map<const Eigen::MatrixXd> MapJacobian(const Evaluation& evaluation);

}  // namespace visfit
