#include "optimizers/continuation/special_points.h"

#include <algorithm>
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>

namespace visfit {
namespace {

using Eigen::Index;
using Eigen::VectorXd;
using Kind = SpecialPoint::Kind;

// Real and imaginary parts below these fractions of the spectral radius may be rounding error.
constexpr double kMinRelativeRealPart = 1e-13;
constexpr double kMinRelativeImaginaryPart = 1e-8;

// Returns a root of `function` in [0, 1], given its values of opposite sign at 0 and 1.
double FindBracketedRoot(const std::function<double(double)>& function, double start_value,
                         double end_value) {
  uintmax_t max_iteration_count = 60;
  const auto [low, high] = boost::math::tools::toms748_solve(
      function, 0.0, 1.0, start_value, end_value, [](double a, double b) { return b - a < 1e-7; },
      max_iteration_count);
  return (low + high) / 2;
}

// Subdivides a step until each event is isolated in a short segment. The event is then located on
// the segment's Hermite interpolant, because Newton's method fails at a branch point.
class SpecialPointLocator {
 public:
  SpecialPointLocator(const ArclengthContinuation& continuation, const PathPoint& a)
      : continuation_(continuation), variable_count_(a.y.size() - 1) {}

  void SearchSegment(const PathPoint& a, const PathPoint& b, int depth) {
    constexpr int kMaxRecursionDepth = 8;
    const bool has_eigenvalue_crossing = CountUnstableEigenvalues(a) != CountUnstableEigenvalues(b);
    const bool has_turning_point =
        (a.tangent[variable_count_] > 0) != (b.tangent[variable_count_] > 0) &&
        std::abs(a.tangent[variable_count_] - b.tangent[variable_count_]) >
            1e-10 * a.scales[variable_count_];
    if (!has_eigenvalue_crossing && !has_turning_point) return;
    const double segment_length = a.ComputeScaledNorm(b.y - a.y);
    if (depth < kMaxRecursionDepth && !a.is_at_corner && !b.is_at_corner &&
        segment_length > (has_eigenvalue_crossing ? 1e-5 : 2e-3)) {
      // Split off-center, because the midpoint would often coincide with a special point at a round
      // number.
      if (const std::optional<PathPoint> middle_point =
              continuation_.FindIntermediatePoint(a, b, 0.47)) {
        SearchSegment(a, *middle_point, depth + 1);
        return SearchSegment(*middle_point, b, depth + 1);
      }
    }
    std::vector<std::pair<double, LocatedSpecialPoint>> events;
    if (has_eigenvalue_crossing) events = LocateCrossings(a, b);
    if (has_turning_point) events.push_back(LocateTurningPoint(a, b));
    std::ranges::stable_sort(events, {}, &std::pair<double, LocatedSpecialPoint>::first);
    for (auto& event : events) AddOrMergePoint(std::move(event.second), segment_length);
  }

  std::vector<LocatedSpecialPoint> ReleasePoints() && { return std::move(points_); }

 private:
  LocatedSpecialPoint MakeLocatedPoint(Kind kind, const PathPoint& a, const PathPoint& b,
                                       double fraction) const {
    PathPoint path_point = a;
    path_point.y = InterpolateHermite(a, b, fraction);
    path_point.tangent = InterpolateTangent(a, b, fraction);
    return {{kind, {ToPoint(path_point.y.head(variable_count_)), {path_point.y[variable_count_]}}},
            path_point};
  }

  // Returns the turning point and its fraction of the segment. At a corner it is a fold. Otherwise,
  // a turning point without an eigenvalue crossing is a pitchfork bifurcation seen from its side
  // branch.
  std::pair<double, LocatedSpecialPoint> LocateTurningPoint(const PathPoint& a,
                                                            const PathPoint& b) const {
    const auto compute_parameter_derivative = [&](double fraction) {
      return InterpolateTangent(a, b, fraction)[variable_count_];
    };
    const bool is_corner = a.is_at_corner || b.is_at_corner;
    const double fraction =
        is_corner ? static_cast<double>(!a.is_at_corner)
                  : FindBracketedRoot(compute_parameter_derivative, a.tangent[variable_count_],
                                      b.tangent[variable_count_] / a.ComputeScaledNorm(b.tangent));
    LocatedSpecialPoint located_point =
        MakeLocatedPoint(is_corner ? Kind::kFold : Kind::kBranchPoint, a, b, fraction);
    located_point.is_turning_point = true;
    located_point.point.unstable_count_after = CountUnstableEigenvalues(b);
    return {fraction, located_point};
  }

