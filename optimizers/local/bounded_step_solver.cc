#include "optimizers/local/bounded_step_solver.h"

namespace visfit {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

void BoundedStepSolver::ComputeStep(const MatrixXd& gram, const VectorXd& linear_term,
                                    const VectorXd& lower, const VectorXd& upper) {
  const Index dimension_count = linear_term.size();
  step_.setZero(dimension_count);
  free_mask_.setOnes(dimension_count);
  for (Index iteration = 0; iteration < 4 * dimension_count + 4; ++iteration) {
    reduced_gram_ = free_mask_.asDiagonal() * gram * free_mask_.asDiagonal();
    reduced_gram_.diagonal().array() += 1 - free_mask_.array();
    factors_.compute(reduced_gram_);
    const VectorXd direction = -factors_.solve(free_mask_.cwiseProduct(linear_term + gram * step_));
    Index blocking_index = -1;
    double fraction = 1;
    for (Index i = 0; i < dimension_count; ++i) {
      const double bound_distance = (direction[i] > 0 ? upper[i] : lower[i]) - step_[i];
      if (direction[i] == 0 || bound_distance / direction[i] >= fraction) continue;
      fraction = bound_distance / direction[i];
      blocking_index = i;
    }
    step_ += fraction * direction;
    if (blocking_index >= 0) {
      step_[blocking_index] =
          direction[blocking_index] > 0 ? upper[blocking_index] : lower[blocking_index];
      free_mask_[blocking_index] = 0;
      continue;
    }
    // Release the active bound with the steepest descent into the interior.
    const VectorXd gradient = linear_term + gram * step_;
    const VectorXd inward_descent_rates =
        (step_.array() == lower.array()).select(-gradient, gradient).array() *
        (1 - free_mask_.array());
    if (!(inward_descent_rates.maxCoeff(&blocking_index) > 0)) return;
    free_mask_[blocking_index] = 1;
  }
}

}  // namespace visfit
