// Filtering with mirrored borders equals filtering an image that is padded by two samples. The
// adjoint is therefore the zero-padded adjoint filter, with each result outside the border added to
// the sample that it mirrors.
#include "visfit/core/operations.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/kernels/linear.h"
#include "core/tensor/kernels/oriented.h"
#include "core/tensor/kernels/shuffle.h"
#include "core/tensor/mirror_padding.h"
#include "core/tensor/stage_factories.h"
#include "core/tensor/strip_pool.h"

namespace visfit {
namespace {

using kernels::GetLinearKernels;
using kernels::GetOrientedKernels;
using kernels::GetShuffleKernels;
using FiveRows = kernels::OrientedKernels::FiveRows;
using IntermediateRows = kernels::OrientedKernels::IntermediateRows;

constexpr int kRadius = 2;
constexpr std::array<float, 5> kBinomialTaps = {1.0F / 16, 4.0F / 16, 6.0F / 16, 4.0F / 16,
                                                1.0F / 16};

std::array<int, 4> GetPaddingIndices(int length) { return {-2, -1, length, length + 1}; }

// Scratch rows with readable and writable padding at both ends.
class PaddedRows {
 public:
  PaddedRows(int row_count, int column_count)
      : stride_((column_count / kPaddingSampleCount + 4) * kPaddingSampleCount),
        scratch_(Size{row_count, stride_}.GetArea()) {}

  float* operator[](int row) const {
    return scratch_.data() + Size{row, stride_}.GetArea() + kPaddingSampleCount;
  }
  IntermediateRows GetFirstThreeRows(int shift = 0) const {
    return {(*this)[0] + shift, (*this)[1] + shift, (*this)[2] + shift};
  }

 private:
  int stride_;
  ScratchBuffer scratch_;
};

void PadRowWithZeros(float* row, int column_count) {
  std::fill_n(row - kRadius - kRadius, 2 * kRadius, 0);
  std::fill_n(row + column_count, 2 * kRadius, 0);
}

FiveRows GetMirroredRows(const StripContext& strip, int center_row, int image_row_count) {
  FiveRows row_pointers{};
  for (int k = 0; k < 5; ++k)
    row_pointers[k] = strip.GetInputRow(0, MirrorIndex(center_row + k - kRadius, image_row_count));
  return row_pointers;
}

Stage MakeDerivativesStage(const Tensor& x) {
  const auto kernel = [image_row_count = x.size().row_count](const StripContext& strip) {
    const PaddedRows intermediate_rows(3, strip.GetColumnCount());
    for (int row = 0; row < strip.GetRowCount(); ++row) {
      GetOrientedKernels().FilterDerivativesVertical(
          strip.GetColumnCount(),
          GetMirroredRows(strip, strip.GetFirstRow() + row, image_row_count),
          intermediate_rows.GetFirstThreeRows());
      for (float* const filtered_row : intermediate_rows.GetFirstThreeRows())
        PadRowByMirroring(filtered_row, strip.GetColumnCount(), kRadius);
      GetOrientedKernels().FilterDerivativesHorizontal(
          strip.GetColumnCount(), intermediate_rows.GetFirstThreeRows(),
          {strip.GetOutputRow(row, 0), strip.GetOutputRow(row, 1), strip.GetOutputRow(row, 2),
           strip.GetOutputRow(row, 3)});
    }
  };
  return {.inputs = {x},
          .size = x.size(),
          .output_count = kOrientationCount,
          .halo_row_count = kRadius,
          .kernel = kernel};
}

// Computes the rows of the adjoint for one strip.
class DerivativesAdjoint {
 public:
  DerivativesAdjoint(const StripContext& strip, int image_row_count)
      : column_count_(strip.GetColumnCount()),
        first_row_(strip.GetFirstRow() - 2 * kRadius),
        scratch_(5, column_count_) {
    float* const zeros = scratch_[4];
    if (first_row_ < 0 || first_row_ + kWindowRowCount > image_row_count)
      std::fill_n(zeros, column_count_, 0);
    for (int band = 0; band < kOrientationCount; ++band) {
      for (int i = 0; i < kWindowRowCount; ++i) {
        const int row = first_row_ + i;
        const bool is_read =
            row >= 0 && row < image_row_count && i >= kRadius && i < kStripRowCount + 3 * kRadius;
        adjoint_rows_[band][i] = is_read ? strip.GetInputRow(band, row) : zeros;
      }
    }
  }

