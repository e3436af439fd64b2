// A Bayesian observer of speed, based on Stocker and Simoncelli (2006, Nature Neuroscience 9). It
// measures log speed with noise that increases as contrast decreases, and reports the posterior
// mode.
#include <cmath>
#include <numbers>

#include "models/base/autodiff_predictor.h"
#include "models/motion/speed_discrimination_model.h"
#include "visfit/core/input_error.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

struct Grating {
  double log_speed;     // ln(1 + speed / 0.3), with the speed in degrees per second.
  double log_contrast;  // ln(contrast / 0.5).
};

std::vector<Grating> ReadGratings(const Columns& trials, const char* speed_column,
                                  const char* contrast_column) {
  const std::vector<double> speeds = trials.GetNumericColumn(speed_column);
  std::vector<Grating> gratings;
  for (const double contrast : trials.GetNumericColumn(contrast_column)) {
    if (contrast <= 0 || contrast > 1) {  // Avoids formatting the location of every row.
      CheckInRange(trials.GetSourceLocation(gratings.size()),
                   StrFormat("{} (a fraction, not a percentage)", contrast_column), contrast,
                   {.min = 0, .max = 1, .is_min_open = true});
    }
    // A staircase procedure can produce negative speeds.
    gratings.push_back(
        {std::log1p(std::max(speeds[gratings.size()], 0.0) / 0.3), std::log(2 * contrast)});
  }
  return gratings;
}

class SpeedObserver final : public ModelBase<SpeedDiscriminationModel> {
 public:
  SpeedObserver(ConfigTable& /*config*/, ParameterSet& parameters)
      : ModelBase({.input_columns = {"ref_speed", "ref_contrast", "test_contrast"},
                   .reimplementation_source = "Stocker and Simoncelli"}),
        parameters_{parameters.DeclareParameter(
                        {.name = "noise",
                         .initial_value = 0.25,
                         .min = 0.02,
                         .max = 1,
                         .description = "SD of the measured log speed at a contrast of 0.5"}),
                    parameters.DeclareParameter(
                        {.name = "noise.exponent",
                         .kind = ParameterKind::kFraction,
                         .initial_value = 0.3,
                         .min = 0,
                         .max = 1,
                         .description = "exponent of the decrease of noise with contrast"}),
                    parameters.DeclareParameter(
                        {.name = "prior.slope",
                         .kind = ParameterKind::kReal,
                         .initial_value = 3,
                         .min = 0,
                         .max = 20,
                         .description = "slope of the negative log prior in log speed"}),
                    parameters.DeclareParameter(
                        {.name = "prior.curvature",
                         .kind = ParameterKind::kReal,
                         .initial_value = 0,
                         .min = -5,
                         .max = 5,
                         .description = "curvature of the negative log prior in log speed"})} {}

  std::unique_ptr<BatchPredictor> MakePredictor(const Columns& trials) const override {
    const std::vector<Grating> test_gratings = ReadGratings(trials, "level", "test_contrast");
    std::vector<std::array<Grating, 2>> rows;
    for (const Grating& reference : ReadGratings(trials, "ref_speed", "ref_contrast"))
      rows.push_back({test_gratings[rows.size()], reference});
    return MakeAutoDiffPredictor(
        parameters_, std::move(rows),
        []<typename T>(const auto& grating_pair, const std::array<T, 4>& parameter_values) -> T {
          const auto& [noise, exponent, slope, curvature] = parameter_values;
          T mean_difference(0);
          T variance(0);
          for (double sign = 1; const Grating& grating : grating_pair) {
            const T measurement_variance =
                noise * noise * exp(-2 * grating.log_contrast * exponent);
            const T gain = 1.0 / (1.0 + curvature * measurement_variance);
            // The posterior has no mode unless `gain` is positive.
            if (!(gain > 0.0)) return T(kNaN);
            mean_difference += sign * gain * (grating.log_speed - slope * measurement_variance);
            variance += gain * gain * measurement_variance;
            sign = -1;
          }
          return 0.5 * erfc(-mean_difference / sqrt(2.0 * variance));
        });
  }

 private:
  std::array<ParameterId, 4> parameters_;
};

}  // namespace

ModelFactory MakeSpeedObserverFactory() {
  return MakeModelFactory<SpeedObserver>(
      "speed-observer",
      "speed discrimination with a prior for slow motion, after Stocker and Simoncelli");
}

}  // namespace visfit
