#include "visfit/optimizers/minimizer.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace visfit {

SamplingDomain::SamplingDomain(const SearchSpace& search_space, const Point& start) {
  for (const SearchDimension& dimension : search_space) {
    const double x = start[ranges_.size()];
    WarpedRange range{dimension};
    double lower_extent = 2 * std::numbers::ln10;
    double upper_extent = lower_extent;
    if (dimension.IsEffectivelyUnbounded() && dimension.kind != SearchDimension::Kind::kLogarithm) {
      const double magnitude = std::max(std::abs(x), dimension.scale);
      range.asinh_scale = dimension.IsDiscrete() ? magnitude : magnitude / 100;
      lower_extent = (x > 0 ? 4 : 29) * magnitude;
      upper_extent = (x < 0 ? 4 : 29) * magnitude;
    }
    // The padding makes the first and last integers as probable as the others.
    const double padding = dimension.IsDiscrete() ? 0.5 : 0;
    const bool is_bounded = dimension.IsBounded();
    range.lower = range.WarpCoordinate(
        (is_bounded ? dimension.lower : std::max(dimension.lower, x - lower_extent)) - padding);
    range.upper = range.WarpCoordinate(
        (is_bounded ? dimension.upper : std::min(dimension.upper, x + upper_extent)) + padding);
    range.start = range.WarpCoordinate(x);
    ranges_.push_back(range);
  }
}

Point SamplingDomain::FromUnitCube(std::span<const double> unit_point, double shrinkage) const {
  Point x(unit_point.size());
  std::ranges::transform(
      ranges_, unit_point, x.begin(), [&](const WarpedRange& range, double unit_coordinate) {
        double warped_coordinate = range.lower + unit_coordinate * (range.upper - range.lower);
        if (range.dimension.IsEffectivelyUnbounded())
          warped_coordinate += shrinkage * (range.start - warped_coordinate);
        return range.dimension.ProjectToBounds(
            range.asinh_scale == 0 ? warped_coordinate
                                   : range.asinh_scale * std::sinh(warped_coordinate));
      });
  return x;
}

Point SamplingDomain::SampleWideRange(std::span<const double> unit_point) const {
  Point x = FromUnitCube(unit_point);
  for (size_t i = 0; i < x.size(); ++i) {
    const SearchDimension& dimension = ranges_[i].dimension;
    // The low-order digits of the unit coordinate are nearly independent of the high-order ones.
    const double log10_scale_factor = 48 * std::fmod(64 * unit_point[i], 1.0) - 12;
    if (!dimension.IsEffectivelyUnbounded() || dimension.IsDiscrete() || log10_scale_factor > 12)
      continue;
    x[i] = dimension.ProjectToBounds(dimension.ToUnconstrained(dimension.ToConstrained(x[i]) *
                                                               std::pow(10, log10_scale_factor)));
  }
  return x;
}

Point SamplingDomain::ToUnitCube(const Point& x) const {
  Point unit_point(x.size());
  std::ranges::transform(
      ranges_, x, unit_point.begin(), [](const WarpedRange& range, double value) {
        if (range.lower == range.upper) return 0.5;
        return std::clamp((range.WarpCoordinate(value) - range.lower) / (range.upper - range.lower),
                          0.0, 1.0);
      });
  return unit_point;
}

}  // namespace visfit