  // `row` may be outside the image.
  void ComputeRow(int row, float* out) const {
    std::array<FiveRows, kOrientationCount> band_adjoints;
    for (int band = 0; band < kOrientationCount; ++band)
      std::copy_n(&adjoint_rows_[band][row - kRadius - first_row_], 5, band_adjoints[band].begin());
    GetOrientedKernels().FilterAdjointVertical(column_count_, band_adjoints,
                                               scratch_.GetFirstThreeRows());
    for (float* const filtered_row : scratch_.GetFirstThreeRows())
      PadRowWithZeros(filtered_row, column_count_);
    GetOrientedKernels().FilterAdjointHorizontal(column_count_, scratch_.GetFirstThreeRows(), out);
    float* const padding_adjoint = scratch_[3];
    GetOrientedKernels().FilterAdjointHorizontal(kRadius, scratch_.GetFirstThreeRows(-kRadius),
                                                 padding_adjoint);
    GetOrientedKernels().FilterAdjointHorizontal(kRadius, scratch_.GetFirstThreeRows(column_count_),
                                                 padding_adjoint + kRadius);
    for (int k = 0; const int padding_index : GetPaddingIndices(column_count_))
      out[MirrorIndex(padding_index, column_count_)] += padding_adjoint[k++];
  }

 private:
  // The window extends from the first row read for row -2 to the last row read for any row that is
  // mirrored into the strip.
  static constexpr int kWindowRowCount = kStripRowCount + 4 * kRadius + 2;

