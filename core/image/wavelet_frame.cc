#include "core/image/wavelet_frame.h"

#include <algorithm>
#include <cmath>

namespace visfit {

std::vector<GaborBand> WaveletFrame::MakeBands(int octave_count, double max_frequency) const {
  std::vector<GaborBand> bands;
  for (int scale_index = 0; scale_index < octave_count * scales_per_octave; ++scale_index) {
    for (int orientation_index = 0; orientation_index < orientation_count; ++orientation_index)
      bands.push_back(
          {max_frequency * std::exp2(-static_cast<double>(scale_index) / scales_per_octave),
           std::numbers::pi * orientation_index / orientation_count, /*envelope_sigma=*/2.5,
           /*elongation=*/2});
  }
  return bands;
}

// The sum of squared gains is periodic in log frequency and in orientation, so one period is
// sampled.
double WaveletFrame::ComputeFrameBoundRatio() const {
  constexpr int kGridPointCount = 24;
  const std::vector<GaborBand> bands = MakeBands(/*octave_count=*/12, /*max_frequency=*/256);
  std::vector<double> squared_gain_sums;
  for (int i = 0; i < kGridPointCount; ++i) {
    for (int k = 0; k <= kGridPointCount / 2; ++k) {
      const std::complex<double> frequency =
          std::polar(std::exp2(static_cast<double>(i) / kGridPointCount / scales_per_octave),
                     std::numbers::pi * k / kGridPointCount / orientation_count);
      double& sum = squared_gain_sums.emplace_back();
      for (const GaborBand& band : bands)
        sum += std::pow(band.EvaluateGain(frequency.real(), frequency.imag()), 2) +
               std::pow(band.EvaluateGain(-frequency.real(), -frequency.imag()), 2);
    }
  }
  const auto [lower_bound, upper_bound] = std::ranges::minmax(squared_gain_sums);
  return upper_bound / lower_bound;
}

int WaveletFrame::GetOctaveCount(Size size) {
  return std::max(
      1, static_cast<int>(std::ceil(std::log2(std::max(size.row_count, size.column_count) / 4.0))));
}

}  // namespace visfit
