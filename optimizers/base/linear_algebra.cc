#include "optimizers/base/linear_algebra.h"

#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SparseLU>
#include <algorithm>

namespace visfit {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// Returns true if `matrix` is tridiagonal and a diagonal scaling would make it symmetric.
bool IsSymmetrizableTridiagonal(const MatrixXd& matrix) {
  const Index n = matrix.rows();
  for (Index j = 0; j + 2 < n; ++j) {
    if (!matrix.col(j).tail(n - j - 2).isZero(0) || !matrix.col(j + 2).head(j + 1).isZero(0))
      return false;
  }
  return n > 1 && (matrix.diagonal(1).cwiseProduct(matrix.diagonal(-1)).array() >= 0).all();
}

// Selects the fastest applicable solver. The general solver is about 10 times slower than the
// symmetric one, which is n times slower than the tridiagonal one.
Eigen::VectorXcd ComputeUnsortedEigenvalues(const MatrixXd& matrix) {
  Eigen::SelfAdjointEigenSolver<MatrixXd> symmetric_solver;
  if (IsSymmetrizableTridiagonal(matrix)) {
    // Unlike the other solvers, the tridiagonal one does not scale its input.
    const double scale = std::max(matrix.cwiseAbs().maxCoeff(), 1e-300);
    symmetric_solver.computeFromTridiagonal(
        matrix.diagonal() / scale,
        (matrix.diagonal(1) / scale).cwiseProduct(matrix.diagonal(-1) / scale).cwiseSqrt(),
        Eigen::EigenvaluesOnly);
    return scale * symmetric_solver.eigenvalues();
  }
  if (matrix.isApprox(matrix.transpose(), 1e-14))
    return symmetric_solver.compute(matrix, Eigen::EigenvaluesOnly).eigenvalues();
  const Eigen::EigenSolver<MatrixXd> general_solver(matrix, /*computeEigenvectors=*/false);
  if (general_solver.info() == Eigen::Success) return general_solver.eigenvalues();
  return Eigen::VectorXcd::Constant(matrix.rows(), kNaN);
}

// Returns the last `column_count` columns of Q in the pivoted QR decomposition of the adjoint of
// `matrix`.
template <typename Matrix>
Matrix ComputeLastColumnsOfQ(const Matrix& matrix, int column_count) {
  const Eigen::ColPivHouseholderQR<Matrix> factors(matrix.adjoint());
  Matrix columns = Matrix::Identity(matrix.cols(), matrix.cols()).rightCols(column_count);
  return factors.householderQ() * columns;
}

}  // namespace

Linearization LinearizeVectorField(const VectorField& vector_field, const VectorXd& state,
                                   int parameter_count) {
  const Index n = state.size();
  Linearization linearization{VectorXd(n), MatrixXd::Zero(n, n + parameter_count)};
  vector_field.ComputeTimeDerivative({state.data(), static_cast<size_t>(n)},
                                     {linearization.values.data(), static_cast<size_t>(n)});
  for (const auto [row, column, value] :
       vector_field.ComputeJacobian({state.data(), static_cast<size_t>(n)})) {
    if (column < n + parameter_count) linearization.jacobian(row, column) += value;
  }
  return linearization;
}

Eigen::VectorXcd ComputeEigenvalues(const MatrixXd& matrix) {
  Eigen::VectorXcd eigenvalues = ComputeUnsortedEigenvalues(matrix);
  if (eigenvalues.allFinite())
    std::sort(eigenvalues.begin(), eigenvalues.end(),
              [](auto a, auto b) { return a.real() > b.real(); });
  return eigenvalues;
}

SymmetricEigendecomposition::SymmetricEigendecomposition(const MatrixXd& matrix) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(matrix);
  eigenvalues = solver.eigenvalues();
  eigenvectors = solver.eigenvectors();
}

MatrixXd SolveLinearSystem(MatrixXd matrix, MatrixXd right_hand_side) {
  constexpr Index kMinSparseRowCount = 60;
  const VectorXd row_scales = matrix.cwiseAbs().rowwise().maxCoeff();
  matrix.array().colwise() /= row_scales.array();
  right_hand_side.array().colwise() /= row_scales.array();
  if (matrix.rows() < kMinSparseRowCount || 10 * (matrix.array() != 0).count() > matrix.size())
    return matrix.partialPivLu().solve(right_hand_side);
  Eigen::SparseLU<Eigen::SparseMatrix<double>> factors;
  // Prefer diagonal pivots, so that a dense last row does not cause fill-in.
  factors.setPivotThreshold(0.01);
  factors.compute(matrix.sparseView());
  if (factors.info() != Eigen::Success) return right_hand_side * kNaN;
  return factors.solve(right_hand_side);
}

VectorXd SolveMinimumNorm(const MatrixXd& matrix, const VectorXd& right_hand_side,
                          std::optional<double> threshold) {
  Eigen::CompleteOrthogonalDecomposition<MatrixXd> factors(matrix.rows(), matrix.cols());
  if (threshold) factors.setThreshold(*threshold);
  return factors.compute(matrix).solve(right_hand_side);
}

MatrixXd ComputeOrthonormalBasis(MatrixXd columns, double threshold) {
  if (columns.cols() == 0) return columns;
  for (auto column : columns.colwise()) column.normalize();
  Eigen::ColPivHouseholderQR<MatrixXd> factors(columns.rows(), columns.cols());
  factors.setThreshold(threshold).compute(columns);
  return factors.householderQ() * MatrixXd::Identity(columns.rows(), factors.rank());
}

MatrixXd ComputeNullSpace(const MatrixXd& matrix, int nullity) {
  return ComputeLastColumnsOfQ(matrix, nullity);
}

Eigen::VectorXcd ComputeNullVector(const Eigen::MatrixXcd& matrix) {
  return ComputeLastColumnsOfQ(matrix, 1);
}

double ComputeStateMagnitude(const VectorXd& state) {
  const double max_magnitude = state.lpNorm<Eigen::Infinity>();
  return max_magnitude > 1e-12 ? max_magnitude : 1;
}

}  // namespace visfit
