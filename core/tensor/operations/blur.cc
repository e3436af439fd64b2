// Let W halve the first and last sample along an axis. For an even filter F with mirrored borders,
// the matrix W·F is symmetric, so Fᵀ = W·F·W⁻¹: the adjoint doubles the edge samples,
// filters, and then halves the edge samples.
#include "visfit/core/operations.h"

#include <array>
#include <cmath>
#include <list>
#include <numeric>
#include <utility>

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/kernels/blur.h"
#include "core/tensor/kernels/linear.h"
#include "core/tensor/kernels/row_pointers.h"
#include "core/tensor/mirror_padding.h"
#include "core/tensor/strip_pool.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

constexpr double kGaussianRadiusInSigmas = 4;
constexpr double kMaxSigma = 25000;

int GetRadius(const SymmetricFilter& filter) { return static_cast<int>(filter->taps.size()) - 1; }

bool IsEdgeRow(int row, int image_row_count) {
  return image_row_count > 1 && (row == 0 || row == image_row_count - 1);
}

void ScaleRow(const float* row, int column_count, float factor, float* out) {
  kernels::GetLinearKernels().ComputeWeightedSum(column_count, &row, {&factor, 1}, 0, out);
}

// Returns the kernel arguments for `strip`. `get_row(r)` returns row r of the image. The result
// points into `row_pointers`, which this function fills.
template <typename RowGetter>
kernels::BlurKernels::Arguments MakeBlurArguments(const StripContext& strip,
                                                  const SymmetricFilter& filter,
                                                  int image_row_count,
                                                  kernels::RowPointers& row_pointers,
                                                  const RowGetter& get_row) {
  const int radius = GetRadius(filter);
  for (int i = -radius; i < strip.GetRowCount() + radius; ++i)
    row_pointers.push_back(get_row(MirrorIndex(strip.GetFirstRow() + i, image_row_count)));
  row_pointers.push_back(row_pointers.back());
  return {{strip.GetRowCount(), strip.GetColumnCount()},
          row_pointers.data() + radius,
          filter->taps,
          strip.GetOutput()};
}

Stage MakeBlurStage(const Tensor& x, const SymmetricFilter& filter) {
  const auto kernel = [filter, image_row_count = x.size().row_count](const StripContext& strip) {
    kernels::RowPointers row_pointers;
    kernels::GetBlurKernels().ApplyBlur(
        MakeBlurArguments(strip, filter, image_row_count, row_pointers,
                          [&](int row) { return strip.GetInputRow(0, row); }));
  };
  return {.inputs = {x}, .size = x.size(), .halo_row_count = GetRadius(filter), .kernel = kernel};
}

// Computes the adjoint for one strip. If the stage has the forward input as its second input, also
// adds the derivative with respect to the filter parameter to sum 0.
void ComputeBlurAdjoint(const StripContext& strip, const SymmetricFilter& filter,
                        int image_row_count) {
  std::list<ScratchBuffer> doubled_rows;
  const auto get_weighted_row = [&](int row) {
    if (!IsEdgeRow(row, image_row_count)) return strip.GetInputRow(0, row);
    ScaleRow(strip.GetInputRow(0, row), strip.GetColumnCount(), 2,
             doubled_rows.emplace_back(strip.GetColumnCount()).data());
    return static_cast<const float*>(doubled_rows.back().data());
  };
  kernels::RowPointers row_pointers;
  const kernels::BlurKernels::Arguments arguments =
      MakeBlurArguments(strip, filter, image_row_count, row_pointers, get_weighted_row);
  std::array<double, kStripRowCount> sums{};
  if (strip.GetInputCount() == 2) {
    kernels::GetBlurKernels().ApplyAdjointWithDerivatives(arguments, filter->tap_derivatives.data(),
                                                          strip.GetInput(1), sums);
  } else {
    kernels::GetBlurKernels().ApplyAdjoint(arguments);
  }
  for (int row = 0; row < strip.GetRowCount(); ++row) {
    if (!IsEdgeRow(strip.GetFirstRow() + row, image_row_count)) continue;
    for (float& sample : std::span(strip.GetOutputRow(row), strip.GetColumnCount())) sample /= 2;
    sums[row] /= 2;
  }
  strip.GetSums()[0] += std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace

SymmetricFilter::SymmetricFilter(Definition definition)
    : definition_(std::make_shared<const Definition>(std::move(definition))) {}

SymmetricFilter SymmetricFilter::MakeGaussian(const Dual& sigma) {
  if (!(sigma.GetValue() > 0)) return SymmetricFilter({.taps = {static_cast<float>(kNaN)}});
  CheckInRange(/*location=*/"", "blur sigma (in samples)", sigma.GetValue(),
               {.min = 0, .max = kMaxSigma, .is_min_open = true});
  const Dual sigma_variable = Dual::MakeVariable(sigma.GetValue(), 0);
  const double cutoff_value = std::exp(-0.5 * kGaussianRadiusInSigmas * kGaussianRadiusInSigmas);
  std::vector<Dual> unnormalized_taps;
  Dual tap_sum = 0;
  for (int k = 0; k <= kGaussianRadiusInSigmas * sigma.GetValue(); ++k) {
    unnormalized_taps.push_back(Exp(-0.5 * k * k / (sigma_variable * sigma_variable)) -
                                cutoff_value);
    tap_sum += (k == 0 ? 1 : 2) * unnormalized_taps.back();
  }
  Definition definition{.parameter = sigma};
  for (const Dual& unnormalized_tap : unnormalized_taps) {
    const Dual tap = unnormalized_tap / tap_sum;
    definition.taps.push_back(static_cast<float>(tap.GetValue()));
    definition.tap_derivatives.push_back(static_cast<float>(tap.GetDerivative(0)));
  }
  return SymmetricFilter(std::move(definition));
}

Tensor ApplyBlur(const Tensor& x, const SymmetricFilter& filter) {
  const auto backpropagate = [=](const TensorList& result, AdjointAccumulator& adjoints) {
    const auto [output_adjoint, factor] = adjoints.GetScaledAdjoint(result[0]);
    Stage stage = MakeBlurStage(output_adjoint, filter);
    stage.kernel = [filter, image_row_count = x.size().row_count](const StripContext& strip) {
      ComputeBlurAdjoint(strip, filter, image_row_count);
    };
    if (filter->parameter.HasDerivatives()) stage.inputs.push_back(x);
    adjoints.AddContribution(x, adjoints.AddStage(std::move(stage), {filter->parameter}, factor)[0],
                             factor);
  };
  return x.GetTape().RecordOperation(x.GetTape().AddStage(MakeBlurStage(x, filter)),
                                     x.HasDerivatives() || filter->parameter.HasDerivatives(),
                                     backpropagate)[0];
}

}  // namespace visfit
