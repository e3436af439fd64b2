#include "models/spatial_1d/cross_section.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace visfit {
namespace {

// Returns the sample `x` pixels right of and `y` pixels below the fixation point, or 0 (the
// background) outside the image.
double GetSample(const FloatImage& pattern, int x, int y) {
  const int row = y + pattern.size().row_count / 2;
  const int column = x + pattern.size().column_count / 2;
  return row >= 0 && row < pattern.size().row_count && column >= 0 &&
                 column < pattern.size().column_count
             ? pattern(row, column)
             : 0;
}

// Uses the Catmull-Rom cubic kernel.
double InterpolateBicubic(const FloatImage& pattern, double x, double y) {
  const auto compute_weight = [](double distance) {
    const double d = std::abs(distance);
    return d < 1 ? 1 + d * d * (1.5 * d - 2.5) : 2 + d * (d * (2.5 - 0.5 * d) - 4);
  };
  const auto left = static_cast<int>(std::floor(x));
  const auto top = static_cast<int>(std::floor(y));
  double sum = 0;
  for (int row = top - 1; row <= top + 2; ++row) {
    for (int column = left - 1; column <= left + 2; ++column)
      sum += compute_weight(y - row) * compute_weight(x - column) * GetSample(pattern, column, row);
  }
  return sum;
}

// Returns the principal axis of the gradients sampled on four lines through the center, in radians
// rounded to a whole degree.
double EstimateGradientAngle(const FloatImage& pattern) {
  const int radius = std::min(pattern.size().row_count, pattern.size().column_count) / 2 - 2;
  double cosine_sum = 0;
  double sine_sum = 0;
  for (int k = -radius; k <= radius; ++k) {
    for (const auto& [x, y] : {std::pair(k, 0), {0, k}, {k, k}, {k, -k}}) {
      const double dx = GetSample(pattern, x + 1, y) - GetSample(pattern, x - 1, y);
      const double dy = GetSample(pattern, x, y + 1) - GetSample(pattern, x, y - 1);
      cosine_sum += dx * dx - dy * dy;
      sine_sum += 2 * dx * dy;
    }
  }
  constexpr double kRadiansPerDegree = std::numbers::pi / 180;
  return kRadiansPerDegree * std::round(std::atan2(sine_sum, cosine_sum) / 2 / kRadiansPerDegree);
}

}  // namespace

std::vector<double> ExtractCrossSection(const Stimulus& stimulus) {
  const FloatImage& pattern = stimulus.pattern;
  const double angle = EstimateGradientAngle(pattern);
  const double step = stimulus.pixels_per_degree / kSamplesPerDegree;
  const double length = std::min(pattern.size().column_count / std::abs(std::cos(angle)),
                                 pattern.size().row_count / std::abs(std::sin(angle)));
  std::vector<double> section(std::max(1L, std::lround(length / step)));
  for (int k = -static_cast<int>(section.size() / 2); double& sample : section) {
    sample = InterpolateBicubic(pattern, k * step * std::cos(angle), k * step * std::sin(angle));
    ++k;
  }
  return section;
}

}  // namespace visfit
