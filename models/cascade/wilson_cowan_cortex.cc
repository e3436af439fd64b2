#include "core/tensor/operations/steady_state.h"
#include "models/cascade/cortex.h"
#include "models/cascade/cortical_interaction.h"
#include "models/cascade/layers.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// One population with subtractive inhibition, in the form of Gomez-Villa, Bertalmío and Malo
// (2020). For each band y, with e = |y|^exponent and f(x) = knee * (max(x, 0) / knee)^acceleration:
//
//   dx/dt = e - x - weight * H f(x)
//
// where H is the interaction kernel. The response is gain * sign(y) * max(x, 0) at the steady
// state.
class WilsonCowanCortex final : public Cortex {
 public:
  WilsonCowanCortex(ParameterSet& parameters, double tolerance)
      : tolerance_(tolerance),
        exponent_(
            parameters.DeclareParameter({.name = "cortex.exponent",
                                         .initial_value = 0.9,
                                         .min = 0.5,
                                         .max = 3,
                                         .description = "exponent of the band coefficients"})),
        acceleration_(
            parameters.DeclareParameter({.name = "cortex.acceleration",
                                         .initial_value = 2,
                                         .min = 1,
                                         .max = 2.5,
                                         .description = "exponent of activity in the inhibition"})),
        interaction_(parameters),
        knees_(DeclarePerScaleParameters(
            parameters,
            {.name = "cortex.knee",
             .min = 1e-4,
             .max = 5,
             .description = "activity at which the inhibitory signal equals the activity"},
            {0.07, 0.06, 0.05, 0.04, 0.03, 0.02, 0.01})),
        // The weights are redundant with the knees, except in the interaction between scales.
        weights_(DeclarePerScaleParameters(parameters,
                                           {.name = "cortex.weight",
                                            .min = 0.01,
                                            .max = 20,
                                            .description = "strength of inhibition",
                                            .is_fixed = true},
                                           {1, 1, 1, 1, 1, 1, 1})),
        gains_(DeclareScaleGains(parameters, 20)) {}

  PyramidBands ComputeResponses(const PyramidBands& bands,
                                const ParameterValues& p) const override {
    TensorList materialized_tensors = FlattenBands(bands);
    TensorList drives;
    TensorList energies;
    for (const Tensor& band : materialized_tensors) {
      const auto [drive, energy] = ComputeSignedPower(band, p[exponent_], kAbsSmoothingEpsilon);
      drives.push_back(drive);
      energies.push_back(energy);
    }
    // Materialize these tensors so that the preceding stages run once, not once per use.
    materialized_tensors.insert(materialized_tensors.end(), drives.begin(), drives.end());
    materialized_tensors.insert(materialized_tensors.end(), energies.begin(), energies.end());
    materialized_tensors[0].GetTape().Materialize(materialized_tensors);

    TensorList responses =
        SolveSteadyState(energies,
                         {p[acceleration_], MakeInhibitionPool(bands.size(), p),
                          MakeInhibitionPool(bands.size(), p.CopyWithoutDerivatives())},
                         tolerance_);
    for (size_t i = 0; i < responses.size(); ++i) {
      // The rectifier is smoothed in proportion to the drive, which keeps weak responses linear.
      constexpr double kSmoothingFraction = 0.02;
      const Tensor rectified_activity = RectifySamples(responses[i]);
      const Tensor smoothing_factor = ComputeRatio(
          rectified_activity,
          ComputeWeightedSum({rectified_activity, energies[i]}, {1, kSmoothingFraction}));
      responses[i] = ComputeRatio(drives[i] * (smoothing_factor * rectified_activity), energies[i],
                                  0, (1 + kSmoothingFraction) * p[gains_[i / kOrientationCount]]);
    }
    return GroupBandsByScale(responses);
  }

  std::vector<ParameterId> GetParametersForScale(int scale_index) const override {
    return {knees_[scale_index], weights_[scale_index], gains_[scale_index]};
  }

  double GetTolerance() const override { return tolerance_; }

 private:
  // Returns H, including the weight of each target scale and the knee of each source scale.
  RecurrentInhibition::PoolingFunction MakeInhibitionPool(size_t scale_count,
                                                          const ParameterValues& p) const {
    CorticalInteraction::Kernel kernel = interaction_.MakeKernel(scale_count, p);
    for (size_t scale = 0; scale < scale_count; ++scale) {
      const auto compute_weight = [&](size_t source_scale_index) {
        return p[weights_[scale]] * Power(p[knees_[source_scale_index]], 1 - p[acceleration_]);
      };
      auto& [center_weight, coarser_weight, finer_weight] = kernel.scale_weights[scale];
      center_weight = center_weight * compute_weight(scale);
      if (scale > 0) coarser_weight = coarser_weight * compute_weight(scale - 1);
      if (scale + 1 < scale_count) finer_weight = finer_weight * compute_weight(scale + 1);
    }
    return [kernel](const TensorList& activity) {
      return FlattenBands(kernel(GroupBandsByScale(activity)));
    };
  }

  double tolerance_;
  ParameterId exponent_;
  ParameterId acceleration_;
  CorticalInteraction interaction_;
  std::vector<ParameterId> knees_;
  std::vector<ParameterId> weights_;
  std::vector<ParameterId> gains_;
};

}  // namespace

std::unique_ptr<Cortex> MakeWilsonCowanCortex(ParameterSet& parameters, double tolerance) {
  return std::make_unique<WilsonCowanCortex>(parameters, tolerance);
}

}  // namespace visfit
