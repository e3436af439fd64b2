// Based on Bayerl and Neumann (2004, Neural Computation 16). Feedback from MT enhances the V1
// matches that agree with it, which propagates the motion of corners along edges. The surround is
// visfit's extension.
#include <cmath>
#include <optional>

#include "models/motion/optical_flow_model.h"
#include "models/motion/v1_mt_network.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

// Divides the MT output by 1 + (surround activity / semisaturation)^exponent.
class Surround {
 public:
  explicit Surround(ParameterSet& parameters)
      : sigma_(parameters.DeclareParameter({.name = "surround.sigma",
                                            .initial_value = 100,
                                            .min = 20,
                                            .max = 400,
                                            .unit = "px",
                                            .description = "SD of the MT surround"})),
        semisaturation_(parameters.DeclareParameter(
            {.name = "surround.semisaturation",
             .initial_value = 0.05,
             .min = 0.003,
             .max = 1,
             .description = "surround activity that halves the output"})),
        exponent_(
            parameters.DeclareParameter({.name = "surround.exponent",
                                         .initial_value = 1.5,
                                         .min = 0.5,
                                         .max = 3,
                                         .description = "exponent of the surround activity"})) {}

  void ApplySuppression(VelocityPopulation& mt, const ParameterValues& p) const {
    const CellValues surround_activity =
        PoolSpatially(ComputeMeanActivity(mt), mt.GetLattice().spacing, p[sigma_].GetValue());
    mt.ShiftAndScale(
        CellValues(surround_activity.size()),
        TransformCellValues(
            surround_activity,
            [&](float mean) {
              return 1 / (1 + std::pow(kNominalVelocityCount * mean / p[semisaturation_].GetValue(),
                                       p[exponent_].GetValue()));
            }),
        0);
  }

 private:
  ParameterId sigma_;
  ParameterId semisaturation_;
  ParameterId exponent_;
};

class BayerlNeumann final : public ModelBase<OpticalFlowModel> {
 public:
  BayerlNeumann(ConfigTable& config, ParameterSet& parameters)
      : ModelBase({.reimplementation_source = "Bayerl and Neumann"}),
        network_(config, parameters),
        feedback_gain_(
            parameters.DeclareParameter({.name = "feedback",
                                         .initial_value = 100,
                                         .min = 1,
                                         .max = 3000,
                                         .description = "gain of MT's enhancement of V1"})),
        v1_sigma_(parameters.DeclareParameter({.name = "v1.sigma",
                                               .initial_value = 1.5,
                                               .min = 1,
                                               .max = 8,
                                               .unit = "px",
                                               .description = "SD of spatial pooling in V1"})),
        mt_sigma_(parameters.DeclareParameter({.name = "mt.sigma",
                                               .initial_value = 7.5,
                                               .min = 5,
                                               .max = 40,
                                               .unit = "px",
                                               .description = "SD of spatial pooling in MT"})),
        tuning_sigma_(parameters.DeclareParameter(
            {.name = "velocity.sigma",
             .initial_value = 17,
             .min = 5,
             .max = 45,
             .unit = "deg",
             .description = "SD of pooling over direction, and equally over log speed"})),
        inhibition_(parameters.DeclareParameter(
            {.name = "inhibition",
             .kind = ParameterKind::kFraction,
             .initial_value = 0.5,
             .min = 0,
             .max = 1,
             .description = "fraction of a cell's mean activity that is subtracted"})),
        semisaturation_(parameters.DeclareParameter(
            {.name = "semisaturation",
             .initial_value = 0.01,
             .min = 1e-4,
             .max = 1,
             .description = "semisaturation of a cell's total activity"})),
        baseline_(parameters.DeclareParameter(
            {.name = "baseline",
             .initial_value = 1e-6,
             .min = 1e-6,
             .max = 10,
             .description = "total resting activity of MT, which the readout includes"})) {
    if (config.GetBool("surround", /*default_value=*/false,
                       "whether a wide surround normalizes MT's output"))
      surround_.emplace(parameters);
  }

  void EstimateFlow(const Video& video, const ParameterValues& p,
                    const FlowCallback& callback) const override {
    const CellLattice v1_lattice = network_.MakeV1Lattice(video, p, 4 * p[v1_sigma_].GetValue());
    VelocityPopulation mt(network_.MakeMtLattice(video), network_.GetVelocityGrid(), 0);
    network_.ForEachMatch(
        video, v1_lattice, p, [&](VelocityPopulation& matches, const FloatImage& /*frame*/) {
          VelocityPopulation enhancement = InterpolatePopulation(mt, v1_lattice);
          enhancement.ScaleActivities(static_cast<float>(p[feedback_gain_].GetValue()), 1);
          matches.MultiplyActivities(enhancement);
          mt = ComputeAreaResponse(
              ComputeAreaResponse(std::move(matches), v1_lattice, p[v1_sigma_].GetValue(), p),
              mt.GetLattice(), p[mt_sigma_].GetValue(), p);
          if (surround_) surround_->ApplySuppression(mt, p);
          Tape tape;
          callback(ComputeMeanVelocity(tape, mt, p[baseline_].GetValue() / kNominalVelocityCount));
        });
  }

  double EstimateOperationCount() const override {
    return network_.EstimateOperationsPerPixel(150);
  }

 private:
  // Squares `input`, pools it over space and velocity, and normalizes each cell.
  VelocityPopulation ComputeAreaResponse(VelocityPopulation input, const CellLattice& lattice,
                                         double sigma, const ParameterValues& p) const {
    input.MultiplyActivities(input);
    VelocityPopulation pooled_activity = BlurVelocities(
        PoolSpatially(input, lattice, sigma), p[tuning_sigma_].GetValue() * std::numbers::pi / 180);
    const CellValues means = ComputeMeanActivity(pooled_activity);
    pooled_activity.ShiftAndScale(
        TransformCellValues(
            means, [fraction = p[inhibition_].GetValue()](float mean) { return -fraction * mean; }),
        TransformCellValues(means,
                            [semisaturation = p[semisaturation_].GetValue()](float mean) {
                              return 1 / (semisaturation + kNominalVelocityCount * mean);
                            }),
        0);
    return pooled_activity;
  }

  V1MtNetwork network_;
  ParameterId feedback_gain_;
  ParameterId v1_sigma_;
  ParameterId mt_sigma_;
  ParameterId tuning_sigma_;
  ParameterId inhibition_;
  ParameterId semisaturation_;
  ParameterId baseline_;
  std::optional<Surround> surround_;
};

}  // namespace

ModelFactory MakeBayerlNeumannFactory() {
  return MakeModelFactory<BayerlNeumann>(
      "bayerl-neumann", "V1 and MT with feedback and normalization, after Bayerl and Neumann");
}

}  // namespace visfit
