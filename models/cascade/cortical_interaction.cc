#include "models/cascade/cortical_interaction.h"

namespace visfit {
namespace {

Dual ComputeGaussianWeight(double distance, const Dual& sigma) {
  return Exp(-0.5 * distance * distance / (sigma * sigma));
}

std::array<Dual, 3> ComputeOrientationWeights(const Dual& sigma) {
  const Dual adjacent_weight = ComputeGaussianWeight(45, sigma);
  const Dual orthogonal_weight = ComputeGaussianWeight(90, sigma);
  const Dual center_weight = 1 / (1 + 2 * adjacent_weight + orthogonal_weight);
  return {center_weight, center_weight * adjacent_weight, center_weight * orthogonal_weight};
}

std::vector<ScaleWeights> ComputeScaleWeights(size_t scale_count, const Dual& sigma) {
  const Dual neighbor_weight = ComputeGaussianWeight(1, sigma);
  std::vector<ScaleWeights> weights;
  for (size_t scale = 0; scale < scale_count; ++scale) {
    const int neighbor_count = (scale > 0 ? 1 : 0) + (scale + 1 < scale_count ? 1 : 0);
    const Dual center_weight = 1 / (1 + neighbor_weight * neighbor_count);
    weights.push_back(
        {center_weight, center_weight * neighbor_weight, center_weight * neighbor_weight});
  }
  return weights;
}

}  // namespace

CorticalInteraction::CorticalInteraction(ParameterSet& parameters)
    : sigma_space_(parameters.DeclareParameter(
          {.name = "cortex.sigma_space",
           .initial_value = 1.2,
           .min = 0.5,
           .max = 4,
           .unit = "samples",
           .description = "SD of inhibition in space, in samples of each band"})),
      sigma_orientation_(
          parameters.DeclareParameter({.name = "cortex.sigma_orientation",
                                       .initial_value = 30,
                                       .min = 10,
                                       .max = 180,
                                       .unit = "deg",
                                       .description = "SD of inhibition in orientation"})),
      sigma_scale_(parameters.DeclareParameter({.name = "cortex.sigma_scale",
                                                .initial_value = 0.7,
                                                .min = 0.3,
                                                .max = 5,
                                                .unit = "octaves",
                                                .description = "SD of inhibition in scale"})) {}

CorticalInteraction::Kernel CorticalInteraction::MakeKernel(size_t scale_count,
                                                            const ParameterValues& p) const {
  return {ComputeScaleWeights(scale_count, p[sigma_scale_]),
          ComputeOrientationWeights(p[sigma_orientation_]),
          SymmetricFilter::MakeGaussian(p[sigma_space_])};
}

PyramidBands CorticalInteraction::Kernel::operator()(const PyramidBands& energies) const {
  PyramidBands pools = MixBands(energies, scale_weights, orientation_weights);
  for (TensorList& scale_pools : pools) {
    for (Tensor& pool : scale_pools) pool = ApplyBlur(pool, spatial_filter);
  }
  return pools;
}

}  // namespace visfit
