// The objective `relations` computes statistics of a model that correspond to known qualitative
// properties of human vision. It needs no data table.
#include <algorithm>
#include <cmath>

#include "core/math/statistics.h"
#include "objectives/base/model_probe.h"
#include "objectives/probes/attractor_statistics.h"
#include "objectives/psychophysics/observer_model.h"

namespace visfit {
namespace {

using ColumnOverrides = std::map<std::string, std::vector<double>>;

// Measures a model in variations of one row of base conditions.
class SimulatedExperiment {
 public:
  SimulatedExperiment(const Conditions& base_conditions, const ObserverFactory& observer_factory,
                      GroupValues p, const Executor& executor)
      : base_conditions_(base_conditions),
        observer_factory_(observer_factory),
        p_(p),
        executor_(executor) {}

  double GetBaseValue(const std::string& column) const {
    return base_conditions_.table.GetNumericColumnOrDefault(column, 0)[0];
  }
  bool HasContrastResponse() const { return observer_factory_.HasContrastResponse(); }

  // Returns the threshold in dB for each row of `overrides`.
  std::vector<double> ComputeThresholdsDb(const ColumnOverrides& overrides,
                                          double initial_threshold = 0.02) const {
    const size_t row_count = overrides.begin()->second.size();
    std::vector<double> thresholds_db;
    for (const Dual& value : MakeObserver(overrides)->ComputeLogThresholds(
             p_, std::vector(row_count, initial_threshold), executor_))
      thresholds_db.push_back(kDbPerNeper * value.GetValue());
    return thresholds_db;
  }

  // Returns the d′ at each of `contrasts`, without a mask.
  std::vector<Dual> ComputeDPrimes(const std::vector<double>& contrasts) const {
    return MakeObserver({{"mask_contrast", std::vector<double>(contrasts.size())}})
        ->ComputeDPrimes(p_, contrasts, executor_);
  }

  double ComputeUnmaskedThreshold() const {
    return std::exp(ComputeThresholdsDb({{"mask_contrast", {0}}})[0] / kDbPerNeper);
  }

  // Returns 32 * `threshold`, limited to 0.5. If `threshold` is 0.25 or more, contrast is taken to
  // be in multiples of the threshold, and no limit applies.
  static double ComputeHighContrast(double threshold) {
    return threshold < 0.25 ? std::min(32 * threshold, 0.5) : 32 * threshold;
  }

 private:
  std::unique_ptr<ObserverModel> MakeObserver(const ColumnOverrides& overrides) const {
    const size_t row_count = overrides.begin()->second.size();
    Conditions conditions = base_conditions_.SelectRows(std::vector<size_t>(row_count));
    std::vector<Table::Column> columns;
    for (const auto& [name, values] : overrides)
      columns.push_back({name, FormatNumericCells(values)});
    conditions.table = conditions.table.AddColumns(columns);
    return observer_factory_.MakeObserver(conditions, std::vector<int>(row_count));
  }

