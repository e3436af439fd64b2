#include "visfit/core/operations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numbers>
#include <numeric>
#include <stdexcept>

#include "core/tensor/kernels/linear.h"
#include "core/tensor/kernels/row_pointers.h"
#include "core/tensor/mirror_padding.h"
#include "core/tensor/stage_factories.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

// A banded matrix that resamples one axis: each output is a weighted sum of consecutive inputs.
class BandedMatrix {
 public:
  struct MatrixRow {
    int first_input_index = 0;
    std::vector<float> weights;
  };

  BandedMatrix(int output_count, int input_count)
      : input_count_(input_count), matrix_rows_(std::max(output_count, 0)) {
    if (matrix_rows_.empty())
      throw std::logic_error(
          StrFormat("a resampled axis must have at least 1 sample, got {}", output_count));
  }

  int GetOutputCount() const { return static_cast<int>(matrix_rows_.size()); }
  const MatrixRow& operator[](int output_index) const { return matrix_rows_[output_index]; }

  void AddWeight(int output_index, int input_index, double weight) {
    auto& [first_input_index, weights] = matrix_rows_[output_index];
    if (weights.empty()) first_input_index = input_index;
    weights.insert(weights.begin(), std::max(first_input_index - input_index, 0), 0);
    first_input_index = std::min(first_input_index, input_index);
    if (input_index - first_input_index >= std::ssize(weights))
      weights.resize(input_index - first_input_index + 1);
    weights[input_index - first_input_index] += static_cast<float>(weight);
  }

  BandedMatrix ComputeTranspose() const {
    BandedMatrix transposed_matrix(input_count_, GetOutputCount());
    for (int output_index = 0; output_index < GetOutputCount(); ++output_index) {
      int input_index = matrix_rows_[output_index].first_input_index;
      for (const float weight : matrix_rows_[output_index].weights)
        transposed_matrix.AddWeight(input_index++, output_index, weight);
    }
    return transposed_matrix;
  }

  // Returns the maximum distance between the inputs of an output and the input at the same relative
  // position.
  int ComputeHaloRowCount() const {
    int halo_row_count = 0;
    for (int output_index = 0; output_index < GetOutputCount(); ++output_index) {
      const auto& [first_input_index, weights] = matrix_rows_[output_index];
      if (weights.empty()) continue;
      const int aligned_input_index =
          static_cast<int>(int64_t{output_index} * input_count_ / GetOutputCount());
      halo_row_count =
          std::max({halo_row_count, aligned_input_index - first_input_index,
                    first_input_index + static_cast<int>(weights.size()) - aligned_input_index});
    }
    return halo_row_count;
  }

 private:
  int input_count_;
  std::vector<MatrixRow> matrix_rows_;
};

using SharedMatrix = std::shared_ptr<const BandedMatrix>;

// Consecutive outputs that have identical weights, and whose first inputs are `step` apart.
struct UniformSegment {
  int first_output_index;
  int output_count;
  int step;
};

std::vector<UniformSegment> FindUniformSegments(const BandedMatrix& matrix) {
  std::vector<UniformSegment> segments = {{0, 1, 1}};
  for (int output_index = 1; output_index < matrix.GetOutputCount(); ++output_index) {
    UniformSegment& last_segment = segments.back();
    const int step =
        matrix[output_index].first_input_index - matrix[output_index - 1].first_input_index;
    if (step > 0 && (last_segment.output_count == 1 || step == last_segment.step) &&
        matrix[output_index].weights == matrix[output_index - 1].weights) {
      last_segment = {last_segment.first_output_index, last_segment.output_count + 1, step};
    } else {
      segments.push_back({output_index, 1, 1});
    }
  }
  return segments;
}

// Filters at every input position with SIMD, and keeps every `segment.step`-th result.
void ResampleSegment(const StripContext& strip, size_t stride,
                     const BandedMatrix::MatrixRow& matrix_row, UniformSegment segment) {
  const size_t dense_output_count = Size{segment.output_count - 1, segment.step}.GetArea() + 1;
  const ScratchBuffer dense_outputs(dense_output_count);
  kernels::RowPointers tap_pointers(matrix_row.weights.size());
  for (int row = 0; row < strip.GetRowCount(); ++row) {
    std::iota(tap_pointers.begin(), tap_pointers.end(),
              strip.GetInput(0) + row * stride + matrix_row.first_input_index);
    kernels::GetLinearKernels().ComputeWeightedSum(dense_output_count, tap_pointers.data(),
                                                   matrix_row.weights, 0, dense_outputs.data());
    float* const out = strip.GetOutputRow(row) + segment.first_output_index;
    if (segment.step == 1) std::copy_n(dense_outputs.data(), dense_output_count, out);
    for (int k = 0; k < segment.output_count && segment.step > 1; ++k)
      out[k] = dense_outputs.data()[Size{k, segment.step}.GetArea()];
  }
}

