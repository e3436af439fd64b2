#include "optimizers/continuation/arclength_continuation.h"

#include <algorithm>
#include <cmath>

namespace visfit {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// These lengths are in scaled units.
constexpr double kMaxStepLength = 0.025;
constexpr double kInitialStepLength = 1e-3;
constexpr double kMinStepLength = 1e-9;
constexpr double kCorrectorTolerance = 1e-10;

constexpr double kMaxTurnRadians = 0.15;  // The maximum rotation of the tangent in one step.
constexpr size_t kMaxPointCount = 5000;
// A path is divergent once its largest magnitude exceeds the initial one by this factor.
constexpr double kMaxGrowthFactor = 1e9;

bool IsOnSegment(const PathPoint& a, const PathPoint& b, const VectorXd& y) {
  const double length = a.ComputeScaledNorm(b.y - a.y);
  const double fraction = a.ComputeScaledDot(y - a.y, b.y - a.y) / (length * length);
  return fraction >= -1e-3 && fraction <= 1 + 1e-3 &&
         a.ComputeScaledNorm(InterpolateHermite(a, b, fraction) - y) < 0.01 * length + 1e-8;
}

}  // namespace

VectorXd Symmetrize(const SymmetryGroups& symmetry_groups, VectorXd y) {
  for (const std::vector<Index>& group : symmetry_groups) y(group).setConstant(y(group).mean());
  return y;
}

VectorXd InterpolateHermite(const PathPoint& a, const PathPoint& b, double fraction) {
  const VectorXd chord = b.y - a.y;
  const double length = a.ComputeScaledNorm(chord);
  const VectorXd start_deviation = length * a.tangent - chord;
  const VectorXd end_deviation = length / a.ComputeScaledNorm(b.tangent) * b.tangent - chord;
  return a.y + fraction * chord +
         fraction * (1 - fraction) * ((1 - fraction) * start_deviation - fraction * end_deviation);
}

VectorXd InterpolateTangent(const PathPoint& a, const PathPoint& b, double fraction) {
  const VectorXd chord = b.y - a.y;
  return 6 * fraction * (1 - fraction) / a.ComputeScaledNorm(chord) * chord +
         (1 - fraction) * (1 - 3 * fraction) * a.tangent +
         fraction * (3 * fraction - 2) / a.ComputeScaledNorm(b.tangent) * b.tangent;
}

bool ContinuationPath::ContainsPoint(const VectorXd& y) const {
  return std::ranges::adjacent_find(points, [&](const PathPoint& a, const PathPoint& b) {
           return IsOnSegment(a, b, y);
         }) != points.end();
}

void ContinuationPath::ReverseDirection() {
  std::ranges::reverse(points);
  std::swap(start_termination, end_termination);
  for (PathPoint& point : points) point.tangent *= -1;
}

// A bounded unknown is scaled by its range. Unbounded unknowns contribute through their RMS, and
// are scaled so that each may change by a tenth of its magnitude per step.
VectorXd ArclengthContinuation::ComputeScales(const VectorXd& y,
                                              const VectorXd& max_magnitudes) const {
  const Eigen::ArrayXd ranges = upper_ - lower_;
  const double factor = 4 * std::sqrt(static_cast<double>(ranges.isInf().count()));
  return ranges.isInf().select(factor * y.array().abs().max(max_magnitudes.array() / 10), ranges);
}

