// Orientation mixing is symmetric and commutes with scale mixing, and repeating samples is the
// transpose of summing blocks. The adjoint is therefore the same stage with different weights.
#include "visfit/core/operations.h"

#include <algorithm>

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/kernels/oriented.h"
#include "core/tensor/kernels/shuffle.h"
#include "core/tensor/strip_pool.h"

namespace visfit {
namespace {

using kernels::GetOrientedKernels;
using kernels::GetShuffleKernels;
using kernels::OrientedKernels;

// The kernel that mixes one scale. Its inputs are, in order, the bands of that scale, those of the
// coarser and finer scales where they exist, and the forward inputs if `has_weight_derivatives` is
// set.
struct BandMixer {
  bool is_adjoint = false;
  bool has_weight_derivatives = false;
  Size size;
  bool has_coarser_scale = false;
  Size finer_size;  // Empty at the finest scale.
  std::array<float, 3> scale_weights{};
  std::array<float, 3> orientation_weights{};

  int GetScaleCount() const {
    return 1 + (has_coarser_scale ? 1 : 0) + (finer_size.row_count > 0 ? 1 : 0);
  }

  // Returns the weight of an unpaired last row or column of a finer scale, which counts twice in a
  // block mean. It is 2 for the block mean (finer scale, forward pass) and its transpose (coarser
  // scale, adjoint pass), and 1 otherwise.
  float GetUnpairedEdgeWeight(bool is_coarser_scale) const {
    return is_coarser_scale == is_adjoint ? 2 : 1;
  }

  void UpsampleCoarserRow(const StripContext& strip, int input_index, int row, float* out) const {
    const float* const in = strip.GetInputRow(input_index, row / 2);
    GetShuffleKernels().InterleavePairs(size.column_count / 2, in, in, out);
    if (size.column_count % 2 == 1)
      out[size.column_count - 1] =
          GetUnpairedEdgeWeight(/*is_coarser_scale=*/true) * in[size.column_count / 2];
    if (row + 1 < size.row_count) return;
    for (float& sample : std::span(out, size.column_count))
      sample *= GetUnpairedEdgeWeight(/*is_coarser_scale=*/true);
  }

  void DownsampleFinerRow(const StripContext& strip, int input_index, int row, float* out) const {
    const bool is_paired = 2 * row + 1 < finer_size.row_count;
    const float* const upper_row = strip.GetInputRow(input_index, 2 * row);
    const float* const lower_row =
        is_paired ? strip.GetInputRow(input_index, 2 * row + 1) : upper_row;
    const float weight = is_paired ? 1 : GetUnpairedEdgeWeight(/*is_coarser_scale=*/false) / 2;
    GetShuffleKernels().SumBlocks(finer_size.column_count / 2, upper_row, lower_row, weight, out);
    if (const int last_column = finer_size.column_count - 1; last_column % 2 == 0) {
      out[last_column / 2] = weight * GetUnpairedEdgeWeight(/*is_coarser_scale=*/false) *
                             (upper_row[last_column] + lower_row[last_column]);
    }
  }