void ResampleColumn(const StripContext& strip, size_t stride,
                    const BandedMatrix::MatrixRow& matrix_row, int column) {
  const float* const in = strip.GetInput(0) + matrix_row.first_input_index;
  float* const out = strip.GetOutput() + column;
  const size_t column_count = strip.GetColumnCount();
  for (int row = 0, row_count = strip.GetRowCount(); row < row_count; ++row)
    out[row * column_count] = std::inner_product(matrix_row.weights.begin(),
                                                 matrix_row.weights.end(), in + row * stride, 0.0F);
}

Stage MakeHorizontalStage(const Tensor& x, const SharedMatrix& matrix) {
  const auto kernel = [matrix, segments = FindUniformSegments(*matrix),
                       stride = x.size().column_count](const StripContext& strip) {
    for (const UniformSegment& segment : segments) {
      // `ResampleSegment()` computes `step` results for each one that it keeps, so it is used only
      // for long segments with a small step.
      if (segment.output_count >= 8 && segment.step <= 8) {
        ResampleSegment(strip, stride, (*matrix)[segment.first_output_index], segment);
        continue;
      }
      for (int column = segment.first_output_index;
           column < segment.first_output_index + segment.output_count; ++column)
        ResampleColumn(strip, stride, (*matrix)[column], column);
    }
  };
  return {.inputs = {x}, .size = {x.size().row_count, matrix->GetOutputCount()}, .kernel = kernel};
}

Stage MakeVerticalStage(const Tensor& x, const SharedMatrix& matrix) {
  const auto kernel = [matrix](const StripContext& strip) {
    for (int row = 0; row < strip.GetRowCount(); ++row) {
      const auto& [first_input_index, weights] = (*matrix)[strip.GetFirstRow() + row];
      kernels::RowPointers row_pointers;
      for (int k = 0; k < std::ssize(weights); ++k)
        row_pointers.push_back(strip.GetInputRow(0, first_input_index + k));
      kernels::GetLinearKernels().ComputeWeightedSum(strip.GetColumnCount(), row_pointers.data(),
                                                     weights, 0, strip.GetOutputRow(row));
    }
  };
  return {.inputs = {x},
          .size = {matrix->GetOutputCount(), x.size().column_count},
          .halo_row_count = matrix->ComputeHaloRowCount(),
          .kernel = kernel};
}

template <typename StageFactory>
Tensor ResampleAxis(const Tensor& x, BandedMatrix axis_matrix, StageFactory make_stage) {
  const auto matrix = std::make_shared<const BandedMatrix>(std::move(axis_matrix));
  return RecordLinearStage(make_stage(x, matrix), [=](const Tensor& output_adjoint) {
    return make_stage(output_adjoint,
                      std::make_shared<const BandedMatrix>(matrix->ComputeTranspose()));
  });
}

// The horizontal pass is slower, so it runs on whichever tensor has fewer rows.
Tensor ResampleBothAxes(const Tensor& x, BandedMatrix vertical_matrix,
                        BandedMatrix horizontal_matrix) {
  if (vertical_matrix.GetOutputCount() < x.size().row_count) {
    return ResampleAxis(ResampleAxis(x, std::move(vertical_matrix), MakeVerticalStage),
                        std::move(horizontal_matrix), MakeHorizontalStage);
  }
  return ResampleAxis(ResampleAxis(x, std::move(horizontal_matrix), MakeHorizontalStage),
                      std::move(vertical_matrix), MakeVerticalStage);
}

template <typename MatrixFactory>
Tensor ResampleBothAxes(const Tensor& x, const MatrixFactory& make_matrix) {
  return ResampleBothAxes(x, make_matrix(x.size().row_count), make_matrix(x.size().column_count));
}

BandedMatrix MakeUpsampleMatrix(int length) {
  constexpr std::array kTaps = {6.0 / 8, 4.0 / 8, 1.0 / 8};
  BandedMatrix matrix(length, (length + 1) / 2);
  for (int i = 0; i < length; ++i) {
    for (int k = i % 2 - 2; k <= 2; k += 2)
      matrix.AddWeight(i, MirrorIndex(i + k, length) / 2, kTaps.at(std::abs(k)));
  }
  return matrix;
}

Stage MakeShiftStage(const Tensor& x, int row_offset, int column_offset) {
  const auto kernel = [=, image_row_count = x.size().row_count](const StripContext& strip) {
    std::fill_n(strip.GetOutput(), strip.GetSampleCount(), 0);
    for (int row = 0; row < strip.GetRowCount(); ++row) {
      const int source_row = strip.GetFirstRow() + row + row_offset;
      if (source_row < 0 || source_row >= image_row_count ||
          std::abs(column_offset) >= strip.GetColumnCount())
        continue;
      std::copy_n(strip.GetInputRow(0, source_row) + std::max(column_offset, 0),
                  strip.GetColumnCount() - std::abs(column_offset),
                  strip.GetOutputRow(row) + std::max(-column_offset, 0));
    }
  };
  return {
      .inputs = {x}, .size = x.size(), .halo_row_count = std::abs(row_offset), .kernel = kernel};
}

