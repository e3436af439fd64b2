#pragma once

#include <Eigen/Core>
#include <optional>

#include "visfit/core/search_space.h"
#include "visfit/core/vector_field.h"

namespace visfit {

// Wrappers for Eigen's decompositions, which are slow to compile and so are instantiated in one
// source file.

// The values of a vector function at one point, and its Jacobian, with one row per value.
struct Linearization {
  Eigen::VectorXd values;
  Eigen::MatrixXd jacobian;

  bool IsFinite() const { return values.allFinite() && jacobian.allFinite(); }
};

// Returns the time derivative at `state` and its Jacobian, which has one column per state variable
// followed by one for each of the first `parameter_count` parameters.
Linearization LinearizeVectorField(const VectorField& vector_field, const Eigen::VectorXd& state,
                                   int parameter_count);

// Returns the eigenvalues in descending order of real part, or NaNs if the solver fails.
Eigen::VectorXcd ComputeEigenvalues(const Eigen::MatrixXd& matrix);

// The eigenvalues of a symmetric matrix in ascending order, and the corresponding eigenvectors as
// columns.
struct SymmetricEigendecomposition {
  explicit SymmetricEigendecomposition(const Eigen::MatrixXd& matrix);

  Eigen::VectorXd eigenvalues;
  Eigen::MatrixXd eigenvectors;
};

// Solves a square system. The result is not finite if `matrix` is singular. A matrix with at least
// 60 rows and at most 10% nonzero entries uses a sparse factorization.
Eigen::MatrixXd SolveLinearSystem(Eigen::MatrixXd matrix, Eigen::MatrixXd right_hand_side);
// Returns the minimum-norm least-squares solution for a matrix of any shape and rank. Pivots below
// `threshold` times the largest pivot are treated as zero.
Eigen::VectorXd SolveMinimumNorm(const Eigen::MatrixXd& matrix,
                                 const Eigen::VectorXd& right_hand_side,
                                 std::optional<double> threshold = {});

// Returns an orthonormal basis of the span of `columns`. `threshold` is the relative pivot
// threshold that determines the rank.
Eigen::MatrixXd ComputeOrthonormalBasis(Eigen::MatrixXd columns, double threshold);

// Returns `nullity` orthonormal columns that `matrix` maps to zero, or as close to zero as
// possible.
Eigen::MatrixXd ComputeNullSpace(const Eigen::MatrixXd& matrix, int nullity);
// Returns the unit vector that `matrix` maps to zero, or as close to zero as possible.
Eigen::VectorXcd ComputeNullVector(const Eigen::MatrixXcd& matrix);

// Returns the infinity norm of `state`, or 1 if that is at most 1e-12.
double ComputeStateMagnitude(const Eigen::VectorXd& state);

inline Eigen::VectorXd ToEigenVector(std::span<const double> x) {
  return Eigen::VectorXd::Map(x.data(), std::ssize(x));
}
inline Point ToPoint(const Eigen::VectorXd& x) { return {x.begin(), x.end()}; }

}  // namespace visfit
