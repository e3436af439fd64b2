#include "objectives/quality/difference_map.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "datasets/image_io/encoders.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// Upsamples `source` bilinearly to the size of `sum`, with their first samples aligned, and adds it
// to `sum`. Negative interpolated values are clamped to 0.
void AddUpsampled(const FloatImage& source, FloatImage& sum) {
  struct InterpolationTap {
    int lower_index;
    int upper_index;
    float fraction;
  };
  const auto compute_taps = [](int output_length, int source_length) {
    std::vector<InterpolationTap> taps(output_length);
    for (int i = 0; i < output_length; ++i) {
      const double position = static_cast<double>(i) * source_length / output_length;
      const int lower_index = static_cast<int>(position);
      taps[i] = {lower_index, std::min(lower_index + 1, source_length - 1),
                 static_cast<float>(position - lower_index)};
    }
    return taps;
  };
  const std::vector<InterpolationTap> column_taps =
      compute_taps(sum.size().column_count, source.size().column_count);
  for (int row = 0;
       const InterpolationTap& y : compute_taps(sum.size().row_count, source.size().row_count)) {
    for (int column = 0; const InterpolationTap& x : column_taps) {
      const auto interpolate_row = [&](int source_row) {
        return source(source_row, x.lower_index) +
               x.fraction * (source(source_row, x.upper_index) - source(source_row, x.lower_index));
      };
      sum(row, column++) += std::max(
          interpolate_row(y.lower_index) +
              y.fraction * (interpolate_row(y.upper_index) - interpolate_row(y.lower_index)),
          0.0F);
    }
    ++row;
  }
}

}  // namespace

FloatImage ComputeLocalDistanceMap(const ImageDistance& model, const CalibratedImage& reference,
                                   const CalibratedImage& distorted, const ParameterValues& p) {
  Tape tape;
  const TensorList reference_response = model.ComputeResponse(tape, reference, p);
  const TensorList distorted_response = model.ComputeResponse(tape, distorted, p);
  tape.Materialize(reference_response);
  tape.Materialize(distorted_response);
  std::map<std::pair<int, int>, TensorList> maps_by_size;
  for (const Tensor& difference_map :
       model.ComputeDifferenceMaps(reference_response, distorted_response, p))
    maps_by_size[{difference_map.size().row_count, difference_map.size().column_count}].push_back(
        difference_map);
  FloatImage distance_map(reference.encoded_image->size);
  for (const auto& [size, difference_maps] : maps_by_size)
    AddUpsampled(tape.CopyToHost(ComputeWeightedSum(difference_maps,
                                                    std::vector<Dual>(difference_maps.size(), 1))),
                 distance_map);

  const double mean =
      std::accumulate(distance_map.GetSamples().begin(), distance_map.GetSamples().end(), 0.0) /
      static_cast<double>(distance_map.size().GetArea());
  const double distance =
      model.ComputeDistance(reference_response, distorted_response, p).GetValue();
  for (float& sample : distance_map.GetSamples())
    sample = static_cast<float>(distance * (mean > 0 ? std::sqrt(sample / mean) : 1));
  return distance_map;
}

std::string RenderHeatmapOverlay(const CalibratedImage& image, const FloatImage& heatmap) {
  constexpr double kGray = 110;
  constexpr std::array<double, 3> kRed = {235, 70, 10};
  constexpr std::array<double, 3> kYellow = {255, 245, 110};
  Tape tape;
  const FloatImage luma = tape.CopyToHost(ComputeLuma(tape, image));
  std::vector<uint8_t> codes;
  codes.reserve(3 * heatmap.size().GetArea());
  for (size_t i = 0; const float sample : heatmap.GetSamples()) {
    const double intensity = std::fmin(sample, 1);
    const double gray = std::fmin(std::fmax(luma.GetSamples()[i++], 0), 255) / 255;
    for (size_t c = 0; c < 3; ++c) {
      const double color = intensity < 0.5
                               ? std::lerp(kGray, kRed.at(c), 4 * intensity * intensity)
                               : std::lerp(kRed.at(c), kYellow.at(c), 2 * intensity - 1);
      codes.push_back(static_cast<uint8_t>(color * std::lerp(0.45, 1, gray)));
    }
  }
  return EncodePng(heatmap.size(), 3, codes);
}

}  // namespace visfit
