// The objective `defocus` simulates the experiment of Bruner and Potter: three groups start viewing
// an image at different times while it comes into focus. It has no data and zero cost. Its
// statistics are paired comparisons of the groups on the same trials.
#include <algorithm>
#include <array>
#include <cmath>

#include "models/recognition/scene.h"
#include "objectives/base/model_probe.h"
#include "visfit/core/format.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

constexpr int kTrialsPerTask = 250;

// The "snapshot" group sees only the frame at which accuracy is compared. The other groups view
// continuously until the last step.
constexpr std::array kGroupNames = {"early", "middle", "late", "snapshot"};
constexpr size_t kContinuousGroupCount = 3;

// Each difference has three statistics: its mean, its standard error (suffix "_se"), and their
// ratio (suffix "_z").
constexpr std::array kDifferenceNames = {"first_rise", "second_rise", "rise", "snapshot_gain",
                                         "time_saved"};
// The measures of a trial are the accuracy of each group and the recognition time of each
// continuous group (`kMeanCount` values), followed by the differences.
constexpr size_t kMeanCount = kGroupNames.size() + kContinuousGroupCount;
constexpr size_t kMeasureCount = kMeanCount + kDifferenceNames.size();

std::vector<std::string> GetStatisticNames() {
  std::vector<std::string> names;
  names.reserve(kMeanCount + 3 * kDifferenceNames.size());
  for (size_t k = 0; k < kMeanCount; ++k)
    names.push_back(StrFormat("{}_{}", k < kGroupNames.size() ? "accuracy" : "time",
                              kGroupNames.at(k % kGroupNames.size())));
  for (const std::string name : kDifferenceNames)
    names.insert(names.end(), {name, name + "_se", name + "_z"});
  return names;
}

// Returns 1 / n if the target is among the n highest, tied scores, NaN if its score is NaN, and
// otherwise 0. The tolerance makes sums that differ only in the order of their terms count as tied.
double ComputeAccuracy(std::span<const double> scores, int target_index) {
  const double tolerance = 1e-10 * (1 + std::abs(scores[target_index]));
  int tie_count = 0;
  for (const double score : scores) {
    if (score > scores[target_index] + tolerance) return 0;
    tie_count += score >= scores[target_index] - tolerance ? 1 : 0;
  }
  return tie_count > 0 ? 1.0 / tie_count : kNaN;
}

// Returns the observation interval of each group. With 60 steps the groups start at steps 1, 31 and
// 46, and are compared at step 50.
std::array<ObservationInterval, kGroupNames.size()> MakeObservationIntervals(
    const GenerativeParameters& generative_parameters) {
  const int comparison_step = (5 * generative_parameters.step_count + 3) / 6;
  std::array<ObservationInterval, kGroupNames.size()> intervals = {
      {{1, generative_parameters.step_count},
       {generative_parameters.step_count / 2 + 1, generative_parameters.step_count},
       {3 * generative_parameters.step_count / 4 + 1, generative_parameters.step_count},
       {comparison_step, comparison_step}}};
  for (ObservationInterval& interval : intervals)
    interval.scores.resize(static_cast<size_t>(interval.last_step - interval.first_step + 1) *
                           generative_parameters.object_count);
  return intervals;
}

// The sums or the means of a measure and of its square.
struct Moments {
  double first = 0;
  double second = 0;
};

// Sums over simulated trials.
struct TrialSums {
  std::array<Moments, kMeasureCount> measures{};
  std::vector<double> accuracies;  // One value per step for each continuous group in turn.
};

