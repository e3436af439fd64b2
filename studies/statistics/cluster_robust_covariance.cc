#include "studies/statistics/cluster_robust_covariance.h"

#include <cmath>

#include "core/base/gather.h"
#include "optimizers/base/linear_algebra.h"

namespace visfit {
namespace {

// Returns the gradient of the weighted cost for each cluster of one objective.
std::vector<std::vector<double>> ComputeClusterGradients(
    const FitProblem& problem, size_t objective_index,
    const ParameterSpace::Values& parameter_values) {
  const FitSpec& spec = problem.GetSpec();
  std::vector<std::vector<size_t>> row_indices_by_cluster;
  for (size_t row = 0;
       const int cluster_index : GetClustersIfSufficient(spec.objective_configs[objective_index],
                                                         *spec.objectives[objective_index])) {
    row_indices_by_cluster.resize(
        std::max<size_t>(row_indices_by_cluster.size(), cluster_index + 1));
    row_indices_by_cluster[cluster_index].push_back(row++);
  }
  return ParallelMapInBlocks(
      problem.GetExecutor(), "covariance.cluster_gradients", row_indices_by_cluster.size(),
      [&](size_t cluster_index) {
        const std::unique_ptr<Objective> cluster_objective =
            spec.objectives[objective_index]->SelectRows(row_indices_by_cluster[cluster_index]);
        std::vector<double> gradient =
            cluster_objective
                ->MakeCostFunction({*spec.model_config->model, spec.bound_model->GetParameters(),
                                    "",
                                    GatherByIndex(problem.GetRowGroupIndices(objective_index),
                                                  row_indices_by_cluster[cluster_index])})
                ->EvaluateCost(parameter_values.groups, Derivatives::kGradient, GetSerialExecutor())
                .gradient;
        for (double& derivative : gradient) derivative *= spec.weights[objective_index];
        return gradient;
      });
}

}  // namespace

// Represents each cluster as a least-squares problem with an equal fraction of the Hessian, and
// with residuals that reproduce the cluster's gradient.
std::optional<Covariance> ComputeClusterRobustCovariance(const FitProblem& problem, const Point& x,
                                                         const HessianFactor& hessian_factor,
                                                         const std::vector<bool>& is_fixed) {
  std::vector<std::vector<double>> gradients;
  for (const size_t k : problem.GetFittedObjectiveIndices()) {
    const CostProperties& properties = problem.GetCostFunction(k).GetProperties();
    if (!properties.nuisance_parameters.empty() || properties.problem.residual_count > 0) return {};
    const size_t previous_gradient_count = gradients.size();
    gradients.append_range(ComputeClusterGradients(
        problem, k,
        problem.GetParameterSpace().ToParameterValues(x, /*compute_derivatives=*/true)));
    if (gradients.size() == previous_gradient_count) return {};
  }
  const auto coordinate_count = std::ssize(x);
  const auto cluster_count = std::ssize(gradients);
  const Eigen::MatrixXd cluster_jacobian =
      Eigen::MatrixXd::Map(hessian_factor.square_root.data(), coordinate_count, coordinate_count) /
      std::sqrt(cluster_count);
  const Eigen::MatrixXd jacobian = cluster_jacobian.replicate(cluster_count, 1);
  std::vector<double> residuals;
  ResidualBlock block{.row_count = static_cast<int>(cluster_count * coordinate_count),
                      .has_known_variance = true};
  for (int cluster_index = 0; cluster_index < cluster_count; ++cluster_index) {
    std::ranges::copy(
        SolveMinimumNorm(2 * cluster_jacobian.transpose(), ToEigenVector(gradients[cluster_index])),
        std::back_inserter(residuals));
    block.cluster_indices.resize(residuals.size(), cluster_index);
  }
  return Covariance(residuals, {jacobian.data(), static_cast<size_t>(jacobian.size())}, {&block, 1},
                    is_fixed, HessianFactor::kRelativeNoise);
}

}  // namespace visfit