  void operator()(const StripContext& strip) const {
    const int stride = (size.column_count / kPaddingSampleCount + 1) * kPaddingSampleCount;
    const ScratchBuffer scratch(Size{2 * kOrientationCount, stride}.GetArea());
    std::array<OrientedKernels::BandRows<const float>, 3> input_rows{};
    const OrientedKernels::MixArguments mix_arguments{std::span(input_rows).first(GetScaleCount()),
                                                      scale_weights, orientation_weights};
    for (int row = strip.GetFirstRow(); row < strip.GetFirstRow() + strip.GetRowCount(); ++row) {
      OrientedKernels::BandRows<float> out{};
      OrientedKernels::BandRows<const float> forward_inputs{};
      for (int band = 0; band < kOrientationCount; ++band) {
        float* const upsampled_row = scratch.data() + Size{band, stride}.GetArea();
        float* const downsampled_row =
            scratch.data() + Size{kOrientationCount + band, stride}.GetArea();
        input_rows[0][band] = strip.GetInputRow(band, row);
        if (has_coarser_scale) {
          if (row % 2 == 0) UpsampleCoarserRow(strip, kOrientationCount + band, row, upsampled_row);
          input_rows[1][band] = upsampled_row;
        }
        if (finer_size.row_count > 0) {
          DownsampleFinerRow(strip, (GetScaleCount() - 1) * kOrientationCount + band, row,
                             downsampled_row);
          input_rows[GetScaleCount() - 1][band] = downsampled_row;
        }
        if (has_weight_derivatives)
          forward_inputs[band] = strip.GetInputRow(GetScaleCount() * kOrientationCount + band, row);
        out[band] = strip.GetOutputRow(row - strip.GetFirstRow(), band);
      }
      if (has_weight_derivatives) {
        GetOrientedKernels().MixBandsWithDerivatives(size.column_count, mix_arguments, out,
                                                     forward_inputs, strip.GetSums());
      } else {
        GetOrientedKernels().MixBands(size.column_count, mix_arguments, out);
      }
    }
  }
};

// Returns the weights of scale `scale_index` and of its existing neighbors. They apply to repeated
// coarser samples and to sums (not means) of finer blocks.
std::vector<Dual> GetNeighborScaleWeights(const std::vector<ScaleWeights>& scale_weights,
                                          size_t scale_index, bool is_adjoint) {
  std::vector<Dual> weights = {scale_weights[scale_index].same_scale};
  if (scale_index > 0)
    weights.push_back(is_adjoint ? scale_weights[scale_index - 1].finer_scale / 4
                                 : scale_weights[scale_index].coarser_scale);
  if (scale_index + 1 < scale_weights.size()) {
    weights.push_back(is_adjoint ? scale_weights[scale_index + 1].coarser_scale
                                 : scale_weights[scale_index].finer_scale / 4);
  }
  return weights;
}

Stage MakeMixingStage(const PyramidBands& bands, size_t scale_index,
                      const std::vector<Dual>& scale_weights,
                      const std::array<Dual, 3>& orientation_weights, bool is_adjoint = false,
                      const TensorList& forward_inputs = {}) {
  BandMixer mixer{.is_adjoint = is_adjoint,
                  .has_weight_derivatives = !forward_inputs.empty(),
                  .size = bands[scale_index][0].size(),
                  .has_coarser_scale = scale_index > 0};
  const auto to_float = [](const Dual& weight) { return static_cast<float>(weight.GetValue()); };
  std::ranges::transform(scale_weights, mixer.scale_weights.begin(), to_float);
  std::ranges::transform(orientation_weights, mixer.orientation_weights.begin(), to_float);
  TensorList inputs = bands[scale_index];
  const auto append_inputs = [&](const TensorList& tensors) {
    inputs.insert(inputs.end(), tensors.begin(), tensors.end());
  };
  if (scale_index > 0) append_inputs(bands[scale_index - 1]);
  if (scale_index + 1 < bands.size()) {
    append_inputs(bands[scale_index + 1]);
    mixer.finer_size = bands[scale_index + 1][0].size();
  }
  append_inputs(forward_inputs);
  return {.inputs = std::move(inputs),
          .size = mixer.size,
          .output_count = kOrientationCount,
          .kernel = mixer};
}

}  // namespace

PyramidBands MixBands(const PyramidBands& bands, const std::vector<ScaleWeights>& scale_weights,
                      const std::array<Dual, 3>& orientation_weights) {
  Tape& tape = bands.at(0).at(0).GetTape();
  bool has_derivatives = std::ranges::any_of(orientation_weights, &Dual::HasDerivatives);
  TensorList mixed_bands;
  for (size_t scale_index = 0; scale_index < bands.size(); ++scale_index) {
    const std::vector<Dual> weights =
        GetNeighborScaleWeights(scale_weights, scale_index, /*is_adjoint=*/false);
    has_derivatives = has_derivatives || std::ranges::any_of(weights, &Dual::HasDerivatives) ||
                      std::ranges::any_of(bands[scale_index], &Tensor::HasDerivatives);
    std::ranges::copy(
        tape.AddStage(MakeMixingStage(bands, scale_index, weights, orientation_weights)),
        std::back_inserter(mixed_bands));
  }
  const auto backpropagate = [=](const TensorList& results, AdjointAccumulator& adjoints) {
    const PyramidBands output_adjoints = GroupBandsByScale(adjoints.GetAdjoint(results));
    for (size_t scale_index = 0; scale_index < bands.size(); ++scale_index) {
      const std::vector<Dual> weights =
          GetNeighborScaleWeights(scale_weights, scale_index, /*is_adjoint=*/true);
      std::vector<Dual> parameters(orientation_weights.begin(), orientation_weights.end());
      parameters.insert(parameters.end(), weights.begin(), weights.end());
      const TensorList forward_inputs = std::ranges::any_of(parameters, &Dual::HasDerivatives)
                                            ? bands[scale_index]
                                            : TensorList();
      const TensorList input_adjoints = adjoints.AddStage(
          MakeMixingStage(output_adjoints, scale_index, weights, orientation_weights,
                          /*is_adjoint=*/true, forward_inputs),
          std::move(parameters));
      for (int band = 0; band < kOrientationCount; ++band)
        adjoints.AddContribution(bands[scale_index][band], input_adjoints[band]);
    }
  };
  return GroupBandsByScale(
      tape.RecordOperation(std::move(mixed_bands), has_derivatives, backpropagate));
}

}  // namespace visfit