std::optional<PathPoint> ArclengthContinuation::RunCorrector(
    VectorXd y, const VectorXd& direction, const PathPoint& reference_point) const {
  constexpr int kMaxStepCount = 9;
  const Index m = y.size() - 1;
  double previous_step_length = kInfinity;
  y = Symmetrize(reference_point.symmetry_groups, std::move(y));
  for (int iteration = 0; iteration < kMaxStepCount; ++iteration) {
    const Linearization linearization = equations_(y);
    if (!linearization.IsFinite()) return {};
    MatrixXd bordered_matrix(m + 1, m + 1);
    bordered_matrix << linearization.jacobian * reference_point.scales.asDiagonal(),
        direction.cwiseQuotient(reference_point.scales).transpose();
    MatrixXd right_hand_side = MatrixXd::Zero(m + 1, 2);
    right_hand_side.col(0).head(m) = -linearization.values;
    right_hand_side(m, 1) = 1;
    MatrixXd solution = SolveLinearSystem(std::move(bordered_matrix), std::move(right_hand_side));
    for (auto column : solution.colwise())
      column = Symmetrize(reference_point.symmetry_groups, column);
    if (!solution.allFinite()) return {};
    const double step_length = solution.col(0).norm();
    // Near a branch point, a further step would only amplify rounding error.
    const bool is_at_rounding_level =
        (linearization.values.array().abs() <=
         4e-15 * (linearization.jacobian.cwiseAbs() * y.cwiseAbs()).array())
            .all();
    if (is_at_rounding_level || step_length < 1e-3 * kCorrectorTolerance ||
        previous_step_length < kCorrectorTolerance) {
      PathPoint point{
          .y = y,
          .max_magnitudes = Symmetrize(reference_point.symmetry_groups,
                                       reference_point.max_magnitudes.cwiseMax(y.cwiseAbs())),
          .symmetry_groups = reference_point.symmetry_groups};
      point.scales = ComputeScales(y, point.max_magnitudes);
      point.tangent = solution.col(1).cwiseProduct(reference_point.scales);
      point.tangent /= point.ComputeScaledNorm(point.tangent);
      point.test_values = test_functions_(linearization.jacobian);
      return point.test_values.allFinite() ? std::optional(std::move(point)) : std::nullopt;
    }
    if (step_length > previous_step_length) return {};
    y += solution.col(0).cwiseProduct(reference_point.scales);
    previous_step_length = step_length;
  }
  return {};
}

std::optional<PathPoint> ArclengthContinuation::TakePredictorCorrectorStep(
    const PathPoint& origin, const VectorXd& direction, double length) const {
  std::optional<PathPoint> point = RunCorrector(
      origin.y + length / origin.ComputeScaledNorm(direction) * direction, direction, origin);
  if (!point || !IsWithinBounds(point->y) ||
      origin.ComputeScaledNorm(point->y - origin.y) > 30 * length)
    return {};
  return point;
}

std::optional<PathPoint> ArclengthContinuation::FindIntermediatePoint(const PathPoint& a,
                                                                      const PathPoint& b,
                                                                      double fraction) const {
  return RunCorrector(InterpolateHermite(a, b, fraction), InterpolateTangent(a, b, fraction), a);
}

std::optional<PathPoint> ArclengthContinuation::FindRegularPoint(const VectorXd& y) const {
  const Eigen::ArrayXd ranges = upper_ - lower_;
  PathPoint origin{.y = y,
                   .max_magnitudes = y.cwiseAbs().cwiseMax(
                       ComputeStateMagnitude(ranges.isInf().select(y, 0)) / 10)};
  origin.scales = ComputeScales(y, origin.max_magnitudes);
  // Try the last unknown's axis first, then the tangent, then a generic direction.
  const VectorXd last_axis = VectorXd::Unit(y.size(), y.size() - 1);
  const VectorXd generic_direction =
      origin.scales.cwiseProduct(VectorXd::LinSpaced(y.size(), 2, 1).array().sqrt().matrix());
  const VectorXd tangent = RunCorrector(y, generic_direction, origin)
                               .value_or(PathPoint{.tangent = generic_direction})
                               .tangent;
  for (const double length : {1e-4, 1e-6}) {
    for (const VectorXd& direction : {last_axis, tangent, generic_direction}) {
      for (const double sign : {1, -1}) {
        if (std::optional<PathPoint> point =
                TakePredictorCorrectorStep(origin, sign * direction, length))
          return point;
      }
    }
  }
  return {};
}