  // Returns each eigenvalue crossing and its fraction of the segment. When the eigenvalues are
  // sorted by real part, each real part is a continuous function along the branch.
  std::vector<std::pair<double, LocatedSpecialPoint>> LocateCrossings(const PathPoint& a,
                                                                      const PathPoint& b) const {
    std::vector<std::pair<double, LocatedSpecialPoint>> crossings;
    const int sign = CountUnstableEigenvalues(b) > CountUnstableEigenvalues(a) ? 1 : -1;
    for (int unstable_count = CountUnstableEigenvalues(a);
         sign * (CountUnstableEigenvalues(b) - unstable_count) > 0;) {
      const int k = sign > 0 ? unstable_count : unstable_count - 1;
      const auto compute_real_part = [&](double fraction) {
        return continuation_.EvaluateTestFunctions(InterpolateHermite(a, b, fraction))[k];
      };
      // Rounding error must not reorder simultaneous crossings.
      const double fraction =
          std::max(FindBracketedRoot(compute_real_part, a.test_values[k], b.test_values[k]),
                   crossings.empty() ? 0 : crossings.back().first);
      LocatedSpecialPoint located_point = MakeLocatedPoint(Kind::kBranchPoint, a, b, fraction);
      const Eigen::VectorXcd eigenvalues =
          ComputeEigenvalues(continuation_.EvaluateEquations(located_point.path_point.y)
                                 .jacobian.leftCols(variable_count_));
      const double spectral_radius = eigenvalues.cwiseAbs().maxCoeff();
      const bool is_complex_pair =
          std::abs(eigenvalues[k].imag()) > kMinRelativeImaginaryPart * spectral_radius;
      if (std::abs(eigenvalues[k].real()) > 1e-3 * std::abs(a.test_values[k] - b.test_values[k]) +
                                                100 * kMinRelativeRealPart * spectral_radius) {
        located_point.point.kind = Kind::kCorner;
      } else if (is_complex_pair) {
        located_point.point.kind = Kind::kHopf;
        located_point.point.angular_frequency = std::abs(eigenvalues[k].imag());
      }
      unstable_count += located_point.point.kind == Kind::kHopf ? 2 * sign : sign;
      located_point.point.unstable_count_after = unstable_count;
      located_point.has_eigenvalue_crossing = true;
      crossings.emplace_back(fraction, std::move(located_point));
    }
    return crossings;
  }

  // Merges coincident events into one special point. A real eigenvalue crossing at a turning point
  // is a fold.
  void AddOrMergePoint(LocatedSpecialPoint next_point, double segment_length) {
    if (points_.empty()) return points_.push_back(std::move(next_point));
    LocatedSpecialPoint& previous_point = points_.back();
    const bool is_hopf = next_point.point.kind == Kind::kHopf;
    const bool is_corner =
        next_point.point.kind == Kind::kCorner || previous_point.point.kind == Kind::kCorner;
    const double merge_distance_factor =
        is_corner
            ? 2
            : (previous_point.has_eigenvalue_crossing && next_point.has_eigenvalue_crossing ? 0.01
                                                                                            : 0.1);
    if (is_hopf != (previous_point.point.kind == Kind::kHopf) ||
        previous_point.path_point.ComputeScaledNorm(next_point.path_point.y -
                                                    previous_point.path_point.y) >
            merge_distance_factor * segment_length ||
        std::abs(next_point.point.angular_frequency / previous_point.point.angular_frequency - 1) >
            1e-6)
      return points_.push_back(std::move(next_point));
    const int unstable_count_after =
        next_point.has_eigenvalue_crossing || !previous_point.has_eigenvalue_crossing
            ? next_point.point.unstable_count_after
            : previous_point.point.unstable_count_after;
    const bool has_turning_point = previous_point.is_turning_point || next_point.is_turning_point;
    if (previous_point.has_eigenvalue_crossing && next_point.has_eigenvalue_crossing)
      ++previous_point.point.multiplicity;
    if (!previous_point.has_eigenvalue_crossing) previous_point = std::move(next_point);
    previous_point.is_turning_point = has_turning_point;
    previous_point.point.unstable_count_after = unstable_count_after;
    if (has_turning_point) previous_point.point.kind = Kind::kFold;
  }

  const ArclengthContinuation& continuation_;
  Index variable_count_;
  std::vector<LocatedSpecialPoint> points_;
};

}  // namespace

ArclengthContinuation MakeSteadyStateContinuation(const ParametrizedVectorField& system) {
  const Index n = std::ssize(system.variables);
  VectorXd lower = VectorXd::Constant(n + 1, -kInfinity);
  VectorXd upper = -lower;
  lower[n] = system.parameter_space[0].lower;
  upper[n] = system.parameter_space[0].upper;
  return {[&system, n](const VectorXd& y) {
            return LinearizeVectorField(*system.make_vector_field({&y[n], 1}), y.head(n), 1);
          },
          [n](const Eigen::MatrixXd& jacobian) -> VectorXd {
            const Eigen::VectorXcd eigenvalues = ComputeEigenvalues(jacobian.leftCols(n));
            return eigenvalues.real().array() -
                   kMinRelativeRealPart * eigenvalues.cwiseAbs().maxCoeff();
          },
          lower, upper};
}

std::vector<LocatedSpecialPoint> LocateSpecialPoints(const ArclengthContinuation& continuation,
                                                     const PathPoint& a, const PathPoint& b) {
  // An eigenvalue that only enters or leaves the range of rounding error is not a crossing.
  const Index k = std::min(CountUnstableEigenvalues(a), CountUnstableEigenvalues(b));
  if (std::abs(CountUnstableEigenvalues(a) - CountUnstableEigenvalues(b)) == 1 &&
      a.tangent[a.y.size() - 1] * b.tangent[a.y.size() - 1] > 0 &&
      std::abs(a.test_values[k] - b.test_values[k]) <
          1e-9 * a.test_values.lpNorm<Eigen::Infinity>())
    return {};
  SpecialPointLocator locator(continuation, a);
  locator.SearchSegment(a, b, 0);
  return std::move(locator).ReleasePoints();
}

}  // namespace visfit