  const Conditions& base_conditions_;
  const ObserverFactory& observer_factory_;
  GroupValues p_;
  const Executor& executor_;
};

// Samples the CSF from 0.5 to 32 c/deg. Returns the peak frequency and the sensitivity loss in dB
// at each end of that range, or an empty vector if any threshold is NaN.
std::vector<double> MeasureCsfAtLuminance(const SimulatedExperiment& experiment, double luminance) {
  std::vector<double> frequencies;
  for (int step = -2; step <= 10; ++step) frequencies.push_back(std::exp2(step / 2.0));
  const std::vector<double> thresholds_db = experiment.ComputeThresholdsDb(
      {{"frequency", frequencies}, {"luminance", std::vector(frequencies.size(), luminance)}});
  if (std::ranges::any_of(thresholds_db,
                          [](double threshold_db) { return std::isnan(threshold_db); }))
    return {};
  const size_t peak_index = std::ranges::min_element(thresholds_db) - thresholds_db.begin();
  // The vertex of the parabola through the three samples around the peak, in samples.
  double peak_offset = 0;
  if (peak_index > 0 && peak_index + 1 < thresholds_db.size() &&
      std::isfinite(thresholds_db[peak_index - 1] + thresholds_db[peak_index + 1]))
    peak_offset = (thresholds_db[peak_index - 1] - thresholds_db[peak_index + 1]) /
                  (2 * (thresholds_db[peak_index - 1] - 2 * thresholds_db[peak_index] +
                        thresholds_db[peak_index + 1]));
  return {frequencies[peak_index] * std::exp2(peak_offset / 2),
          thresholds_db.front() - thresholds_db[peak_index],
          thresholds_db.back() - thresholds_db[peak_index]};
}

std::vector<double> MeasureCsf(const SimulatedExperiment& experiment) {
  return MeasureCsfAtLuminance(experiment, experiment.GetBaseValue("luminance"));
}

// Returns the rise of the peak frequency from 1/100 of the base luminance to the base luminance, in
// octaves, or an empty vector if either CSF is undefined.
std::vector<double> MeasurePeakShift(const SimulatedExperiment& experiment) {
  const std::vector<double> bright_csf = MeasureCsf(experiment);
  const std::vector<double> dim_csf =
      MeasureCsfAtLuminance(experiment, experiment.GetBaseValue("luminance") / 100);
  return bright_csf.empty() || dim_csf.empty() ? std::vector<double>()
                                               : std::vector{std::log2(bright_csf[0] / dim_csf[0])};
}

// Calls `kMeasure` with the unmasked threshold. Returns an empty vector if the model has no
// contrast response, or if the threshold is not in (1e-9, 1e9).
template <std::vector<double> (*kMeasure)(const SimulatedExperiment&, double threshold)>
std::vector<double> MeasureRelativeToThreshold(const SimulatedExperiment& experiment) {
  const double threshold =
      experiment.HasContrastResponse() ? experiment.ComputeUnmaskedThreshold() : kNaN;
  return threshold > 1e-9 && threshold < 1e9 ? kMeasure(experiment, threshold)
                                             : std::vector<double>();
}

// Returns `threshold` - the lowest threshold on pedestals of 0.5 to 2.8 times `threshold`, in dB.
std::vector<double> MeasureDipDepth(const SimulatedExperiment& experiment, double threshold) {
  std::vector<double> pedestals;
  for (int step = -2; step <= 3; ++step) pedestals.push_back(threshold * std::exp2(step / 2.0));
  const std::vector<double> thresholds_db =
      experiment.ComputeThresholdsDb({{"mask_contrast", pedestals}}, threshold);
  return {kDbPerNeper * std::log(threshold) - std::ranges::min(thresholds_db)};
}

// Returns the log-log regression slope of threshold on mask contrast, over four mask contrasts a
// factor of 1.6 apart.
std::vector<double> MeasureHandleSlope(const SimulatedExperiment& experiment, double threshold) {
  const double high_contrast = SimulatedExperiment::ComputeHighContrast(threshold);
  const std::vector<double> thresholds_db = experiment.ComputeThresholdsDb(
      {{"mask_contrast",
        {high_contrast / 4.096, high_contrast / 2.56, high_contrast / 1.6, high_contrast}}},
      high_contrast / 4);
  return {(3 * (thresholds_db[3] - thresholds_db[0]) + thresholds_db[2] - thresholds_db[1]) /
          (10 * kDbPerNeper * std::log(1.6))};
}

// Returns the decrease of the threshold, in dB, if the mask is rotated by 90 degrees, and the
// smaller of the decreases if its frequency is divided or multiplied by 4.
std::vector<double> MeasureMaskTuning(const SimulatedExperiment& experiment, double threshold) {
  const double high_contrast = SimulatedExperiment::ComputeHighContrast(threshold);
  const double orientation = experiment.GetBaseValue("orientation");
  const double frequency = experiment.GetBaseValue("frequency");
  const std::vector<double> thresholds_db = experiment.ComputeThresholdsDb(
      {{"mask_contrast", std::vector(4, high_contrast)},
       {"mask_orientation", {orientation, orientation + 90, orientation, orientation}},
       {"mask_frequency", {frequency, frequency, frequency / 4, 4 * frequency}}},
      high_contrast / 4);
  return {thresholds_db[0] - thresholds_db[1],
          thresholds_db[0] - std::max(thresholds_db[2], thresholds_db[3])};
}

// Returns the log-log slope of d′ over the octave of contrast below
// `ComputeHighContrast(threshold)`.
std::vector<double> MeasureResponseExponent(const SimulatedExperiment& experiment,
                                            double threshold) {
  const double high_contrast = SimulatedExperiment::ComputeHighContrast(threshold);
  const std::vector<Dual> d_primes = experiment.ComputeDPrimes({high_contrast / 2, high_contrast});
  return {std::log2(d_primes[1].GetValue() / d_primes[0].GetValue())};
}

struct Measurement {
  std::vector<std::string> statistic_names;
  std::vector<double> (*measure)(const SimulatedExperiment&);
  double threshold_count;  // The approximate number of thresholds that `measure` computes.
};

std::vector<Measurement> ListMeasurements() {
  return {{{"peak_frequency", "low_frequency_loss_db", "high_frequency_loss_db"}, MeasureCsf, 13},
          {{"peak_shift_octaves"}, MeasurePeakShift, 26},
          {{"dip_db"}, MeasureRelativeToThreshold<MeasureDipDepth>, 7},
          {{"handle_slope"}, MeasureRelativeToThreshold<MeasureHandleSlope>, 5},
          {{"orientation_tuning_db", "frequency_tuning_db"},
           MeasureRelativeToThreshold<MeasureMaskTuning>,
           5},
          {{"response_exponent"}, MeasureRelativeToThreshold<MeasureResponseExponent>, 2}};
}

class RelationsProbe final : public ModelProbe {
 public:
  RelationsProbe(const Conditions& base_conditions, const std::vector<Measurement>& measurements,
                 const CostFunctionContext& context)
      : base_conditions_(base_conditions),
        measurements_(measurements),
        observer_factory_(context.model, context.parameters, /*needs_d_prime=*/false) {
    const ProblemProperties threshold_properties =
        observer_factory_.MakeObserver(base_conditions, {0})->GetProperties();
    ProblemProperties problem{.relative_noise = threshold_properties.relative_noise};
    std::vector<std::string> statistic_names;
    for (const Measurement& measurement : measurements) {
      problem.operation_count +=
          (threshold_properties.operation_count + 1e4) * measurement.threshold_count;
      statistic_names.append_range(measurement.statistic_names);
    }
    InitializeProbe(std::move(statistic_names), problem, observer_factory_.GetNuisanceParameters());
  }