// Traces a path in one direction with adaptive step length.
class ArclengthContinuation::Stepper {
 public:
  Stepper(const ArclengthContinuation& continuation, const PathPoint& start)
      : continuation_(continuation),
        points_{start},
        test_derivatives_(VectorXd::Zero(start.test_values.size())) {}

  ContinuationPath TracePath() && {
    std::optional<PathTermination> termination;
    while (!(termination = CheckTermination())) {
      if (step_length_ >= kMinStepLength) {
        AttemptStep();
      } else if (!CrossCorner()) {
        termination = PathTermination::kStalled;
        break;
      }
    }
    if (termination == PathTermination::kClosed) points_.back() = points_[0];
    return {.points = std::move(points_),
            .end_termination = termination.value_or(PathTermination::kStalled)};
  }

 private:
  const PathPoint& GetLastPoint() const { return points_.back(); }
  VectorXd GetBoundsAhead() const {
    return (GetLastPoint().tangent.array() > 0).select(continuation_.upper_, continuation_.lower_);
  }

  std::optional<PathTermination> CheckTermination() const {
    // Terminate within a tolerance of a bound, because the path may approach it asymptotically.
    if ((GetBoundsAhead() - GetLastPoint().y)
            .cwiseQuotient(GetLastPoint().scales)
            .cwiseAbs()
            .minCoeff() < 1e-7)
      return PathTermination::kBoundReached;
    if (points_.size() > 3 &&
        GetLastPoint().ComputeScaledDot(GetLastPoint().tangent, points_[0].tangent) > 0 &&
        IsOnSegment(points_[points_.size() - 2], GetLastPoint(), points_[0].y))
      return PathTermination::kClosed;
    if (GetLastPoint().max_magnitudes.maxCoeff() >
        kMaxGrowthFactor * points_[0].max_magnitudes.maxCoeff())
      return PathTermination::kDivergent;
    return points_.size() < kMaxPointCount ? std::nullopt
                                           : std::optional(PathTermination::kPointLimitReached);
  }

  // Returns the error of a step relative to its tolerance. A value above 1 means that the step was
  // too long.
  double ComputeStepErrorRatio(const PathPoint& next_point, const VectorXd& predicted_y,
                               double length) const {
    const PathPoint& origin = GetLastPoint();
    const double turn_radians = origin.ComputeScaledNorm(
        next_point.tangent / origin.ComputeScaledNorm(next_point.tangent) - origin.tangent);
    const double error_ratio = std::max(turn_radians / kMaxTurnRadians,
                                        origin.ComputeScaledNorm(next_point.y - predicted_y) /
                                            (length * kMaxTurnRadians + kMinStepLength));
    // Where a path reverses at a branch point, an eigenvalue touches zero. Short steps there would
    // end where the tangent is ill-conditioned.
    const Index m = origin.y.size() - 1;
    const bool is_turning = std::abs(origin.tangent[m] / origin.scales[m]) < 0.05;
    if (origin.test_values.size() == 0) return error_ratio;
    const Eigen::ArrayXd tolerance =
        (origin.test_values.array().abs() + next_point.test_values.array().abs()) / 2 +
        1e-9 * origin.test_values.lpNorm<Eigen::Infinity>() + 1e-300;
    const double extrapolation_error =
        ((next_point.test_values - origin.test_values - length * test_derivatives_).array().abs() /
         tolerance)
            .maxCoeff();
    return std::max(error_ratio, length < (is_turning ? 5e-4 : 1e-6)
                                     ? std::min(extrapolation_error, 0.6)
                                     : extrapolation_error);
  }

