// The covariance matrix adaptation evolution strategy, with the constants of Hansen's tutorial
// (2016, arXiv 1604.00772). It uses only the ranks of costs, so it is robust to discontinuities and
// noise. Samples outside the unit cube are reflected at its faces.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "optimizers/base/linear_algebra.h"
#include "optimizers/global/global_minimizers.h"

namespace visfit {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// The recombination weights of the better half of the population, and the learning rates derived
// from them, for `n` dimensions.
struct StrategyParameters {
  StrategyParameters(double n, Index population_size) {
    const Index parent_count = population_size / 2;
    weights = std::log(static_cast<double>(population_size + 1) / 2) -
              VectorXd::LinSpaced(parent_count, 1, static_cast<double>(parent_count)).array().log();
    weights /= weights.sum();
    effective_parent_count = 1 / weights.squaredNorm();
    step_path_rate = (effective_parent_count + 2) / (n + effective_parent_count + 5);
    step_damping = 1 + 2 * std::max(0.0, std::sqrt((effective_parent_count - 1) / (n + 1)) - 1) +
                   step_path_rate;
    covariance_path_rate =
        (4 + effective_parent_count / n) / (n + 4 + 2 * effective_parent_count / n);
    rank_one_rate = 2 / ((n + 1.3) * (n + 1.3) + effective_parent_count);
    rank_mu_rate = std::min(1 - rank_one_rate,
                            2 * (effective_parent_count - 1.75 + 1 / effective_parent_count) /
                                ((n + 2) * (n + 2) + effective_parent_count));
    expected_normal_norm = std::sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n));
  }

  VectorXd weights;
  double effective_parent_count;  // Hansen's μ_eff.
  double step_path_rate;
  double step_damping;
  double covariance_path_rate;
  double rank_one_rate;
  double rank_mu_rate;
  double expected_normal_norm;  // The expected norm of a standard normal vector.
};

class EvolutionStrategy {
 public:
  EvolutionStrategy(const MinimizerContext& context, Index population_size)
      : context_(context),
        random_(context.random),
        dimension_count_(context.sampling_domain.GetDimensionCount()),
        parameters_(static_cast<double>(dimension_count_), population_size),
        mean_(VectorXd::Map(context.sampling_domain.ToUnitCube(context.start).data(),
                            dimension_count_)),
        normal_samples_(dimension_count_, population_size),
        costs_(population_size) {}

  // Runs until the largest standard deviation is at most `standard_deviation_tolerance`, below
  // which local minimization is more efficient, the median cost stalls, 10% of the evaluation
  // budget remains, or the evaluator stops. Returns the refined best point.
  Optimum RunGenerations() && {
    const double standard_deviation_tolerance =
        context_.evaluator.GetProperties().is_discontinuous ? 1e-5 : 2e-3;
    const Index max_stall_count = 20 + 60 * dimension_count_ / normal_samples_.cols();
    const int64_t reserved_evaluation_count = context_.evaluator.GetRemainingEvaluationCount() / 10;
    // Evaluate the user's start point, which no generation contains and which may already meet the
    // target.
    if (context_.start_index == 0)
      best_optimum_.UpdateIfLower(context_.evaluator.Evaluate(context_.start, Derivatives::kNone));
    double min_median_cost = kInfinity;
    for (Index stall_count = 0;
         stall_count < max_stall_count && !context_.evaluator.GetStopReason(); ++stall_count) {
      const std::vector<Index> ranked_indices = SampleGeneration();
      const double median_cost = costs_[ranked_indices[ranked_indices.size() / 2]];
      if (median_cost < min_median_cost) stall_count = 0;
      min_median_cost = std::min(min_median_cost, median_cost);
      AdaptDistribution(
          normal_samples_(Eigen::all, std::span(ranked_indices).first(parameters_.weights.size())));
      const double max_standard_deviation =
          step_size_ * std::sqrt(covariance_.diagonal().maxCoeff());
      if (!(max_standard_deviation > standard_deviation_tolerance) ||
          context_.evaluator.GetRemainingEvaluationCount() < reserved_evaluation_count)
        break;
    }
    return RefineOptimum(context_, best_optimum_);
  }