  int column_count_;
  int first_row_;
  PaddedRows scratch_;
  std::array<std::array<const float*, kWindowRowCount>, kOrientationCount> adjoint_rows_{};
};

Stage MakeDerivativesAdjointStage(TensorList band_adjoints) {
  const Size size = band_adjoints[0].size();
  const auto kernel = [size](const StripContext& strip) {
    const DerivativesAdjoint adjoint(strip, size.row_count);
    for (int row = 0; row < strip.GetRowCount(); ++row)
      adjoint.ComputeRow(strip.GetFirstRow() + row, strip.GetOutputRow(row));
    for (const int padding_index : GetPaddingIndices(size.row_count)) {
      const int row = MirrorIndex(padding_index, size.row_count) - strip.GetFirstRow();
      if (row < 0 || row >= strip.GetRowCount()) continue;
      const ScratchBuffer padding_adjoint(size.column_count);
      adjoint.ComputeRow(padding_index, padding_adjoint.data());
      float* const out = strip.GetOutputRow(row);
      std::transform(out, out + size.column_count, padding_adjoint.data(), out, std::plus());
    }
  };
  return {.inputs = std::move(band_adjoints),
          .size = size,
          .halo_row_count = kRadius,
          .kernel = kernel};
}

Stage MakeDownsampleStage(const Tensor& x) {
  const Size fine_size = x.size();
  const auto kernel = [fine_size](const StripContext& strip) {
    const PaddedRows scratch(3, fine_size.column_count);
    const auto [blurred_row, even_samples, odd_samples] = scratch.GetFirstThreeRows();
    for (int row = 0; row < strip.GetRowCount(); ++row) {
      const FiveRows vertical_inputs =
          GetMirroredRows(strip, 2 * (strip.GetFirstRow() + row), fine_size.row_count);
      GetLinearKernels().ComputeWeightedSum(fine_size.column_count, vertical_inputs.data(),
                                            kBinomialTaps, 0, blurred_row);
      PadRowByMirroring(blurred_row, fine_size.column_count, kRadius);
      GetShuffleKernels().DeinterleavePairs(strip.GetColumnCount() + 2, blurred_row - kRadius,
                                            even_samples, odd_samples);
      const FiveRows horizontal_inputs = {even_samples, odd_samples, even_samples + 1,
                                          odd_samples + 1, even_samples + 2};
      GetLinearKernels().ComputeWeightedSum(strip.GetColumnCount(), horizontal_inputs.data(),
                                            kBinomialTaps, 0, strip.GetOutputRow(row));
    }
  };
  return {.inputs = {x},
          .size = {(fine_size.row_count + 1) / 2, (fine_size.column_count + 1) / 2},
          .halo_row_count = kRadius,
          .kernel = kernel};
}

// Writes the sum of the coarse rows that depend on the fine row `row`, each weighted by its filter
// tap for that row.
void GatherCoarseRows(const StripContext& strip, int row, int fine_row_count, Size coarse_size,
                      float* out) {
  std::array<const float*, 3> row_pointers{};
  std::array<float, 3> weights{};
  size_t source_count = 0;
  for (int coarse_row = std::max(0, (row - 1) / 2);
       coarse_row <= std::min(row / 2 + 1, coarse_size.row_count - 1); ++coarse_row) {
    row_pointers[source_count] = strip.GetInputRow(0, coarse_row);
    for (int k = 0; k < 5; ++k) {
      if (MirrorIndex(2 * coarse_row + k - kRadius, fine_row_count) == row)
        weights[source_count] += kBinomialTaps[k];
    }
    ++source_count;
  }
  GetLinearKernels().ComputeWeightedSum(coarse_size.column_count, row_pointers.data(),
                                        std::span(weights).first(source_count), 0, out);
}

Stage MakeDownsampleAdjointStage(const Tensor& output_adjoint, Size fine_size) {
  const auto kernel = [fine_size, coarse_size = output_adjoint.size()](const StripContext& strip) {
    const PaddedRows scratch(4, fine_size.column_count);
    const auto [gathered_row, even_samples, odd_samples] = scratch.GetFirstThreeRows();
    float* const upsampled_row = scratch[3];
    const int pair_count = coarse_size.column_count + 2;  // Includes one padding pair at each end.
    for (int row = 0; row < strip.GetRowCount(); ++row) {
      GatherCoarseRows(strip, strip.GetFirstRow() + row, fine_size.row_count, coarse_size,
                       gathered_row);
      PadRowWithZeros(gathered_row, coarse_size.column_count);
      const std::array<const float*, 3> neighbors = {gathered_row - 2, gathered_row - 1,
                                                     gathered_row};
      GetLinearKernels().ComputeWeightedSum(
          pair_count, neighbors.data(),
          std::array{kBinomialTaps[0], kBinomialTaps[2], kBinomialTaps[4]}, 0, even_samples);
      GetLinearKernels().ComputeWeightedSum(pair_count, &neighbors[1],
                                            std::array{kBinomialTaps[1], kBinomialTaps[3]}, 0,
                                            odd_samples);
      GetShuffleKernels().InterleavePairs(pair_count, even_samples, odd_samples,
                                          upsampled_row - kRadius);
      for (const int padding_index : GetPaddingIndices(fine_size.column_count))
        upsampled_row[MirrorIndex(padding_index, fine_size.column_count)] +=
            upsampled_row[padding_index];
      std::copy_n(upsampled_row, fine_size.column_count, strip.GetOutputRow(row));
    }
  };
  return {.inputs = {output_adjoint}, .size = fine_size, .halo_row_count = 1, .kernel = kernel};
}

}  // namespace

TensorList FlattenBands(const PyramidBands& bands) {
  TensorList flat_bands;
  for (const TensorList& scale_bands : bands)
    flat_bands.insert(flat_bands.end(), scale_bands.begin(), scale_bands.end());
  return flat_bands;
}

PyramidBands GroupBandsByScale(std::span<const Tensor> flat_bands) {
  PyramidBands bands;
  for (auto first_band = flat_bands.begin(); first_band != flat_bands.end();
       first_band += kOrientationCount)
    bands.emplace_back(first_band, first_band + kOrientationCount);
  return bands;
}

TensorList ComputeSecondDerivatives(const Tensor& x) {
  const auto backpropagate = [x](const TensorList& bands, AdjointAccumulator& adjoints) {
    adjoints.AddContribution(
        x, adjoints.AddStage(MakeDerivativesAdjointStage(adjoints.GetAdjoint(bands)))[0]);
  };
  return x.GetTape().RecordOperation(x.GetTape().AddStage(MakeDerivativesStage(x)),
                                     x.HasDerivatives(), backpropagate);
}

Tensor PyramidDownsample(const Tensor& x) {
  return RecordLinearStage(MakeDownsampleStage(x),
                           [fine_size = x.size()](const Tensor& output_adjoint) {
                             return MakeDownsampleAdjointStage(output_adjoint, fine_size);
                           });
}

SteerablePyramid BuildSteerablePyramid(const Tensor& x, int scale_count) {
  SteerablePyramid pyramid{PyramidBands(scale_count), x};
  for (int scale_index = scale_count - 1; scale_index >= 0; --scale_index) {
    const Tensor level_image = std::exchange(pyramid.lowpass, PyramidDownsample(pyramid.lowpass));
    pyramid.bands[scale_index] = ComputeSecondDerivatives(level_image);
  }
  return pyramid;
}

}  // namespace visfit
