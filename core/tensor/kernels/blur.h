// Kernels for a separable, even-symmetric filter. See linear.h for the conventions.
#pragma once

#include <span>

#include "visfit/core/image.h"

namespace visfit::kernels {

class BlurKernels {
 public:
  struct Arguments {
    Size size;
    // Must be valid for `radius` entries before the first row and `radius` + 1 entries after the
    // last, where `radius` = taps.size() - 1.
    const float* const* row_pointers;
    std::span<const float> taps;  // Ordered from the center outward.
    float* out;
  };
  // Filters vertically, and then horizontally with mirrored borders.
  virtual void ApplyBlur(const Arguments& arguments) const = 0;

  // Like `ApplyBlur`, but doubles the first and last sample of each row before filtering, and
  // halves them afterward.
  virtual void ApplyAdjoint(const Arguments& arguments) const = 0;
  // Like `ApplyAdjoint`, but also adds to `sums[row]` the dot product of that row of `weights` with
  // the directional derivative of the output along `tap_derivatives`. `weights` has the layout of
  // the output.
  virtual void ApplyAdjointWithDerivatives(const Arguments& arguments, const float* tap_derivatives,
                                           const float* weights, std::span<double> sums) const = 0;

 protected:
  ~BlurKernels() = default;
};

const BlurKernels& GetBlurKernels();

}  // namespace visfit::kernels
