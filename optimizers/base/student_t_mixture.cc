#include "optimizers/base/student_t_mixture.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <map>
#include <numbers>

#include "optimizers/base/linear_algebra.h"

namespace visfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr int kDegreesOfFreedom = 8;
constexpr size_t kMaxComponentCount = 32;

// Returns, for each point, the index of the candidate that maximizes `compute_score(point,
// candidate)`.
template <typename ScoreFunction>
std::vector<int> AssignToBestCandidate(size_t point_count, size_t candidate_count,
                                       const ScoreFunction& compute_score) {
  std::vector<int> selected_indices(point_count);
  std::vector<double> scores(candidate_count);
  for (size_t i = 0; i < point_count; ++i) {
    for (size_t k = 0; k < candidate_count; ++k) scores[k] = compute_score(i, k);
    selected_indices[i] = static_cast<int>(std::ranges::max_element(scores) - scores.begin());
  }
  return selected_indices;
}

}  // namespace

double ComputeSquaredDistance(const Point& a, const Point& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}

std::vector<size_t> SampleFarthestPoints(std::span<const Point> points, size_t max_count) {
  std::vector<size_t> selected_indices;
  std::vector<double> squared_distances(points.size(), kInfinity);
  while (selected_indices.size() < std::min(max_count, points.size())) {
    const size_t next_index =
        std::ranges::max_element(squared_distances) - squared_distances.begin();
    if (squared_distances[next_index] == 0) break;
    selected_indices.push_back(next_index);
    for (size_t i = 0; i < points.size(); ++i)
      squared_distances[i] =
          std::min(squared_distances[i], ComputeSquaredDistance(points[i], points[next_index]));
  }
  return selected_indices;
}

// Returns the log density plus the log of the component's weight, without the normalization
// constant that all components share.
double StudentTMixture::Component::ComputeLogDensity(const Point& x) const {
  double squared_distance = 0;
  for (Eigen::Index i = 0; i < mean.size(); ++i) {
    double z = 0;
    for (Eigen::Index j = 0; j <= i; ++j) z += inverse_cholesky_factor(i, j) * (x[j] - mean[j]);
    squared_distance += z * z;
  }
  return std::log(weight) - log_volume -
         (kDegreesOfFreedom + static_cast<double>(mean.size())) / 2 *
             std::log1p(squared_distance / kDegreesOfFreedom);
}

StudentTMixture::StudentTMixture(std::span<const Point> points, const Options& options) {
  constexpr int kIterationCount = 4;
  const size_t dimension_count = points[0].size();
  std::vector<Point> scaled_points(points.begin(), points.end());
  for (Point& x : scaled_points)
    std::ranges::transform(x, options.scales, x.begin(), std::divides());
  const std::vector<size_t> center_indices = SampleFarthestPoints(
      scaled_points,
      std::clamp<size_t>(points.size() / (20 + 4 * dimension_count * dimension_count), 1,
                         kMaxComponentCount));
  std::vector<int> cluster_indices =
      AssignToBestCandidate(points.size(), center_indices.size(), [&](size_t i, size_t k) {
        return -ComputeSquaredDistance(scaled_points[i], scaled_points[center_indices[k]]);
      });
  for (int iteration = 0; iteration < kIterationCount; ++iteration) {
    FitComponents(points, cluster_indices, options);
    cluster_indices = AssignToBestCandidate(
        points.size(), components_.size(),
        [&](size_t i, size_t k) { return components_[k].ComputeLogDensity(points[i]); });
  }
}

void StudentTMixture::FitComponents(std::span<const Point> points,
                                    const std::vector<int>& cluster_indices,
                                    const Options& options) {
  const auto dimension_count = std::ssize(points[0]);
  MatrixXd point_matrix(dimension_count, std::ssize(points));
  std::map<int, std::vector<Eigen::Index>> point_indices_by_cluster;
  for (Eigen::Index i = 0; i < point_matrix.cols(); ++i) {
    point_matrix.col(i) = ToEigenVector(points[i]);
    point_indices_by_cluster[cluster_indices[i]].push_back(i);
  }
  const auto compute_covariance = [](const MatrixXd& columns) -> MatrixXd {
    const MatrixXd centered_columns = columns.colwise() - columns.rowwise().mean();
    return centered_columns * centered_columns.transpose() / columns.cols();
  };
  const MatrixXd overall_covariance = compute_covariance(point_matrix);
  components_.clear();
  double total_weight = 0;
  for (const auto& [cluster_index, point_indices] : point_indices_by_cluster) {
    const MatrixXd cluster_points = point_matrix(Eigen::all, point_indices);
    // Regularize with a fraction of the overall covariance, which is larger for a cluster of at
    // most 2 * `dimension_count` points.
    MatrixXd covariance =
        options.covariance_inflation * compute_covariance(cluster_points) +
        (cluster_points.cols() > 2 * dimension_count ? 1e-8 : 0.03) * overall_covariance;
    covariance.diagonal() +=
        1e-10 * covariance.diagonal() + 1e-24 * ToEigenVector(options.scales).cwiseAbs2();
    Component& component = components_.emplace_back(
        Component{cluster_points.rowwise().mean(), covariance.llt().matrixL()});
    component.inverse_cholesky_factor =
        component.cholesky_factor.triangularView<Eigen::Lower>().solve(
            MatrixXd::Identity(dimension_count, dimension_count));
    component.log_volume = component.cholesky_factor.diagonal().array().log().sum();
    component.weight =
        options.weights_by_volume && cluster_points.cols() > 2 * dimension_count
            ? std::exp(component.log_volume)
            : (options.weights_by_volume ? 1e-300 : static_cast<double>(cluster_points.cols()));
    total_weight += component.weight;
  }
  for (Component& component : components_)
    component.weight =
        0.85 * component.weight / total_weight + 0.15 / static_cast<double>(components_.size());
}

Point StudentTMixture::SamplePoint(RandomStream& random) const {
  auto component = components_.begin();
  for (double remaining_weight = random.SampleUniform();
       (remaining_weight -= component->weight) > 0 && component + 1 != components_.end();)
    ++component;
  double chi_square = 0;
  for (int k = 0; k < kDegreesOfFreedom / 2; ++k)
    chi_square -= 2 * std::log(random.SampleUniform());
  VectorXd z(component->mean.size());
  for (double& element : z) element = random.SampleNormal();
  return ToPoint(component->mean +
                 component->cholesky_factor * z * std::sqrt(kDegreesOfFreedom / chi_square));
}

double StudentTMixture::ComputeLogDensity(const Point& x) const {
  double max_log_density = -kInfinity;
  double sum = 0;
  for (const Component& component : components_) {
    const double log_density = component.ComputeLogDensity(x);
    sum = log_density > max_log_density ? 1 + sum * std::exp(max_log_density - log_density)
                                        : sum + std::exp(log_density - max_log_density);
    max_log_density = std::max(max_log_density, log_density);
  }
  const double half_dimension_count = static_cast<double>(x.size()) / 2;
  return max_log_density + std::log(sum) +
         boost::math::lgamma(kDegreesOfFreedom / 2.0 + half_dimension_count) -
         boost::math::lgamma(kDegreesOfFreedom / 2.0) -
         half_dimension_count * std::log(kDegreesOfFreedom * std::numbers::pi);
}

}  // namespace visfit