// Simulates the trials with indices in [`first_trial_index`, `end_trial_index`).
TrialSums RunTrials(const RecognitionModel& model, const ParameterValues& p,
                    const GenerativeParameters& generative_parameters, const RandomStream& random,
                    int first_trial_index, int end_trial_index) {
  RecognitionScene scene{generative_parameters};
  auto intervals = MakeObservationIntervals(generative_parameters);
  const int comparison_step = intervals.back().first_step;
  TrialSums sums{.accuracies =
                     std::vector<double>(kContinuousGroupCount * generative_parameters.step_count)};
  for (int trial_index = first_trial_index; trial_index < end_trial_index; ++trial_index) {
    scene.SampleTrial(random.DeriveSubstream(2 * uint64_t{static_cast<unsigned>(trial_index)}));
    model.ComputeObjectScores(
        scene, p, random.DeriveSubstream(2 * uint64_t{static_cast<unsigned>(trial_index)} + 1),
        intervals);
    std::array<double, kGroupNames.size()> group_accuracies{};
    // A recognition time is the first step from which the accuracy stays at 1, but not earlier than
    // the first step of the "late" group.
    std::array<double, kGroupNames.size()> recognition_times{};
    for (size_t group_index = 0; group_index < intervals.size(); ++group_index) {
      const ObservationInterval& interval = intervals.at(group_index);
      recognition_times.at(group_index) = intervals[kContinuousGroupCount - 1].first_step;
      for (int step = interval.first_step; step <= interval.last_step; ++step) {
        const double step_accuracy =
            ComputeAccuracy(std::span(interval.scores)
                                .subspan(static_cast<size_t>(step - interval.first_step) *
                                             generative_parameters.object_count,
                                         generative_parameters.object_count),
                            scene.target_object_index);
        if (step == comparison_step) group_accuracies.at(group_index) = step_accuracy;
        if (step_accuracy < 1)
          recognition_times.at(group_index) =
              std::max<double>(recognition_times.at(group_index), step + 1);
        if (group_index < kContinuousGroupCount)
          sums.accuracies[group_index * generative_parameters.step_count + step - 1] +=
              step_accuracy;
      }
    }
    const auto [early_accuracy, middle_accuracy, late_accuracy, snapshot_accuracy] =
        group_accuracies;
    const std::array<double, kMeasureCount> measures = {
        early_accuracy,
        middle_accuracy,
        late_accuracy,
        snapshot_accuracy,
        recognition_times[0],
        recognition_times[1],
        recognition_times[2],
        middle_accuracy - early_accuracy,
        late_accuracy - middle_accuracy,
        late_accuracy - early_accuracy,
        snapshot_accuracy - early_accuracy,
        recognition_times[0] - recognition_times[2]};
    for (size_t k = 0; k < kMeasureCount; ++k) {
      sums.measures.at(k).first += measures.at(k);
      sums.measures.at(k).second += measures.at(k) * measures.at(k);
    }
  }
  return sums;
}

// Returns the declarations of the fields of `GenerativeParameters`, in field order.
std::vector<ParameterDeclaration> ListGenerativeParameters() {
  constexpr ParameterKind kInteger = ParameterKind::kInteger;
  constexpr ParameterKind kProbability = ParameterKind::kFraction;
  return {
      {"objects", kInteger, 16, 2, 256, "", "number of candidate objects, of which one is shown"},
      {"features", kInteger, 32, 8, 512, "", "number of features that an image may have"},
      {"steps", kInteger, 60, 10, 600, "s", "number of steps until the image is in focus"},
      {"density", kProbability, 0.25, 0.05, 0.5, "",
       "fraction of the features linked to each object"},
      {"weight", kProbability, 0.9, 0.5, 0.99, "",
       "probability that an object causes a linked feature"},
      {"leak", kProbability, 0.05, 0.001, 0.3, "", "probability of a feature without a cause"},
      {"artefact", kProbability, 0.3, 0.01, 0.5, "", "probability that blur mimics a feature"},
      {"persistence", kProbability, 0.98, 0, 1, "",
       "probability that an artefact persists for one step"}};
}

void DeclareParameters(const Model& /*model*/, const std::string& /*prefix*/,
                       ParameterSet& parameters, std::span<const std::string> /*data_set_names*/) {
  for (ParameterDeclaration& declaration : ListGenerativeParameters()) {
    declaration.is_fixed = true;
    parameters.GetOrDeclareParameter(std::move(declaration));
  }
  DeclareSeedParameter(parameters);
}

class DefocusProbe final : public CostFunctionBase {
 public:
  DefocusProbe(int trial_count, const CostFunctionContext& context)
      : model_(*context.model.GetCapability<RecognitionModel>()), trial_count_(trial_count) {
    for (const ParameterDeclaration& declaration : ListGenerativeParameters())
      parameters_.push_back(context.parameters.GetParameter(declaration.name));
    parameters_.push_back(context.parameters.GetParameter(kSeedParameterName));
    SetProperties({.problem = {.operation_count = 3e4 * trial_count, .is_discontinuous = true},
                   .output_count = 2 * kMeasureCount,
                   .nuisance_parameters = parameters_});
  }

  // The outputs are the serialized mean `Moments` of each measure, followed by the mean accuracies.
  Evaluation EvaluateCost(GroupValues p, Derivatives /*derivatives*/,
                          const Executor& executor) const override {
    const GenerativeParameters generative_parameters = GetGenerativeParameters(p[0]);
    if (!IsValidConfiguration(generative_parameters))
      return {.cost = 0, .outputs = std::vector(2 * kMeasureCount, kNaN)};
    const auto run_task = [&](size_t task_index) {
      const int first_trial_index = static_cast<int>(task_index) * kTrialsPerTask;
      return RunTrials(model_, p[0], generative_parameters,
                       MakeRandomStream(p[0][parameters_.back()]), first_trial_index,
                       std::min(trial_count_, first_trial_index + kTrialsPerTask));
    };
    TrialSums total_sums{.accuracies = std::vector<double>(kContinuousGroupCount *
                                                           generative_parameters.step_count)};
    for (const TrialSums& task_sums :
         ParallelMap(executor, "defocus.trials",
                     (trial_count_ + kTrialsPerTask - 1) / kTrialsPerTask, run_task)) {
      for (size_t k = 0; k < kMeasureCount; ++k) {
        total_sums.measures.at(k).first += task_sums.measures.at(k).first;
        total_sums.measures.at(k).second += task_sums.measures.at(k).second;
      }
      std::ranges::transform(task_sums.accuracies, total_sums.accuracies,
                             total_sums.accuracies.begin(), std::plus());
    }
    Evaluation evaluation{.cost = 0};
    for (const Moments& sums : total_sums.measures) Serialize(sums, evaluation.outputs);
    evaluation.outputs.append_range(total_sums.accuracies);
    for (double& sum : evaluation.outputs) sum /= trial_count_;
    return evaluation;
  }

