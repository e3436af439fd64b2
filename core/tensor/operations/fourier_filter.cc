// FFTW's contiguous complex transforms are more than twice as fast as its real or strided ones. Two
// real rows are therefore packed into one complex transform, and are separated while the spectrum
// is transposed for the column transforms. The spectrum stays transposed, is stored as (real,
// imaginary) pairs, and is scaled by 2.
#include "visfit/core/operations.h"

#include <algorithm>
#include <stdexcept>

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/fft.h"
#include "core/tensor/kernels/row_pointers.h"
#include "core/tensor/kernels/shuffle.h"
#include "core/tensor/strip_pool.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

using kernels::GetShuffleKernels;

// Transforms run in pairs, which fits in the L1 cache and keeps odd lengths aligned. An unpaired
// last transform is batched with uninitialized scratch data.
constexpr int kBatchSize = 2;

Size GetSpectrumSize(Size size) { return {GetFourierGainSize(size).row_count, 2 * size.row_count}; }

// A scratch buffer for rows of complex numbers.
class ComplexRows {
 public:
  ComplexRows(int row_count, int stride)
      : stride_(stride), scratch_(Size{row_count, 2 * stride}.GetArea()) {}

  float* operator[](int row) const { return scratch_.data() + Size{row, 2 * stride_}.GetArea(); }

 private:
  int stride_;
  ScratchBuffer scratch_;
};

// Returns a stride that has capacity to pair an odd last row, and that keeps rows in different
// cache sets.
int GetPaddedStride(int length) { return length + length % 2 + 8; }

// Rows 2j and 2j + 1 of the stage's output together hold the transform of x[2j] + i · x[2j + 1].
Stage MakeRowTransformStage(const Tensor& x) {
  const int column_count = x.size().column_count;
  const BatchedFft fft({column_count, kBatchSize, column_count, /*is_inverse=*/false});
  const auto kernel = [=](const StripContext& strip) {
    const ComplexRows packed_rows(kBatchSize, column_count);
    const ScratchBuffer zeros(column_count);
    if (strip.GetRowCount() < kStripRowCount) std::fill_n(zeros.data(), column_count, 0);
    const auto get_row_or_zeros = [&](int row) {
      return row < strip.GetRowCount() ? strip.GetInputRow(0, strip.GetFirstRow() + row)
                                       : zeros.data();
    };
    for (int row = 0; row < strip.GetRowCount(); row += 2 * kBatchSize) {
      for (int j = 0; j < kBatchSize; ++j) {
        GetShuffleKernels().InterleavePairs(column_count, get_row_or_zeros(row + 2 * j),
                                            get_row_or_zeros(row + 2 * j + 1), packed_rows[j]);
      }
      fft(packed_rows[0], strip.GetOutputRow(row));
    }
  };
  return {.inputs = {x}, .size = x.size(), .kernel = kernel};
}

Stage MakeColumnTransformStage(const Tensor& row_pairs) {
  const Size size = row_pairs.size();
  const int stride = GetPaddedStride(size.row_count);
  const BatchedFft fft({size.row_count, kBatchSize, stride, /*is_inverse=*/false});
  const auto kernel = [=](const StripContext& strip) {
    const ComplexRows transposed_rows(kStripRowCount, stride);
    kernels::RowPointers pairs;
    for (int row = 0; row < size.row_count; row += 2) pairs.push_back(strip.GetInputRow(0, row));
    GetShuffleKernels().SeparateRows({pairs.data(), pairs.size()}, size.column_count,
                                     strip.GetFirstRow(), strip.GetRowCount(), transposed_rows[0],
                                     stride);
    for (int row = 0; row < strip.GetRowCount(); row += kBatchSize)
      fft(transposed_rows[row], strip.GetOutputRow(row));
  };
  return {.inputs = {row_pairs},
          .size = GetSpectrumSize(size),
          .halo_row_count = size.row_count,
          .kernel = kernel};
}

// The stage applies the gain and the normalization, and inverts the column transforms.
Stage MakeInverseColumnStage(const Tensor& spectrum, const Tensor& gain, Size size) {
  const BatchedFft fft({size.row_count, kBatchSize, size.row_count, /*is_inverse=*/true});
  const auto kernel = [=, factor = 0.5F /
                                   static_cast<float>(size.GetArea())](const StripContext& strip) {
    const ComplexRows filtered_rows(kBatchSize, size.row_count);
    for (int row = 0; row < strip.GetRowCount(); row += kBatchSize) {
      const int k = strip.GetFirstRow() + row;
      GetShuffleKernels().ScaleComplex(
          Size{std::min(kBatchSize, strip.GetRowCount() - row), size.row_count}.GetArea(),
          strip.GetInputRow(0, k), strip.GetInputRow(1, k), factor, filtered_rows[0]);
      fft(filtered_rows[0], strip.GetOutputRow(row));
    }
  };
  return {.inputs = {spectrum, gain}, .size = spectrum.size(), .kernel = kernel};
}

