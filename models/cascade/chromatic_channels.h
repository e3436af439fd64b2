#pragma once

#include <array>

#include "visfit/core/operations.h"
#include "visfit/core/parameters.h"

namespace visfit {

// The red-green and blue-yellow opponent channels. Chromatic acuity is lower than luminance acuity,
// so they start one octave lower, and each has a quarter as many samples.
class ChromaticChannels {
 public:
  explicit ChromaticChannels(ParameterSet& parameters);

  // Returns the red-green and blue-yellow responses to the L, M and S images in `cones`.
  // `luminance_bands` holds the bands before the cortical stage, which mask both channels.
  std::array<SteerablePyramid, 2> ComputeResponses(const TensorList& cones,
                                                   const PyramidBands& luminance_bands,
                                                   const ParameterValues& p) const;

  // Returns the parameters that multiply the responses.
  std::vector<ParameterId> GetScaleParameters() const { return {gain_, tint_gain_}; }

 private:
  ParameterId exponent_;
  ParameterId blue_yellow_weight_;
  ParameterId gain_;
  ParameterId octave_factor_;
  ParameterId semisaturation_;
  ParameterId compression_;
  ParameterId cross_masking_;
  // The tint is the low-pass residual of the two channels.
  ParameterId tint_gain_;
  ParameterId tint_semisaturation_;
};

}  // namespace visfit