  Evaluation EvaluateCost(GroupValues p, Derivatives /*derivatives*/,
                          const Executor& executor) const override {
    const ParameterValues constant_values = p[0].CopyWithoutDerivatives();
    const SimulatedExperiment experiment(base_conditions_, observer_factory_, {&constant_values, 1},
                                         executor);
    Evaluation evaluation{.cost = 0};
    for (const Measurement& measurement : measurements_) {
      std::vector<double> values = measurement.measure(experiment);
      values.resize(measurement.statistic_names.size(), kNaN);
      evaluation.outputs.append_range(values);
    }
    return evaluation;
  }

 private:
  const Conditions& base_conditions_;
  const std::vector<Measurement>& measurements_;
  ObserverFactory observer_factory_;
};

// Keeps only the measurements that the requested statistics need, or all if none is requested.
std::unique_ptr<Objective> LoadObjective(const ConditionSettings& settings, int initial_state_count,
                                         const DataRequest& request) {
  std::vector<FileChecksum> files;
  const Conditions base_conditions = ParseConditions(
      Table("the base conditions of 'relations'", {}, {TableRecord()}), settings, {}, files);
  const std::vector<std::string>& requested_statistics = request.requested_statistics;
  std::vector<Measurement> measurements = ListMeasurements();
  std::erase_if(measurements, [&](const Measurement& measurement) {
    return !requested_statistics.empty() &&
           std::ranges::find_first_of(measurement.statistic_names, requested_statistics) ==
               measurement.statistic_names.end();
  });
  const auto make_probe =
      [base_conditions, measurements, initial_state_count,
       requested_statistics](const CostFunctionContext& context) -> std::unique_ptr<CostFunction> {
    if (const auto* const model = context.model.GetCapability<OdeModel>())
      return MakeAttractorProbe(*model, initial_state_count, requested_statistics);
    return std::make_unique<RelationsProbe>(base_conditions, measurements, context);
  };
  return std::make_unique<ProbeObjective>(make_probe,
                                          ObjectiveData{base_conditions.table, std::move(files)});
}

void DeclareParameters(const Model& model, const std::string& /*prefix*/, ParameterSet& parameters,
                       std::span<const std::string> /*data_set_names*/) {
  if (model.GetCapability<OdeModel>() == nullptr)
    ObserverFactory::DeclareParameters(model, parameters, /*needs_d_prime=*/false);
}

ObjectiveLoader MakeLoader(ConfigTable& config) {
  ConditionSettings settings = ReadConditionSettings(config);
  settings.value_sources.insert({{"frequency", 4.0}, {"luminance", 30.0}, {"mask", "grating"}});
  if (!settings.value_sources.contains("size")) settings.value_sources.emplace("sigma", 0.5);
  const int initial_state_count =
      config
          .GetInt("starts", {2, 10000},
                  "number of initial states from which a dynamical model is integrated")
          .value_or(kDefaultInitialStateCount);
  std::vector<std::string> statistic_names = GetAttractorStatisticNames();
  for (const Measurement& measurement : ListMeasurements())
    statistic_names.append_range(measurement.statistic_names);
  ObjectiveLoader loader = MakeProbeLoader(
      statistic_names, std::bind_front(LoadObjective, settings, initial_state_count));
  loader.declare_parameters = DeclareParameters;
  return loader;
}

}  // namespace

ObjectiveFactory MakeRelationsFactory() {
  std::vector<CapabilityId> capabilities = ObserverFactory::ListCapabilities();
  capabilities.push_back(GetCapabilityId<OdeModel>());
  return {"relations",
          "qualitative properties, without data: CSF shape, dipper function, attractors",
          std::move(capabilities), MakeLoader};
}

}  // namespace visfit
