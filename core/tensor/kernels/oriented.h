// Kernels that process one row of the four orientation bands at 0, 45, 90 and 135 degrees. See
// linear.h for the conventions.
#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace visfit::kernels {

class OrientedKernels {
 public:
  template <typename Sample>
  using BandRows = std::array<Sample*, 4>;
  using FiveRows = std::array<const float*, 5>;
  // One row after the vertical filters of the xx, xy and yy derivatives.
  using IntermediateRows = std::array<float*, 3>;

  // The two passes of the second derivatives. The horizontal pass reads two samples beyond each
  // end.
  virtual void FilterDerivativesVertical(size_t sample_count, FiveRows x,
                                         IntermediateRows intermediate_rows) const = 0;
  virtual void FilterDerivativesHorizontal(size_t sample_count, IntermediateRows intermediate_rows,
                                           BandRows<float> bands) const = 0;
  // The two passes of the transpose of the second derivatives.
  virtual void FilterAdjointVertical(size_t sample_count,
                                     const std::array<FiveRows, 4>& band_adjoints,
                                     IntermediateRows intermediate_rows) const = 0;
  virtual void FilterAdjointHorizontal(size_t sample_count, IntermediateRows intermediate_rows,
                                       float* x_adjoint) const = 0;

  // Describes a sum of `scales` weighted by `scale_weights`, followed by a mix of orientations.
  // `orientation_weights` applies to orientations that are 0, 1 and 2 steps apart.
  struct MixArguments {
    std::span<const BandRows<const float>> scales;  // One to three elements.
    std::array<float, 3> scale_weights;
    std::array<float, 3> orientation_weights;
  };
  virtual void MixBands(size_t sample_count, const MixArguments& arguments,
                        BandRows<float> out) const = 0;
  // Like `MixBands`, but also adds to `sums` the derivatives of dot(out, weights) with respect to
  // the three orientation weights and then each scale weight.
  virtual void MixBandsWithDerivatives(size_t sample_count, const MixArguments& arguments,
                                       BandRows<float> out, BandRows<const float> weights,
                                       std::span<double> sums) const = 0;

 protected:
  ~OrientedKernels() = default;
};

const OrientedKernels& GetOrientedKernels();

}  // namespace visfit::kernels
