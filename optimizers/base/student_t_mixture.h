#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

#include "visfit/core/random.h"
#include "visfit/core/search_space.h"

namespace visfit {

// A mixture of multivariate Student's t distributions fitted to clusters of points, for use as a
// proposal distribution. Each component has the covariance of its cluster, so that thin and curved
// point sets are covered well.
class StudentTMixture {
 public:
  struct Options {
    double covariance_inflation = 1;  // Multiplies the covariance of each cluster.
    bool weights_by_volume = false;   // If false, clusters are weighted by their point count.
    Point scales;                     // Per-dimension distance units for the initial clustering.
  };

  // `points` must have more elements than there are dimensions.
  StudentTMixture(std::span<const Point> points, const Options& options);

  Point SamplePoint(RandomStream& random) const;
  double ComputeLogDensity(const Point& x) const;

 private:
  struct Component {
    Eigen::VectorXd mean;
    Eigen::MatrixXd cholesky_factor;  // The lower-triangular factor of the covariance.
    Eigen::MatrixXd inverse_cholesky_factor;
    // The log-determinant of `cholesky_factor`.
    double log_volume = 0;
    double weight = 0;

    double ComputeLogDensity(const Point& x) const;
  };

  void FitComponents(std::span<const Point> points, const std::vector<int>& cluster_indices,
                     const Options& options);

  std::vector<Component> components_;
};

double ComputeSquaredDistance(const Point& a, const Point& b);

// Returns the indices of up to `max_count` distinct points. The first is 0, and each later point is
// the farthest from those selected before it.
std::vector<size_t> SampleFarthestPoints(std::span<const Point> points, size_t max_count);

}  // namespace visfit
