#include <array>
#include <optional>

#include "models/cascade/cortex.h"
#include "models/cascade/cortical_interaction.h"
#include "models/cascade/layers.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// Computes gain * sign(y) * |y|^exponent / (semisaturation + H |y|^exponent) for each band y, where
// H is the interaction kernel. This form saturates, so it cannot produce the rising branch of a
// dipper function. With an excess exponent in the numerator, the response keeps increasing, like a
// psychophysical transducer.
class DivisiveNormalization final : public Cortex {
 public:
  DivisiveNormalization(ParameterSet& parameters, bool saturates)
      : exponent_(
            parameters.DeclareParameter({.name = "cortex.exponent",
                                         .initial_value = saturates ? 1.2 : 2,
                                         .min = 0.5,
                                         .max = 3,
                                         .description = "exponent of the band coefficients"})),
        interaction_(parameters) {
    std::array<double, kMaxScaleCount> initial_values{};
    for (int scale = 0; scale < kMaxScaleCount; ++scale)
      initial_values.at(scale) = (kMaxScaleCount - scale) / (saturates ? 100.0 : 1e6);
    semisaturations_ = DeclarePerScaleParameters(parameters,
                                                 {.name = "cortex.semisaturation",
                                                  .min = saturates ? 1e-5 : 1e-12,
                                                  .max = 5,
                                                  .description = "energy that halves the response"},
                                                 initial_values);
    gains_ = DeclareScaleGains(parameters);
    if (saturates) return;
    excess_exponent_ = parameters.DeclareParameter(
        {.name = "cortex.excess",
         .initial_value = 0.4,
         .min = 0.02,
         .max = 1.5,
         .description = "exponent of the response's growth above semisaturation"});
  }

  PyramidBands ComputeResponses(const PyramidBands& bands,
                                const ParameterValues& p) const override {
    PyramidBands responses(bands.size());
    PyramidBands energies(bands.size());
    for (size_t scale = 0; scale < bands.size(); ++scale) {
      for (const Tensor& band : bands[scale]) {
        const auto [drive, energy] = ComputeSignedPower(band, p[exponent_], kAbsSmoothingEpsilon);
        responses[scale].push_back(
            excess_exponent_ ? ComputeSignedPower(band, p[exponent_] + p[*excess_exponent_],
                                                  kAbsSmoothingEpsilon)
                                   .drive
                             : drive);
        energies[scale].push_back(energy);
      }
    }
    const PyramidBands pools = interaction_.MakeKernel(bands.size(), p)(energies);
    for (size_t scale = 0; scale < bands.size(); ++scale) {
      for (int orientation = 0; orientation < kOrientationCount; ++orientation) {
        Tensor& response = responses[scale][orientation];
        response = ComputeRatio(response, pools[scale][orientation], p[semisaturations_[scale]],
                                p[gains_[scale]]);
      }
    }
    return responses;
  }

  std::vector<ParameterId> GetParametersForScale(int scale_index) const override {
    return {semisaturations_[scale_index], gains_[scale_index]};
  }

 private:
  ParameterId exponent_;
  std::optional<ParameterId> excess_exponent_;
  CorticalInteraction interaction_;
  std::vector<ParameterId> semisaturations_;
  std::vector<ParameterId> gains_;
};

}  // namespace

std::unique_ptr<Cortex> MakeDivisiveNormalization(ParameterSet& parameters, bool saturates) {
  return std::make_unique<DivisiveNormalization>(parameters, saturates);
}

}  // namespace visfit