  void AttemptStep() {
    const PathPoint& origin = GetLastPoint();
    const VectorXd bounds = GetBoundsAhead();
    Index nearest_bound_index = 0;
    const double bound_distance =
        ((bounds - origin.y).array() / origin.tangent.array()).abs().minCoeff(&nearest_bound_index);
    const double length = std::min(step_length_, bound_distance);
    const bool reaches_bound = bound_distance <= step_length_;
    VectorXd predicted_y = origin.y + length * origin.tangent;
    const VectorXd direction = reaches_bound
                                   ? VectorXd::Unit(predicted_y.size(), nearest_bound_index) *
                                         origin.tangent[nearest_bound_index]
                                   : origin.tangent;
    if (reaches_bound) predicted_y[nearest_bound_index] = bounds[nearest_bound_index];
    std::optional<PathPoint> next_point =
        continuation_.RunCorrector(predicted_y, direction, origin);
    if (next_point && reaches_bound)
      next_point->y[nearest_bound_index] = bounds[nearest_bound_index];
    const double error_ratio = next_point && continuation_.IsWithinBounds(next_point->y)
                                   ? ComputeStepErrorRatio(*next_point, predicted_y, length)
                                   : kInfinity;
    step_length_ = std::min(length * std::clamp(0.7 / error_ratio, 0.4, 2.0), kMaxStepLength);
    if (!next_point || error_ratio > 1) return;
    test_derivatives_ = (next_point->test_values - origin.test_values) / length;
    points_.push_back(*std::move(next_point));
  }

  // Steps across a tangent discontinuity, such as a rectifier causes, and returns true on success.
  // The Jacobian past the corner determines the new tangent up to sign, and only one sign stays on
  // the far side.
  bool CrossCorner() {
    constexpr double kCornerOffset = 3e-8;
    if (points_.size() > 1 && points_[points_.size() - 2].is_at_corner) return false;
    const PathPoint& origin = GetLastPoint();
    const Linearization linearization =
        continuation_.EvaluateEquations(origin.y + kCornerOffset * origin.tangent);
    if (!linearization.IsFinite()) return false;
    const VectorXd direction =
        ComputeNullSpace(linearization.jacobian * origin.scales.asDiagonal(), 1)
            .cwiseProduct(origin.scales);
    if (std::abs(origin.ComputeScaledDot(direction, origin.tangent)) > 1 - 1e-6) return false;
    // A sharper corner requires a longer step.
    for (const double length : {1e-7, -1e-7, 1e-5, -1e-5, 1e-3, -1e-3}) {
      const double sign = std::copysign(1, length);
      std::optional<PathPoint> next_point =
          continuation_.TakePredictorCorrectorStep(origin, sign * direction, sign * length);
      if (!next_point || sign * origin.ComputeScaledDot(next_point->tangent, direction) < 1 - 1e-4)
        continue;
      points_.back().is_at_corner = true;
      points_.push_back(*std::move(next_point));
      test_derivatives_.setZero();
      step_length_ = 1e-5;
      return true;
    }
    return false;
  }

  const ArclengthContinuation& continuation_;
  std::vector<PathPoint> points_;
  VectorXd test_derivatives_;  // d(test values) / d(arclength) over the last step.
  double step_length_ = kInitialStepLength;
};

ContinuationPath ArclengthContinuation::TracePath(const PathPoint& start) const {
  return Stepper(*this, start).TracePath();
}

ContinuationPath ArclengthContinuation::TraceBothDirections(const PathPoint& start) const {
  ContinuationPath forward_path = TracePath(start);
  forward_path.start_termination = forward_path.end_termination;
  if (forward_path.end_termination == PathTermination::kClosed) return forward_path;
  PathPoint reversed_start = start;
  reversed_start.tangent *= -1;
  ContinuationPath full_path = TracePath(reversed_start);
  full_path.ReverseDirection();
  std::move(forward_path.points.begin() + 1, forward_path.points.end(),
            std::back_inserter(full_path.points));
  full_path.end_termination = forward_path.end_termination;
  return full_path;
}

}  // namespace visfit