BandedMatrix MakeLanczosMatrix(int length, double scale) {
  constexpr double kLobeCount = 3;
  const auto sinc = [](double t) {
    return t == 0 ? 1 : std::sin(std::numbers::pi * t) / (std::numbers::pi * t);
  };
  const double window_scale = std::max(1.0, 1 / scale);
  BandedMatrix matrix(std::max(1, static_cast<int>(std::lround(length * scale))), length);
  std::vector<double> weights;
  for (int output_index = 0; output_index < matrix.GetOutputCount(); ++output_index) {
    const double center =
        (length - 1) / 2.0 + (output_index - (matrix.GetOutputCount() - 1) / 2.0) / scale;
    const int first_input_index = static_cast<int>(std::ceil(center - kLobeCount * window_scale));
    weights.clear();
    for (int input_index = first_input_index; input_index <= center + kLobeCount * window_scale;
         ++input_index) {
      const double t = (input_index - center) / window_scale;
      weights.push_back(sinc(t) * sinc(t / kLobeCount));
    }
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (int k = 0; k < std::ssize(weights); ++k) {
      matrix.AddWeight(output_index, MirrorIndex(first_input_index + k, length), weights[k] / sum);
    }
  }
  return matrix;
}

}  // namespace

Tensor ResampleLanczos(const Tensor& x, double scale) {
  return ResampleBothAxes(x, [scale](int length) { return MakeLanczosMatrix(length, scale); });
}

Tensor AverageBlocks(const Tensor& x, int factor) {
  return ResampleBothAxes(x, [factor](int length) {
    BandedMatrix matrix(length / factor, length);
    for (int i = 0; i < matrix.GetOutputCount() * factor; ++i)
      matrix.AddWeight(i / factor, i, 1.0 / factor);
    return matrix;
  });
}

Tensor ResampleByArea(const Tensor& x, Size size) {
  const auto make_matrix = [](int output_count, int input_count) {
    BandedMatrix matrix(output_count, input_count);
    // Positions are in units in which an input has length `output_count` and an output has length
    // `input_count`.
    for (int64_t begin = 0, end = 0; begin < int64_t{output_count} * input_count; begin = end) {
      end = std::min((begin / input_count + 1) * input_count,
                     (begin / output_count + 1) * output_count);
      matrix.AddWeight(static_cast<int>(begin / input_count),
                       static_cast<int>(begin / output_count),
                       static_cast<double>(end - begin) / input_count);
    }
    return matrix;
  };
  return ResampleBothAxes(x, make_matrix(size.row_count, x.size().row_count),
                          make_matrix(size.column_count, x.size().column_count));
}

Tensor ComputeSpatialMean(const Tensor& x) { return ResampleByArea(x, {1, 1}); }

Tensor PyramidUpsample(const Tensor& x, Size size) {
  if (x.size() != Size{(size.row_count + 1) / 2, (size.column_count + 1) / 2})
    throw std::logic_error(StrFormat(
        "PyramidUpsample: `size` must downsample to the size of `x` ({} × {}), got {} × {}",
        x.size().row_count, x.size().column_count, size.row_count, size.column_count));
  return ResampleBothAxes(x, MakeUpsampleMatrix(size.row_count),
                          MakeUpsampleMatrix(size.column_count));
}

Tensor ShiftImage(const Tensor& x, int row_offset, int column_offset) {
  return RecordLinearStage(MakeShiftStage(x, row_offset, column_offset),
                           [=](const Tensor& output_adjoint) {
                             return MakeShiftStage(output_adjoint, -row_offset, -column_offset);
                           });
}

Tensor CropWithMirrorPadding(const Tensor& x, int top, int left, Size size) {
  const auto make_matrix = [](int first_input_index, int output_count, int input_count) {
    BandedMatrix matrix(output_count, input_count);
    for (int i = 0; i < output_count; ++i)
      matrix.AddWeight(i, MirrorIndex(first_input_index + i, input_count), 1);
    return matrix;
  };
  return ResampleBothAxes(x, make_matrix(top, size.row_count, x.size().row_count),
                          make_matrix(left, size.column_count, x.size().column_count));
}

Tensor CropBorder(const Tensor& x, int border) {
  return CropWithMirrorPadding(
      x, border, border, {x.size().row_count - 2 * border, x.size().column_count - 2 * border});
}

}  // namespace visfit
