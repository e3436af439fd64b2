// Based on Tlapale, Masson and Kornprobst (2010, Vision Research 50): two coupled neural fields in
// which motion signals propagate within regions of similar luminance.
#include <algorithm>
#include <cmath>

#include "core/math/root_finding.h"
#include "models/motion/optical_flow_model.h"
#include "models/motion/v1_mt_network.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

// Implements
//
//   dp/dt = -decay · p + S(input - inhibition · G ∗ Σp + diffusion · Δp)
//
// with time in units of 100 ms. p is the activity, S is the logistic function, G is a spatial
// Gaussian with an SD of `sigma` pixels, Σ sums over velocities, and Δ is the Laplacian over
// space and velocity.
struct NeuralField {
  double decay;
  double inhibition;
  double sigma;
  double diffusion;

  float ComputeRestingActivity() const {
    const auto compute_residual = [&](double log_activity) {
      const double activity = std::exp(log_activity);
      return std::log(
          decay * activity *
          (1 + std::exp(std::min(inhibition * kNominalVelocityCount * activity, 500.0))));
    };
    return static_cast<float>(std::exp(FindFirstRoot(compute_residual, -6, 1, 1e-9)));
  }

  // Uses explicit Euler steps of at most 1.5 / `max_rate`, where `max_rate` bounds the fastest rate
  // at the current activity. Sets `activity` to NaN if more than `kMaxStepCount` steps are
  // required.
  void IntegrateActivity(VelocityPopulation& activity, const VelocityPopulation& input,
                         double duration) const {
    constexpr double kMaxStepCount = 200;
    const VelocityGrid& grid = activity.GetVelocityGrid();
    const VelocityGrid default_grid;
    const int spacing = activity.GetLattice().spacing;
    const double laplacian_bound =
        2.0 / (spacing * spacing) +
        std::pow(default_grid.GetDirectionStep() / grid.GetDirectionStep(), 2) +
        std::pow(default_grid.GetLogSpeedStep() / grid.GetLogSpeedStep(), 2);
    for (double remaining_duration = duration; remaining_duration > 0;) {
      const CellValues shifts = TransformCellValues(
          PoolSpatially(ComputeMeanActivity(activity), spacing, sigma),
          [&](float mean) { return -inhibition * kNominalVelocityCount * mean; });
      const double max_rate =
          decay * (1 - std::ranges::min(shifts.GetSamples())) + diffusion * laplacian_bound;
      const double step_count = std::ceil(remaining_duration * max_rate / 1.5);
      if (!(step_count <= kMaxStepCount))
        return activity.ScaleActivities(1, static_cast<float>(kNaN));
      VelocityPopulation drive = ComputeVelocityLaplacian(activity);
      drive.AddWeightedActivities(1, ComputeSpatialLaplacian(activity));
      drive.AddWeightedActivities(1, input, static_cast<float>(diffusion));
      drive.ShiftAndScale(shifts, TransformCellValues(shifts, [](float /*shift*/) { return 1; }),
                          -60);
      drive.ApplyLogistic();
      const double step_size = remaining_duration / step_count;
      activity.AddWeightedActivities(static_cast<float>(step_size), drive,
                                     static_cast<float>(1 - decay * step_size));
      remaining_duration = step_count == 1 ? 0 : remaining_duration - step_size;
    }
  }
};

