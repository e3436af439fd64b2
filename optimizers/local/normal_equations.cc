#include "optimizers/local/normal_equations.h"

#include <algorithm>

#include "optimizers/local/convergence.h"

namespace visfit {

using Eigen::Index;

Eigen::Map<const Eigen::VectorXd> MapResiduals(const Evaluation& evaluation) {
  return {evaluation.residuals.data(), std::ssize(evaluation.residuals)};
}

Eigen::Map<const Eigen::MatrixXd> MapJacobian(const Evaluation& evaluation) {
  return {evaluation.jacobian.data(), std::ssize(evaluation.residuals),
          std::ssize(evaluation.gradient)};
}

// Rows are processed in blocks that fit in cache. With one parameter per factor level, most columns
// are zero within a block, and are skipped.
NormalEquations::NormalEquations(const Evaluator::EvaluatedPoint& evaluated_point)
    : x(evaluated_point.x),
      cost(evaluated_point.evaluation.cost),
      residual_sum_of_squares(MapResiduals(evaluated_point.evaluation).squaredNorm()),
      gradient(Eigen::VectorXd::Map(evaluated_point.evaluation.gradient.data(), std::ssize(x))),
      gram(Eigen::MatrixXd::Zero(std::ssize(x), std::ssize(x))) {
  constexpr Index kBlockRowCount = 256;
  const Eigen::Map<const Eigen::MatrixXd> jacobian = MapJacobian(evaluated_point.evaluation);
  std::vector<Index> nonzero_column_indices;
  for (Index first_row_index = 0; first_row_index < jacobian.rows();
       first_row_index += kBlockRowCount) {
    const auto block = jacobian.middleRows(
        first_row_index, std::min(kBlockRowCount, jacobian.rows() - first_row_index));
    nonzero_column_indices.clear();
    for (Index i = 0; i < block.cols(); ++i) {
      const double squared_norm = block.col(i).squaredNorm();
      if (squared_norm == 0) continue;
      gram(i, i) += squared_norm;
      for (const Index j : nonzero_column_indices)
        gram(j, i) = gram(i, j) += block.col(i).dot(block.col(j));
      nonzero_column_indices.push_back(i);
    }
  }
}

bool NormalEquations::IsStationary(const MinimizerContext& context) const {
  CostDerivatives derivatives{{gradient.data(), x.size()}};
  for (const double squared_norm : gram.diagonal())
    derivatives.hessian_diagonal.push_back(2 * squared_norm);
  return visfit::IsStationary(context, x, cost, derivatives);
}

}  // namespace visfit