Stage MakeInverseRowStage(const Tensor& column_transforms, Size size) {
  const int stride = GetPaddedStride(size.column_count);
  const BatchedFft fft({size.column_count, kBatchSize, stride, /*is_inverse=*/true});
  const auto kernel = [=, frequency_count =
                              column_transforms.size().row_count](const StripContext& strip) {
    const ComplexRows packed_rows(kStripRowCount / 2, stride);
    kernels::RowPointers frequency_rows(frequency_count, boost::container::default_init);
    for (int k = 0; k < frequency_count; ++k)
      frequency_rows[k] = strip.GetInputRow(0, k) + Size{strip.GetFirstRow(), 2}.GetArea();
    GetShuffleKernels().JoinRows({frequency_rows.data(), frequency_rows.size()}, size.column_count,
                                 strip.GetRowCount(), packed_rows[0], stride);
    const ComplexRows pairs(kBatchSize, size.column_count);
    for (int j = 0; 2 * j < strip.GetRowCount(); ++j) {
      if (j % kBatchSize == 0) fft(packed_rows[j], pairs[0]);
      GetShuffleKernels().DeinterleavePairs(size.column_count, pairs[j % kBatchSize],
                                            strip.GetOutputRow(2 * j),
                                            strip.GetOutputRow(2 * j + 1));
    }
  };
  return {.inputs = {column_transforms},
          .size = size,
          .halo_row_count = column_transforms.size().row_count,
          .kernel = kernel};
}

// The stage computes the derivative with respect to each gain. By conjugate symmetry, every row
// except the DC and Nyquist rows represents two frequencies.
Stage MakeGainAdjointStage(const Tensor& spectrum, const Tensor& adjoint_spectrum, Size size) {
  const auto kernel = [size](const StripContext& strip) {
    for (int row = 0; row < strip.GetRowCount(); ++row) {
      const int k = strip.GetFirstRow() + row;
      const float multiplicity = k == 0 || 2 * k == size.column_count ? 1 : 2;
      GetShuffleKernels().ComputeRealProduct(
          size.row_count, strip.GetInputRow(0, k), strip.GetInputRow(1, k),
          0.25F * multiplicity / static_cast<float>(size.GetArea()), strip.GetOutputRow(row));
    }
  };
  return {
      .inputs = {spectrum, adjoint_spectrum}, .size = GetFourierGainSize(size), .kernel = kernel};
}

Tensor ComputeSpectrum(const Tensor& x) {
  Tape& tape = x.GetTape();
  return tape.AddStage(MakeColumnTransformStage(tape.AddStage(MakeRowTransformStage(x))[0]))[0];
}

Tensor FilterAndInvertSpectrum(const Tensor& spectrum, const Tensor& gain, Size size) {
  Tape& tape = spectrum.GetTape();
  const Tensor column_transforms = tape.AddStage(MakeInverseColumnStage(spectrum, gain, size))[0];
  return tape.AddStage(MakeInverseRowStage(column_transforms, size))[0];
}

}  // namespace

Tensor ApplyFourierFilter(const Tensor& x, const Tensor& gain) {
  const Size size = x.size();
  if (gain.size() != GetFourierGainSize(size))
    throw std::logic_error(
        StrFormat("the size of `gain` must be GetFourierGainSize(x.size()) = {} × {}, got {} × {}",
                  GetFourierGainSize(size).row_count, GetFourierGainSize(size).column_count,
                  gain.size().row_count, gain.size().column_count));
  const Tensor spectrum = ComputeSpectrum(x);
  // The filter is self-adjoint because its gain is real and even.
  const auto backpropagate = [=](const TensorList& result, AdjointAccumulator& adjoints) {
    const auto [output_adjoint, factor] = adjoints.GetScaledAdjoint(result[0]);
    const Tensor adjoint_spectrum = ComputeSpectrum(output_adjoint);
    adjoints.AddContribution(x, FilterAndInvertSpectrum(adjoint_spectrum, gain, size), factor);
    adjoints.AddContribution(
        gain, adjoints.AddStage(MakeGainAdjointStage(spectrum, adjoint_spectrum, size))[0], factor);
  };
  return x.GetTape().RecordOperation({FilterAndInvertSpectrum(spectrum, gain, size)},
                                     x.HasDerivatives() || gain.HasDerivatives(), backpropagate)[0];
}

}  // namespace visfit