class Tlapale final : public ModelBase<OpticalFlowModel> {
 public:
  Tlapale(ConfigTable& config, ParameterSet& parameters)
      : ModelBase({.reimplementation_source = "Tlapale, Masson and Kornprobst"}),
        network_(config, parameters),
        decay_(parameters.DeclareParameter({.name = "decay",
                                            .initial_value = 2,
                                            .min = 0.5,
                                            .max = 8,
                                            .unit = "1/100 ms",
                                            .description = "decay rate of activity"})),
        input_gain_(
            parameters.DeclareParameter({.name = "input",
                                         .initial_value = 1,
                                         .min = 0.3,
                                         .max = 20,
                                         .description = "gain of the patch-matching input"})),
        feedback_gain_(
            parameters.DeclareParameter({.name = "feedback",
                                         .initial_value = 24,
                                         .min = 2,
                                         .max = 200,
                                         .description = "gain of the feedback from MT to V1"})),
        feedforward_gain_(parameters.DeclareParameter({.name = "forward",
                                                       .initial_value = 16,
                                                       .min = 4,
                                                       .max = 150,
                                                       .description = "gain from V1 to MT"})),
        inhibition_(parameters.DeclareParameter({.name = "inhibition",
                                                 .initial_value = 4,
                                                 .min = 1,
                                                 .max = 15,
                                                 .description = "weight of lateral inhibition"})),
        v1_diffusion_(parameters.DeclareParameter(
            {.name = "v1.diffusion",
             .initial_value = 6,
             .min = 0.5,
             .max = 15,
             .description = "diffusion over space and velocity in V1"})),
        mt_diffusion_(parameters.DeclareParameter(
            {.name = "mt.diffusion",
             .initial_value = 10,
             .min = 0.5,
             .max = 25,
             .description = "diffusion over space and velocity in MT"})),
        sigma_(
            parameters.DeclareParameter({.name = "sigma",
                                         .initial_value = 8,
                                         .min = 5,
                                         .max = 30,
                                         .unit = "px",
                                         .description = "SD of spatial pooling and inhibition"})),
        luminance_sigma_(
            parameters.DeclareParameter({.name = "likeness",
                                         .initial_value = 0.1,
                                         .min = 0.03,
                                         .max = 1,
                                         .description = "SD in luminance of MT's pooling"})) {}

  void EstimateFlow(const Video& video, const ParameterValues& p,
                    const FlowCallback& callback) const override {
    const auto get_gain = [&](ParameterId parameter) {
      return static_cast<float>(p[parameter].GetValue());
    };
    const double sigma = p[sigma_].GetValue();
    const NeuralField v1_field{p[decay_].GetValue(), p[inhibition_].GetValue(), sigma,
                               p[v1_diffusion_].GetValue()};
    NeuralField mt_field = v1_field;
    mt_field.diffusion = p[mt_diffusion_].GetValue();
    VelocityPopulation v1(network_.MakeV1Lattice(video, p, sigma), network_.GetVelocityGrid(),
                          v1_field.ComputeRestingActivity());
    VelocityPopulation mt(network_.MakeMtLattice(video), network_.GetVelocityGrid(),
                          mt_field.ComputeRestingActivity());
    const double duration = 10 / video.frames_per_second;
    network_.ForEachMatch(
        video, v1.GetLattice(), p, [&](VelocityPopulation& matches, const FloatImage& frame) {
          VelocityPopulation enhancement = InterpolatePopulation(mt, v1.GetLattice());
          enhancement.ScaleActivities(get_gain(input_gain_) * get_gain(feedback_gain_),
                                      get_gain(input_gain_));
          matches.MultiplyActivities(enhancement);
          v1_field.IntegrateActivity(v1, matches, duration);
          const BilateralGuideImage guide{frame, p[luminance_sigma_].GetValue()};
          VelocityPopulation pooled_activity = PoolSpatially(v1, mt.GetLattice(), sigma, &guide);
          pooled_activity.ScaleActivities(get_gain(feedforward_gain_), 0);
          mt_field.IntegrateActivity(mt, pooled_activity, duration);

          // Subtract slightly more than the minimum, so that differences due to rounding become
          // zero.
          pooled_activity.AddWeightedActivities(1, mt, 0);
          const CellValues min_activity = ComputeMinActivity(mt);
          pooled_activity.ShiftAndScale(
              TransformCellValues(min_activity, [](float value) { return -1.0001 * value; }),
              TransformCellValues(min_activity, [](float /*value*/) { return 1; }), 0);
          Tape tape;
          callback(ComputeMeanVelocity(tape, pooled_activity));
        });
  }

  double EstimateOperationCount() const override {
    return network_.EstimateOperationsPerPixel(400);
  }

 private:
  V1MtNetwork network_;
  ParameterId decay_;
  ParameterId input_gain_;
  ParameterId feedback_gain_;
  ParameterId feedforward_gain_;
  ParameterId inhibition_;
  ParameterId v1_diffusion_;
  ParameterId mt_diffusion_;
  ParameterId sigma_;
  ParameterId luminance_sigma_;
};

}  // namespace

ModelFactory MakeTlapaleFactory() {
  return MakeModelFactory<Tlapale>(
      "tlapale", "neural fields with luminance-gated diffusion of motion, after Tlapale et al.");
}

}  // namespace visfit
