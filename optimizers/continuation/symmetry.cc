#include "optimizers/continuation/symmetry.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace visfit {

using Eigen::Index;
using Eigen::VectorXd;

SymmetryGroups FindSymmetryGroups(const ArclengthContinuation& continuation,
                                  const PathPoint& origin, const VectorXd& direction) {
  const Index n = origin.y.size() - 1;
  const double length = origin.ComputeScaledNorm(direction);
  SymmetryGroups groups;
  for (Index i = 0; i < n; ++i) {
    const auto matching_group = std::ranges::find_if(groups, [&](const std::vector<Index>& group) {
      return std::abs(origin.y[i] - origin.y[group[0]]) +
                 std::abs(direction[i] - direction[group[0]]) / length <
             1e-5 * origin.scales[i] / std::sqrt(n);
    });
    (matching_group == groups.end() ? groups.emplace_back() : *matching_group).push_back(i);
  }
  std::erase_if(groups, [](const std::vector<Index>& group) { return group.size() == 1; });
  const VectorXd time_derivative =
      continuation.EvaluateEquations(Symmetrize(groups, origin.y + 0.1 / length * direction))
          .values;
  return (Symmetrize(groups, time_derivative) - time_derivative).norm() <=
                 1e-10 * time_derivative.norm()
             ? groups
             : SymmetryGroups();
}

std::vector<VectorXd> ComputeBranchDirections(const ArclengthContinuation& continuation,
                                              const PathPoint& origin,
                                              const Eigen::MatrixXd& null_basis) {
  constexpr int kAngleCount = 4;
  std::vector<VectorXd> directions;
  if (null_basis.cols() == 1) directions = {null_basis};
  Index dominant_row_index = 0;
  null_basis.topRows(null_basis.rows() - 1).rowwise().norm().maxCoeff(&dominant_row_index);
  for (Index row = 0; null_basis.cols() == 2 && row + 1 < null_basis.rows(); ++row) {
    const Eigen::Vector2d difference = null_basis.row(dominant_row_index) - null_basis.row(row);
    if (difference.norm() < 1e-6 * null_basis.row(dominant_row_index).norm()) continue;
    const VectorXd direction = null_basis * Eigen::Vector2d(-difference[1], difference[0]);
    if (!FindSymmetryGroups(continuation, origin, direction).empty())
      directions.push_back(direction);
  }
  for (Index k = 0,
             direction_count = directions.empty() ? kAngleCount * (null_basis.cols() - 1) : 0;
       k < direction_count; ++k) {
    const double angle = std::numbers::pi * static_cast<double>(k % kAngleCount) / kAngleCount;
    directions.emplace_back(std::cos(angle) * null_basis.col(k / kAngleCount) +
                            std::sin(angle) * null_basis.col(k / kAngleCount + 1));
  }
  for (const VectorXd& direction : std::vector(directions)) directions.emplace_back(-direction);
  return directions;
}

bool ContainsPermutedPoint(const ContinuationPath& path, const VectorXd& y) {
  VectorXd sorted_state = y.head(y.size() - 1);
  std::sort(sorted_state.begin(), sorted_state.end());
  std::vector<Index> sorted_indices(sorted_state.size());
  std::iota(sorted_indices.begin(), sorted_indices.end(), 0);
  return std::ranges::any_of(path.points, [&](const PathPoint& point) {
    std::ranges::sort(sorted_indices, {}, [&](Index i) { return point.y[i]; });
    VectorXd permuted_y = y;
    permuted_y(sorted_indices) = sorted_state;
    return point.ComputeScaledNorm(permuted_y - point.y) < 0.03 && path.ContainsPoint(permuted_y);
  });
}

}  // namespace visfit
