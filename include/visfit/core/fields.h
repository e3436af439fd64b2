// Tensors defined by a closed-form function of position (a window) or frequency (a filter gain).
//
// The function is a captureless lambda. It takes two coordinates as doubles and then the parameters
// as `auto`, and is differentiated with Ceres Jets. It is tabulated once for all images that share
// the same grid and parameter values.
#pragma once

#include <ceres/jet.h>

#include <cmath>
#include <functional>
#include <type_traits>
#include <typeindex>
#include <utility>
#include <vector>

#include "visfit/core/image.h"
#include "visfit/core/operations.h"

namespace visfit {

namespace fields_internal {

// Together with the parameter values, determines the samples of a field.
struct FieldKey {
  std::type_index function_type;
  Size image_size;
  double pixels_per_degree;

  bool operator==(const FieldKey&) const = default;
};

// Takes the parameter values, and fills image 0 with the field and image k + 1 with its derivative
// with respect to parameter k.
using FieldTabulator = std::function<void(const std::vector<double>&, std::vector<FloatImage>&)>;

// Records the tape operation of a field. Each thread caches its most recently used
// fields, and calls `tabulate_field` on a cache miss.
Tensor RecordCachedField(Tape& tape, const FieldKey& key, Size size, std::vector<Dual> parameters,
                         const FieldTabulator& tabulate_field);

// Writes the value of the function at (x, y) to `images[0]`, and its derivatives to the remaining
// images.
template <typename Function, size_t... kIndex>
void TabulateSample(std::vector<FloatImage>& images, int row, int column, double x, double y,
                    [[maybe_unused]] const std::vector<double>& parameter_values,
                    std::index_sequence<kIndex...>) {
  if constexpr (sizeof...(kIndex) == 0) {
    images[0](row, column) = static_cast<float>(Function()(x, y));
  } else {
    using Jet = ceres::Jet<double, sizeof...(kIndex)>;
    const Jet result = Function()(x, y, Jet(parameter_values[kIndex], kIndex)...);
    images[0](row, column) = static_cast<float>(result.a);
    ((images[kIndex + 1](row, column) = static_cast<float>(result.v[kIndex])), ...);
  }
}

}  // namespace fields_internal

// Tabulates function(x, y, parameters...), where x and y are in degrees to the right of and below
// the fixation point.
template <typename Function, typename... Parameters>
Tensor MakeSpatialField(Tape& tape, SamplingGrid grid, Function, const Parameters&... parameters) {
  static_assert(std::is_empty_v<Function>, "the function must be a captureless lambda");
  const auto tabulate_field = [grid](const std::vector<double>& parameter_values,
                                     std::vector<FloatImage>& images) {
    const auto to_degrees = [&](int index, int length) {
      const int center = length / 2;
      return (index - center) / grid.pixels_per_degree;
    };
    for (int row = 0; row < grid.size.row_count; ++row) {
      for (int column = 0; column < grid.size.column_count; ++column) {
        fields_internal::TabulateSample<Function>(
            images, row, column, to_degrees(column, grid.size.column_count),
            to_degrees(row, grid.size.row_count), parameter_values,
            std::index_sequence_for<Parameters...>());
      }
    }
  };
  return fields_internal::RecordCachedField(
      tape, {typeid(tabulate_field), grid.size, grid.pixels_per_degree}, grid.size, {parameters...},
      tabulate_field);
}

// Tabulates function(fx, fy, parameters...) as a gain for `ApplyFourierFilter()`. fx and fy are the
// absolute horizontal and vertical frequencies in cycles per degree.
template <typename Function, typename... Parameters>
Tensor MakeFrequencyField(Tape& tape, SamplingGrid grid, Function,
                          const Parameters&... parameters) {
  static_assert(std::is_empty_v<Function>, "the function must be a captureless lambda");
  const auto tabulate_field = [grid](const std::vector<double>& parameter_values,
                                     std::vector<FloatImage>& images) {
    const auto [row_count, column_count] = grid.size;
    for (int kx = 0; kx <= column_count / 2; ++kx) {
      for (int ky = 0; ky <= row_count / 2; ++ky) {
        fields_internal::TabulateSample<Function>(
            images, kx, ky, grid.pixels_per_degree * kx / column_count,
            grid.pixels_per_degree * ky / row_count, parameter_values,
            std::index_sequence_for<Parameters...>());
        for (FloatImage& image : images) image(kx, ky == 0 ? 0 : row_count - ky) = image(kx, ky);
      }
    }
  };
  return fields_internal::RecordCachedField(
      tape, {typeid(tabulate_field), grid.size, grid.pixels_per_degree},
      GetFourierGainSize(grid.size), {parameters...}, tabulate_field);
}

}  // namespace visfit
