#include "models/cascade/chromatic_channels.h"

#include "visfit/core/operations.h"

namespace visfit {

ChromaticChannels::ChromaticChannels(ParameterSet& parameters)
    : exponent_(parameters.DeclareParameter({.name = "chroma.exponent",
                                             .initial_value = 0.6,
                                             .min = 0.1,
                                             .max = 1,
                                             .description = "exponent of cone excitation"})),
      blue_yellow_weight_(parameters.DeclareParameter(
          {.name = "chroma.blue_yellow",
           .initial_value = 0.25,
           .min = 0.02,
           .max = 2,
           .description = "weight of blue-yellow relative to red-green"})),
      gain_(
          parameters.DeclareParameter({.name = "chroma.gain",
                                       .initial_value = 1,
                                       .min = 1e-3,
                                       .max = 1e3,
                                       .description = "weight of chromatic detail at 0.5 c/deg"})),
      octave_factor_(parameters.DeclareParameter(
          {.name = "chroma.octave",
           .initial_value = 0.5,
           .min = 0.1,
           .max = 1.5,
           .description = "factor on chroma.gain per octave of frequency"})),
      semisaturation_(parameters.DeclareParameter(
          {.name = "chroma.semisaturation",
           .initial_value = 0.01,
           .min = 1e-4,
           .max = 1,
           .description = "semisaturation contrast of chromatic masking"})),
      compression_(parameters.DeclareParameter(
          {.name = "chroma.compression",
           .initial_value = 0.6,
           .min = 0.05,
           .max = 1,
           .description = "exponent of the masking contrast in the divisor"})),
      cross_masking_(
          parameters.DeclareParameter({.name = "chroma.cross_masking",
                                       .initial_value = 0.1,
                                       .min = 1e-3,
                                       .max = 10,
                                       .description = "weight of luminance contrast as a mask"})),
      tint_gain_(parameters.DeclareParameter(
          {.name = "tint.gain",
           .initial_value = 1,
           .min = 1e-3,
           .max = 1e3,
           .description = "weight of the low-pass chromatic residual"})),
      tint_semisaturation_(parameters.DeclareParameter(
          {.name = "tint.semisaturation",
           .initial_value = 0.02,
           .min = 1e-3,
           .max = 1,
           .description = "semisaturation of the low-pass chromatic residual"})) {}

std::array<SteerablePyramid, 2> ChromaticChannels::ComputeResponses(
    const TensorList& cones, const PyramidBands& luminance_bands, const ParameterValues& p) const {
  constexpr double kLuminanceOffset = 0.01;
  TensorList compressed_cones;
  for (const Tensor& cone : cones)
    compressed_cones.push_back(
        ComputePower(PyramidDownsample(cone) + kLuminanceOffset, p[exponent_]));
  const int scale_count = static_cast<int>(luminance_bands.size()) - 1;
  const Dual& weight = p[blue_yellow_weight_];
  std::array channels = {
      BuildSteerablePyramid(compressed_cones[0] - compressed_cones[1], scale_count),
      BuildSteerablePyramid(
          ComputeWeightedSum(compressed_cones, {-weight / 2, -weight / 2, weight}), scale_count)};
  auto& [red_green, blue_yellow] = channels;

  const auto square_parameter = [&](ParameterId parameter) { return p[parameter] * p[parameter]; };
  const SymmetricFilter pooling_filter = SymmetricFilter::MakeGaussian(1);
  for (int scale = 0; scale < scale_count; ++scale) {
    const Tensor energy = ComputeWeightedSum(
        {ComputeSumOfSquares(FlattenBands({red_green.bands[scale], blue_yellow.bands[scale]})),
         ComputeSumOfSquares(luminance_bands[scale])},
        {1, square_parameter(cross_masking_)}, square_parameter(semisaturation_));
    const Tensor gain = p[gain_] * Power(p[octave_factor_], scale) *
                        ComputePower(ApplyBlur(energy, pooling_filter), -p[compression_] / 2);
    for (SteerablePyramid& channel : channels) {
      for (Tensor& band : channel.bands[scale]) band = gain * band;
    }
  }
  const Tensor colorfulness = ComputeSumOfSquares({red_green.lowpass, blue_yellow.lowpass}) +
                              square_parameter(tint_semisaturation_);
  const Tensor gain = p[tint_gain_] * ComputePower(colorfulness, -p[compression_] / 2);
  for (SteerablePyramid& channel : channels) channel.lowpass = gain * channel.lowpass;
  return channels;
}

}  // namespace visfit
