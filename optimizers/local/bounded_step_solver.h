#pragma once

#include <Eigen/Cholesky>

namespace visfit {

// Minimizes stepᵀ · gram · step + 2 · linear_termᵀ · step subject to lower ≤ step ≤
// upper, by an active-set method.
class BoundedStepSolver {
 public:
  // Requires lower ≤ 0 ≤ upper in every element.
  void ComputeStep(const Eigen::MatrixXd& gram, const Eigen::VectorXd& linear_term,
                   const Eigen::VectorXd& lower, const Eigen::VectorXd& upper);

  const Eigen::VectorXd& GetStep() const { return step_; }
  // Returns the change in the last step for each column of `linear_term_changes`, with the active
  // set unchanged.
  Eigen::MatrixXd ComputeSensitivity(const Eigen::MatrixXd& linear_term_changes) const {
    return -factors_.solve(free_mask_.asDiagonal() * linear_term_changes);
  }

 private:
  Eigen::VectorXd step_;
  Eigen::VectorXd free_mask_;  // 0 where a bound is active, otherwise 1.
  Eigen::MatrixXd reduced_gram_;
  Eigen::LDLT<Eigen::MatrixXd> factors_;
};

}  // namespace visfit