  FitStatistics ComputeStatistics(GroupValues p, std::span<const double> outputs,
                                  double /*fitted_parameter_count*/) const override {
    std::vector<double> values;
    for (size_t k = 0; k < kMeasureCount; ++k) {
      const auto [mean, mean_square] = Deserialize<Moments>(outputs);
      values.push_back(mean);
      if (k < kMeanCount) continue;
      const double standard_error =
          std::sqrt(std::abs(mean_square - mean * mean) / (trial_count_ - 1));
      values.insert(values.end(), {standard_error, mean == 0 ? 0 : mean / standard_error});
    }
    FitStatistics fit_statistics = MakeNamedStatistics(GetStatisticNames(), values);
    if (!outputs.empty())
      fit_statistics.charts = {MakeAccuracyChart(GetGenerativeParameters(p[0]), outputs)};
    return fit_statistics;
  }

 private:
  GenerativeParameters GetGenerativeParameters(const ParameterValues& p) const {
    const auto get_value = [&](size_t k) { return p[parameters_[k]].GetValue(); };
    const auto get_integer = [&](size_t k) {
      return static_cast<int>(std::clamp(get_value(k), 0.0, 1e5));
    };
    return {get_integer(0), get_integer(1), get_integer(2), get_value(3),
            get_value(4),   get_value(5),   get_value(6),   get_value(7)};
  }

  // A study may widen the parameter bounds. This check excludes feature probabilities of 0 or 1,
  // counts that are too small for the experiment, and counts above `kMaxDimension`, which would
  // exhaust memory.
  static bool IsValidConfiguration(const GenerativeParameters& generative_parameters) {
    constexpr int kMaxDimension = 4096;
    return generative_parameters.object_count >= 2 && generative_parameters.feature_count >= 1 &&
           generative_parameters.step_count >= 10 &&
           std::max({generative_parameters.object_count, generative_parameters.feature_count,
                     generative_parameters.step_count}) <= kMaxDimension &&
           generative_parameters.ComputeFeatureProbability(/*is_caused=*/false) > 0 &&
           generative_parameters.ComputeFeatureProbability(/*is_caused=*/true) < 1;
  }

  Chart MakeAccuracyChart(const GenerativeParameters& generative_parameters,
                          std::span<const double> accuracies) const {
    Chart chart{"Recognition accuracy as the image comes into focus",
                StrFormat("All groups see the same {} simulated trials. The vertical line marks "
                          "the time of comparison.",
                          trial_count_),
                {"time (s)"},
                {"accuracy"}};
    const auto intervals = MakeObservationIntervals(generative_parameters);
    for (size_t group_index = 0; group_index < kContinuousGroupCount; ++group_index) {
      for (int step = intervals.at(group_index).first_step;
           step <= generative_parameters.step_count; ++step)
        chart.AddPoint(StrFormat("starts at {} s", intervals.at(group_index).first_step),
                       SeriesType::kLine, step,
                       accuracies[group_index * generative_parameters.step_count + step - 1]);
    }
    for (const double y : {0.0, 1.0})
      chart.AddPoint("", SeriesType::kRule, intervals.back().first_step, y);
    return chart;
  }

  const RecognitionModel& model_;
  int trial_count_;
  // The generative parameters in field order, followed by the seed.
  std::vector<ParameterId> parameters_;
};

ObjectiveLoader MakeLoader(ConfigTable& config) {
  const int trial_count =
      config.GetInt("trials", {100, 10000000}, "number of simulated trials (default 4000)")
          .value_or(4000);
  ObjectiveLoader loader =
      MakeProbeLoader(GetStatisticNames(), [trial_count](const DataRequest& /*request*/) {
        return std::make_unique<ProbeObjective>([trial_count](const CostFunctionContext& context) {
          return std::make_unique<DefocusProbe>(trial_count, context);
        });
      });
  loader.declare_parameters = DeclareParameters;
  return loader;
}

}  // namespace

ObjectiveFactory MakeDefocusFactory() {
  return {"defocus",
          "recognition of an image that comes into focus (Bruner and Potter)",
          {GetCapabilityId<RecognitionModel>()},
          MakeLoader};
}

}  // namespace visfit
