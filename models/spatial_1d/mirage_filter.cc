#include "models/spatial_1d/mirage_filter.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace visfit {

// Each tap is the integral of the filter over one sample, so even the finest filter has zero
// response to a uniform field. The unnormalized gain is σ·√(2π)·(ωσ)²·exp(-(ωσ)²/2),
// which peaks at ωσ = √2.
std::vector<float> ComputeMirageResponse(std::span<const double> section, double sigma,
                                         int length) {
  const double peak_gain = 2 * sigma * std::sqrt(2 * std::numbers::pi) / std::numbers::e;
  const auto evaluate_antiderivative = [&](double x) {
    return x * std::exp(-x * x / (2 * sigma * sigma)) / peak_gain;
  };
  const int sample_count = static_cast<int>(section.size());
  const auto radius =
      static_cast<int>(std::min<double>(std::ceil(6 * sigma), sample_count + length));
  std::vector<float> response(length);
  const int first_index = sample_count / 2 - length / 2;
  for (int k = -radius; k <= radius; ++k) {
    const double tap = evaluate_antiderivative(k + 0.5) - evaluate_antiderivative(k - 0.5);
    for (int x = std::max(0, -first_index - k);
         x < std::min(length, sample_count - first_index - k); ++x)
      response[x] += static_cast<float>(tap * section[first_index + x + k]);
  }
  return response;
}

}  // namespace visfit
