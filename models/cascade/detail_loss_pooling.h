#pragma once

#include <optional>
#include <span>

#include "visfit/core/operations.h"
#include "visfit/core/parameters.h"

namespace visfit {

// A distance that pools lost, added and amplified detail separately. docs/cascade.md has the
// equations.
class DetailLossPooling {
 public:
  DetailLossPooling(ParameterSet& parameters, bool has_chroma);

  // The luminance channel, followed by any chromatic channels.
  using Response = std::span<const SteerablePyramid>;

  // `a` is the response to the reference image, and `b` is the response to the distorted image.
  Dual ComputeDistance(Response a, Response b, const ParameterValues& p) const;
  // Returns maps as specified by `ImageDistance::ComputeDifferenceMaps`.
  TensorList ComputeDifferenceMaps(Response a, Response b, const ParameterValues& p) const;

 private:
  class DistanceTerms;

  // The tint is the low-pass residual of the chromatic channels.
  struct ChromaParameters {
    ParameterId detail_power;
    ParameterId tint_power;
    ParameterId tint_normalization_exponent;
    ParameterId summation;
  };

  ParameterId center_bias_;
  ParameterId lost_weight_;
  ParameterId lost_octave_factor_;
  ParameterId lost_summation_;
  ParameterId lost_normalization_exponent_;
  ParameterId lost_power_;
  ParameterId added_summation_;
  ParameterId added_power_;
  ParameterId amplified_weight_;
  ParameterId amplification_limit_;
  ParameterId amplification_discount_;
  ParameterId lowpass_power_;
  std::optional<ChromaParameters> chroma_;
};

}  // namespace visfit
