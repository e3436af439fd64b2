#include "optimizers/inference/hessian.h"

#include <algorithm>
#include <optional>

#include "optimizers/base/linear_algebra.h"

namespace visfit {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

VectorXd ComputeGradientDifference(const Problem& problem, const Point& x, Index i, double step) {
  const auto evaluate_gradient = [&](double offset) -> VectorXd {
    Point perturbed_x = x;
    perturbed_x[i] = problem.GetSearchSpace()[i].ProjectToBounds(x[i] + offset);
    const Evaluation evaluation = problem.Evaluate(perturbed_x, Derivatives::kGradient);
    if (!std::isfinite(evaluation.cost)) return VectorXd::Constant(std::ssize(x), kNaN);
    return VectorXd::Map(evaluation.gradient.data(), std::ssize(x));
  };
  return (evaluate_gradient(step) - evaluate_gradient(-step)) / (2 * step);
}

bool IsLowPrecision(const Problem& problem) {
  return problem.GetProperties().relative_noise >= 1e-8;
}

// Reduces the step until the estimate of column `i` converges. Returns nullopt if it does not, as
// at a kink.
std::optional<VectorXd> EstimateHessianColumn(const Problem& problem, const Point& x, Index i) {
  const SearchDimension& dimension = problem.GetSearchSpace()[i];
  // In single precision no step is short enough to detect a kink, so use a 1% step without a
  // convergence check.
  if (IsLowPrecision(problem)) {
    const double step = std::min(
        {1e-2 * dimension.ComputeLocalScale(x[i]), x[i] - dimension.lower, dimension.upper - x[i]});
    VectorXd column = ComputeGradientDifference(problem, x, i, step);
    return column.allFinite() ? std::optional(std::move(column)) : std::nullopt;
  }
  double step = std::min(
      {1e-4 * dimension.ComputeLocalScale(x[i]), x[i] - dimension.lower, dimension.upper - x[i]});
  VectorXd coarse_estimate = ComputeGradientDifference(problem, x, i, step);
  for (int iteration = 0; iteration < 5; ++iteration) {
    const VectorXd fine_estimate = ComputeGradientDifference(problem, x, i, step /= 8);
    if (fine_estimate.allFinite() &&
        std::abs(fine_estimate[i] - coarse_estimate[i]) <= 1e-4 * std::abs(fine_estimate[i]))
      return VectorXd(fine_estimate +
                      (fine_estimate - coarse_estimate) / 63);  // Richardson extrapolation.
    coarse_estimate = fine_estimate;
  }
  return {};
}

}  // namespace

HessianFactor EstimateHessian(const Problem& problem, const Point& x,
                              const std::vector<bool>& is_fixed) {
  // Finite differences cannot distinguish eigenvalues of the scaled Hessian below `min_eigenvalue`
  // from zero.
  const double min_eigenvalue = IsLowPrecision(problem) ? 1e-5 : 1e-8;
  const Index dimension_count = std::ssize(x);
  HessianFactor factor{std::vector<double>(dimension_count * dimension_count),
                       std::vector<bool>(dimension_count)};
  MatrixXd hessian = MatrixXd::Zero(dimension_count, dimension_count);
  VectorXd scales = VectorXd::Zero(dimension_count);
  for (Index i = 0; i < dimension_count; ++i) {
    if (is_fixed[i]) continue;
    const std::optional<VectorXd> column = EstimateHessianColumn(problem, x, i);
    factor.is_non_quadratic[i] = !column || (*column)[i] < 0;
    if (factor.is_non_quadratic[i]) continue;
    hessian.col(i) = *column;
    scales[i] = std::sqrt(hessian(i, i));
  }
  const VectorXd inverse_scales = (scales.array() > 0).select(scales.cwiseInverse(), 0);
  const MatrixXd scaled_hessian = inverse_scales.asDiagonal() * (hessian + hessian.transpose()) *
                                  inverse_scales.asDiagonal() / 2;
  const SymmetricEigendecomposition decomposition(scaled_hessian);
  const VectorXd eigenvalue_roots = (decomposition.eigenvalues.array() > min_eigenvalue)
                                        .select(decomposition.eigenvalues / 2, 0)
                                        .cwiseSqrt();
  MatrixXd::Map(factor.square_root.data(), dimension_count, dimension_count) =
      eigenvalue_roots.asDiagonal() * decomposition.eigenvectors.transpose() * scales.asDiagonal();
  return factor;
}

}  // namespace visfit
