#pragma once

#include "core/tensor/kernels/pointwise.h"
#include "core/tensor/pipeline.h"
#include "visfit/core/tape.h"

namespace visfit {

// The fusion information that `ComputeRatio()` records on the tape.
struct RatioOperands {
  Tensor numerator;
  Tensor denominator;
  Dual offset;
  Dual gain;

  // Returns a function that builds the kernel's `RatioArguments` for a strip. Inputs 0 and 1 of the
  // stage must be the numerator and the denominator.
  auto MakeArgumentBuilder() const {
    return [gain = static_cast<float>(gain.GetValue()),
            offset = static_cast<float>(offset.GetValue())](const StripContext& strip) {
      return kernels::PointwiseKernels::RatioArguments{strip.GetInput(0), strip.GetInput(1), gain,
                                                       offset};
    };
  }
};

}  // namespace visfit