 private:
  // Samples and evaluates a generation, and returns its indices in ascending order of cost.
  std::vector<Index> SampleGeneration() {
    for (double& element : normal_samples_.reshaped()) element = random_.SampleNormal();
    const MatrixXd points = (step_size_ * covariance_root_ * normal_samples_).colwise() + mean_;
    Point unit_point(dimension_count_);
    for (Index k = 0; k < points.cols(); ++k) {
      for (Index i = 0; i < dimension_count_; ++i)
        unit_point[i] = std::abs(points(i, k) - 2 * std::round(points(i, k) / 2));
      costs_[k] = EvaluateUnitPoint(context_, unit_point, best_optimum_);
    }
    std::vector<Index> ranked_indices(costs_.size());
    std::iota(ranked_indices.begin(), ranked_indices.end(), 0);
    std::ranges::stable_sort(ranked_indices, {}, [&](Index k) { return costs_[k]; });
    return ranked_indices;
  }

  void AdaptDistribution(const MatrixXd& parent_normal_samples) {
    const StrategyParameters& parameters = parameters_;
    const MatrixXd steps = covariance_root_ * parent_normal_samples;
    const VectorXd mean_shift = steps * parameters.weights;
    mean_ += step_size_ * mean_shift;
    const auto update_path = [&](VectorXd& path, double rate, const VectorXd& displacement) {
      path = (1 - rate) * path +
             std::sqrt(rate * (2 - rate) * parameters.effective_parent_count) * displacement;
    };
    update_path(step_path_, parameters.step_path_rate, parent_normal_samples * parameters.weights);
    const double relative_path_norm = step_path_.norm() / parameters.expected_normal_norm;
    // Stall the covariance path while the step size is increasing rapidly.
    update_path(
        covariance_path_, parameters.covariance_path_rate,
        (relative_path_norm < 1.4 + 2.0 / static_cast<double>(dimension_count_ + 1) ? 1 : 0) *
            mean_shift);
    covariance_ =
        (1 - parameters.rank_one_rate - parameters.rank_mu_rate) * covariance_ +
        parameters.rank_one_rate * covariance_path_ * covariance_path_.transpose() +
        parameters.rank_mu_rate * steps * parameters.weights.asDiagonal() * steps.transpose();
    step_size_ *=
        std::exp(parameters.step_path_rate / parameters.step_damping * (relative_path_norm - 1));
    // If the distribution were wider than the cube, reflection would make it nearly uniform.
    step_size_ = std::min(step_size_, 0.4 / std::sqrt(covariance_.diagonal().maxCoeff()));
    if (++generation_count_ % (1 + dimension_count_ / 10) != 0) return;
    const SymmetricEigendecomposition decomposition(covariance_);
    covariance_root_ = decomposition.eigenvectors *
                       decomposition.eigenvalues.cwiseMax(0).cwiseSqrt().asDiagonal() *
                       decomposition.eigenvectors.transpose();
  }

  const MinimizerContext& context_;
  RandomStream random_;
  Index dimension_count_;
  StrategyParameters parameters_;
  VectorXd mean_;
  double step_size_ = 0.2;
  MatrixXd covariance_ = MatrixXd::Identity(dimension_count_, dimension_count_);
  MatrixXd covariance_root_ = covariance_;  // The symmetric square root of `covariance_`.
  VectorXd step_path_ = VectorXd::Zero(dimension_count_);
  VectorXd covariance_path_ = step_path_;
  MatrixXd normal_samples_;  // Standard normal samples, one column per individual.
  std::vector<double> costs_;
  Index generation_count_ = 0;
  Optimum best_optimum_;
};

}  // namespace

Optimum RunCmaEs(const MinimizerContext& context, int doubling_count) {
  // The population size is limited so that the remaining evaluation budget covers
  // `kMinGenerationCount` generations, but is never below the default.
  constexpr int64_t kMinGenerationCount = 80;
  const auto default_population_size =
      static_cast<int64_t>(4 + 3 * std::log(context.sampling_domain.GetDimensionCount()));
  const int64_t max_population_size =
      std::max(default_population_size,
               context.evaluator.GetRemainingEvaluationCount() / kMinGenerationCount);
  return EvolutionStrategy(context,
                           std::min(default_population_size << doubling_count, max_population_size))
      .RunGenerations();
}

OptimizerFactory MakeCmaEsFactory() {
  return {
      "cma-es", "global: an evolution strategy, restarted with larger populations",
      [](const MinimizerContext& context) { return RunCmaEs(context, context.start_index % 6); },
      /*is_global=*/true};
}

}  // namespace visfit
