#include "optimizers/feasibility/feasibility_sampler.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace visfit {
namespace {

Point InterpolatePoints(const Point& a, const Point& b, double fraction) {
  Point interpolated_point(a.size());
  std::ranges::transform(a, b, interpolated_point.begin(),
                         [&](double a_coordinate, double b_coordinate) {
                           return std::lerp(a_coordinate, b_coordinate, fraction);
                         });
  return interpolated_point;
}

}  // namespace

FeasibilitySample FeasibilitySampler::EvaluatePoint(Point unit_point) const {
  const bool is_inside = std::ranges::all_of(unit_point, [](double x) { return x >= 0 && x <= 1; });
  FeasibilitySample sample = is_inside ? margin_function_(unit_point) : FeasibilitySample();
  sample.unit_point = std::move(unit_point);
  return sample;
}

std::vector<FeasibilitySample> FeasibilitySampler::EvaluatePoints(
    const std::vector<Point>& unit_points) const {
  return ParallelMapInBlocks(executor_, "feasibility.points", unit_points.size(),
                             [&](size_t index) { return EvaluatePoint(unit_points[index]); });
}

std::vector<std::vector<FeasibilitySample>> FeasibilitySampler::CollectSamples(
    int task_count, const std::function<std::vector<FeasibilitySample>(int)>& task) const {
  return ParallelMapInBlocks(executor_, "feasibility.samples", task_count,
                             [&](size_t index) { return task(static_cast<int>(index)); });
}

FeasibilitySample FeasibilitySampler::SliceSample(
    const FeasibilitySample& origin, const Point& direction, RandomStream& random,
    const std::function<bool(const Point&)>& is_allowed) const {
  constexpr int kMaxAttemptCount = 40;
  double low = -random.SampleUniform();
  double high = low + 1;
  for (int iteration = 0; iteration < kMaxAttemptCount; ++iteration) {
    const double fraction = std::lerp(low, high, random.SampleUniform());
    Point unit_point = origin.unit_point;
    for (int i = 0; i < dimension_count_; ++i) unit_point[i] += fraction * direction[i];
    if (!is_allowed || is_allowed(unit_point)) {
      if (FeasibilitySample sample = EvaluatePoint(std::move(unit_point)); sample.IsFeasible())
        return sample;
    }
    (fraction < 0 ? low : high) = fraction;
  }
  return origin;
}

FeasibilitySample FeasibilitySampler::BisectBoundary(FeasibilitySample feasible_sample,
                                                     FeasibilitySample infeasible_sample,
                                                     int bisection_count) const {
  for (int iteration = 0; iteration < bisection_count; ++iteration) {
    FeasibilitySample middle_sample = EvaluatePoint(
        InterpolatePoints(feasible_sample.unit_point, infeasible_sample.unit_point, 0.5));
    (middle_sample.IsFeasible() ? feasible_sample : infeasible_sample) = std::move(middle_sample);
  }
  feasible_sample.criterion_index = infeasible_sample.criterion_index;
  return feasible_sample;
}

// An infeasible gap narrower than the initial sample spacing appears as a local minimum of the
// margin, so each local minimum is refined.
bool FeasibilitySampler::IsSegmentFeasible(const FeasibilitySample& a,
                                           const FeasibilitySample& b) const {
  constexpr int kIntervalCount = 6;
  constexpr int kRefinementCount = 6;
  const auto evaluate_margin = [&](double fraction) {
    return EvaluatePoint(InterpolatePoints(a.unit_point, b.unit_point, fraction)).margin;
  };
  std::array<double, kIntervalCount + 1> margins = {a.margin, 0, 0, 0, 0, 0, b.margin};
  for (const int k : {3, 2, 4, 1, 5}) {
    margins[k] = evaluate_margin(static_cast<double>(k) / kIntervalCount);
    if (!(margins[k] >= 0)) return false;
  }
  for (int k = 1; k < kIntervalCount; ++k) {
    if (margins[k] >= margins[k - 1] || margins[k] > margins[k + 1]) continue;
    std::pair min_margin_and_fraction = {margins[k], static_cast<double>(k) / kIntervalCount};
    for (int refinement = 1; refinement <= kRefinementCount; ++refinement) {
      const double center = min_margin_and_fraction.second;
      const double offset = std::ldexp(1.0 / kIntervalCount, -refinement);
      for (const double fraction : {center - offset, center + offset}) {
        const double margin = evaluate_margin(fraction);
        if (!(margin >= 0)) return false;
        min_margin_and_fraction = std::min(min_margin_and_fraction, {margin, fraction});
      }
    }
  }
  return true;
}

Point SampleDifferenceVector(std::span<const FeasibilitySample> samples, double factor,
                             RandomStream& random) {
  const int sample_count = static_cast<int>(samples.size());
  const int first_index = random.SampleIndex(sample_count);
  const Point& second_point =
      samples[(first_index + 1 + random.SampleIndex(std::max(sample_count - 1, 1))) % sample_count]
          .unit_point;
  Point difference(second_point.size());
  std::ranges::transform(samples[first_index].unit_point, second_point, difference.begin(),
                         [&](double a, double b) { return factor * (a - b); });
  return difference;
}

std::vector<Point> GetUnitPoints(std::span<const FeasibilitySample> samples) {
  std::vector<Point> unit_points(samples.size());
  std::ranges::transform(samples, unit_points.begin(), &FeasibilitySample::unit_point);
  return unit_points;
}

}  // namespace visfit
