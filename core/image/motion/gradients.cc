#include "core/image/motion/gradients.h"

#include <algorithm>
#include <array>

#include "core/tensor/kernels/motion.h"
#include "core/tensor/operations/convolution.h"
#include "core/tensor/strip_buffer.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// The horizontal (index 0) and vertical (index 1) components of a flow field, with padding at both
// ends of each row.
class PaddedFlow {
 public:
  // The initial value is tiny but nonzero. From exactly zero, flow that diffuses into a blank
  // region would pass through subnormal numbers, which are 100 times slower on some CPUs.
  explicit PaddedFlow(Size size)
      : size_(size),
        stride_((size.column_count / kPaddingSampleCount + 2) * size_t{kPaddingSampleCount}),
        samples_(GetSampleCount()) {
    std::fill_n(samples_.data(), GetSampleCount(), 1e-15F);
  }

  float* GetRow(int component_index, int row) const {
    return samples_.data() + kPaddingSampleCount +
           (2 * static_cast<size_t>(std::clamp(row, 0, size_.row_count - 1)) + component_index) *
               stride_;
  }
  std::shared_ptr<FloatImage> CopyComponent(int component_index) const {
    auto image = std::make_shared<FloatImage>(size_);
    for (int row = 0; row < size_.row_count; ++row)
      std::copy_n(GetRow(component_index, row), size_.column_count, &(*image)(row, 0));
    return image;
  }

 private:
  size_t GetSampleCount() const { return 2 * stride_ * size_.row_count + kPaddingSampleCount; }

  Size size_;
  size_t stride_;
  ScratchBuffer samples_;
};

}  // namespace

void ForEachGradient(const Video& video,
                     const std::function<void(const SpatiotemporalGradients&)>& callback) {
  FloatImage previous_frame = video.get_frame(0);
  for (int frame_index = 1; frame_index < video.frame_count; ++frame_index) {
    FloatImage current_frame = video.get_frame(frame_index);
    Tape tape;
    const Tensor previous_tensor = tape.AddConstant(previous_frame);
    const Tensor current_tensor = tape.AddConstant(current_frame);
    const Tensor frame_sum = previous_tensor + current_tensor;
    callback({ConvolveHorizontal(frame_sum, {-0.25F, 0, 0.25F}),
              ConvolveVertical(frame_sum, {-0.25F, 0, 0.25F}), current_tensor - previous_tensor});
    previous_frame = std::move(current_frame);
  }
}

FlowField RelaxFlow(const SpatiotemporalGradients& gradients, double smoothness,
                    int iteration_count) {
  // Batches of `kWavefrontIterationCount` iterations proceed down the image as a wavefront, one row
  // apart, so that they share the cache.
  constexpr int kWavefrontIterationCount = 12;
  Tape& tape = gradients.dx.GetTape();
  const Tensor inverse_norm = ComputePower(
      ComputeSumOfSquares({gradients.dx, gradients.dy}) + smoothness * smoothness, -0.5);
  const auto normalized_gradients = tape.Materialize(
      {gradients.dx * inverse_norm, gradients.dy * inverse_norm, gradients.dt * inverse_norm});
  const Size size = inverse_norm.size();
  const std::array<PaddedFlow, 2> flows = {PaddedFlow(size), PaddedFlow(size)};
  const kernels::MotionKernels& kernels = kernels::GetMotionKernels();
  const auto relax_row = [&](int iteration, int row) {
    const PaddedFlow& source = flows.at(iteration % 2);
    const PaddedFlow& destination = flows.at(1 - iteration % 2);
    kernels.RelaxRow(size.column_count,
                     {normalized_gradients[0]->GetRow(row), normalized_gradients[1]->GetRow(row),
                      normalized_gradients[2]->GetRow(row)},
                     {source.GetRow(0, row - 1), source.GetRow(0, row), source.GetRow(0, row + 1),
                      destination.GetRow(0, row)},
                     {source.GetRow(1, row - 1), source.GetRow(1, row), source.GetRow(1, row + 1),
                      destination.GetRow(1, row)});
    for (float* const out : {destination.GetRow(0, row), destination.GetRow(1, row)}) {
      out[-1] = out[0];
      out[size.column_count] = out[size.column_count - 1];
    }
  };
  for (int first_iteration = 0; first_iteration < iteration_count;
       first_iteration += kWavefrontIterationCount) {
    const int batch_size = std::min(kWavefrontIterationCount, iteration_count - first_iteration);
    for (int wavefront_row = 0; wavefront_row < size.row_count + batch_size - 1; ++wavefront_row) {
      for (int k = std::max(0, wavefront_row - size.row_count + 1);
           k < std::min(batch_size, wavefront_row + 1); ++k)
        relax_row(first_iteration + k, wavefront_row - k);
    }
  }
  const PaddedFlow& final_flow = flows.at(iteration_count % 2);
  return {tape.AddConstant(final_flow.CopyComponent(0)),
          tape.AddConstant(final_flow.CopyComponent(1))};
}

}  // namespace visfit
