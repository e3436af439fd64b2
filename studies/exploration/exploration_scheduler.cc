#include "studies/exploration/exploration_scheduler.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/base/text.h"
#include "studies/exploration/parameter_range.h"
#include "studies/verdict/evidence_collection.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

constexpr double kMaxStoredPointCount = 2e6;

double MeasureElapsedSeconds(const std::function<void()>& action) {
  const auto start_time = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count();
}

// Returns the wall-clock seconds per evaluation, including its statistics, with all threads busy.
// The measurement only decides whether a run starts; it never affects the results.
double MeasureEvaluationSeconds(const FitProblem& problem) {
  const ParameterSpace::Values parameter_values = problem.GetParameterSpace().ToParameterValues(
      problem.GetParameterSpace().GetInitialPoint(), /*compute_derivatives=*/false);
  const auto evaluate_once = [&](size_t /*index*/) {
    const Evaluation evaluation = problem.Evaluate(parameter_values, Derivatives::kNone);
    for (size_t k = 0; k < problem.GetSpec().objective_configs.size(); ++k)
      problem.ComputeStatistics(k, parameter_values, evaluation, kInfinity);
    return std::monostate();
  };
  const auto time_evaluations = [&](size_t evaluation_count, size_t /*index*/) {
    return MeasureElapsedSeconds([&] {
      ParallelMapInBlocks(problem.GetExecutor(), "timing.evaluations", evaluation_count,
                          evaluate_once);
    });
  };
  // The measurement runs as a task, so that all MPI ranks receive the same value.
  double seconds_per_evaluation = 0;
  RunWithoutCheckpointing([&] {
    for (size_t evaluation_count = 1;
         seconds_per_evaluation * static_cast<double>(evaluation_count) < 0.1;
         evaluation_count *= 4)
      seconds_per_evaluation = ParallelMap(problem.GetExecutor(), "timing.seconds", 1,
                                           std::bind_front(time_evaluations, evaluation_count))[0] /
                               static_cast<double>(evaluation_count);
  });
  return seconds_per_evaluation;
}

// Returns the operation count of one evaluation of all objectives, plus a fixed overhead.
double EstimateOperationCount(const FitProblem& problem) {
  double operation_count = 1e4;
  for (size_t k = 0; k < problem.GetSpec().objective_configs.size(); ++k)
    operation_count += problem.GetCostFunction(k).GetProperties().problem.operation_count;
  return operation_count;
}

void EnforceResourceLimits(const ExplorationConfig& config, double estimated_seconds,
                           const ResourceEstimate& combined_estimate) {
  CheckInRange(/*location=*/"", StrFormat("the stored point count of method '{}'", config.method),
               combined_estimate.stored_point_count, {0, kMaxStoredPointCount},
               StrFormat("it would take an estimated {}; lower 'points' to that limit, and raise "
                         "'max_hours' if needed",
                         FormatDuration(estimated_seconds)));
  if (estimated_seconds > 3600 * config.max_hours)
    throw InputError(
        "method '{}' would take an estimated {} for about {:.3g} evaluations, which exceeds "
        "max_hours = {}; reduce its size, or add max_hours = {:.0f} to its entry",
        config.method, FormatDuration(estimated_seconds), combined_estimate.evaluation_count,
        config.max_hours, std::ceil(estimated_seconds / 2400));
}

}  // namespace

ExplorationScheduler::ExplorationScheduler(const Study& study, uint64_t seed,
                                           std::span<ModelFit> fits, ProgressTracker& tracker)
    : study_(study), seed_(seed), tracker_(tracker) {
  for (const ExplorationConfig& config : study.explorations)
    WithErrorContext(config.source_location, [&] { ScheduleExploration(config, fits); });
}

void ExplorationScheduler::ScheduleExploration(const ExplorationConfig& config,
                                               std::span<ModelFit> fits) {
  std::vector<ModelFit*> selected_fits;
  for (ModelFit& fit : fits) {
    if (config.model_labels.empty() || std::ranges::contains(config.model_labels, fit.result.label))
      selected_fits.push_back(&fit);
  }
  // If no model has all of the parameters, all fits are kept, so that validating the first one
  // reports the missing parameter.
  const auto is_missing_parameter = [&](const ModelFit* fit) {
    return std::ranges::any_of(
        config.exploration->GetParameters(), [&](const Statistic& parameter) {
          return FindEntriesByName(fit->problem->GetParameterSpace(), parameter.name).empty();
        });
  };
  if (config.model_labels.empty() && !std::ranges::all_of(selected_fits, is_missing_parameter))
    std::erase_if(selected_fits, is_missing_parameter);
  double estimated_seconds = 0;
  ResourceEstimate combined_estimate;
  for (ModelFit* const fit : selected_fits) {
    ScheduledExploration& scheduled_exploration =
        schedule_.emplace_back(ScheduledExploration{config, *fit});
    std::ranges::copy_if(selected_fits, std::back_inserter(scheduled_exploration.competing_fits),
                         [&](const ModelFit* other_fit) {
                           return other_fit->result.level == fit->result.level &&
                                  other_fit->problem->GetSpec().weights ==
                                      fit->problem->GetSpec().weights;
                         });
    scheduled_exploration.resource_estimate =
        config.exploration->EstimateResources(MakeContext(scheduled_exploration));
    // One operation takes well under 10 ns, so the evaluation is timed only if the run time at 10
    // ns per operation exceeds `max_hours`, or if `kMaxStoredPointCount` is exceeded.
    if (1e-8 * scheduled_exploration.resource_estimate.evaluation_count *
                EstimateOperationCount(*fit->problem) >
            3600 * config.max_hours ||
        scheduled_exploration.resource_estimate.stored_point_count > kMaxStoredPointCount)
      estimated_seconds += scheduled_exploration.resource_estimate.evaluation_count *
                           MeasureEvaluationSeconds(*fit->problem);
    combined_estimate.evaluation_count += scheduled_exploration.resource_estimate.evaluation_count;
    combined_estimate.stored_point_count =
        std::max(combined_estimate.stored_point_count,
                 scheduled_exploration.resource_estimate.stored_point_count);
  }
  EnforceResourceLimits(config, estimated_seconds, combined_estimate);
}

ExplorationContext ExplorationScheduler::MakeContext(
    const ScheduledExploration& scheduled_exploration) const {
  return {scheduled_exploration.fit,
          scheduled_exploration.competing_fits,
          RandomStream(seed_).DeriveSubstream(
              0xe8910 + (&scheduled_exploration.config - study_.explorations.data())),
          StrFormat("{} of {}", scheduled_exploration.config.label,
                    scheduled_exploration.fit.result.FormatTitle()),
          tracker_,
          scheduled_exploration.fit.result.evidence};
}

bool ExplorationScheduler::IsScheduled(const ModelFit& fit) const {
  return std::ranges::any_of(schedule_, [&](const ScheduledExploration& scheduled_exploration) {
    return &scheduled_exploration.fit == &fit;
  });
}

bool ExplorationScheduler::NeedsOptimum(const ModelFit& fit) const {
  return std::ranges::any_of(schedule_, [&](const ScheduledExploration& scheduled_exploration) {
    return &scheduled_exploration.fit == &fit &&
           scheduled_exploration.resource_estimate.needs_optimum;
  });
}

// Bad input that is detected only after fitting is returned as an error, so that the remaining
// results of the run are not lost.
std::expected<ExplorationResult, std::string> ExplorationScheduler::RunExploration(
    const ScheduledExploration& scheduled_exploration) const {
  const auto has_failed = [](const ModelFit* fit) { return !std::isfinite(fit->result.cost); };
  if (scheduled_exploration.resource_estimate.needs_optimum &&
      std::ranges::any_of(scheduled_exploration.competing_fits, has_failed))
    return std::unexpected("the method requires an optimum, and a fit has no finite cost");
  try {
    return scheduled_exploration.config.exploration->RunExploration(
        MakeContext(scheduled_exploration));
  } catch (const InputError& error) {
    return std::unexpected(error.what());
  }
}

void ExplorationScheduler::RunAllExplorations() const {
  for (const ScheduledExploration& scheduled_exploration : schedule_) {
    if (scheduled_exploration.resource_estimate.is_joint &&
        scheduled_exploration.competing_fits[0] != &scheduled_exploration.fit)
      continue;
    std::expected<ExplorationResult, std::string> outcome;
    const double elapsed_seconds =
        MeasureElapsedSeconds([&] { outcome = RunExploration(scheduled_exploration); });
    ExplorationResult& result = scheduled_exploration.fit.result.explorations.emplace_back(
        outcome ? *std::move(outcome)
                : ExplorationResult{.findings = {StrFormat("No result: {}.", outcome.error())}});
    result.method = scheduled_exploration.config.method;
    result.label = scheduled_exploration.config.label;
    result.settings = scheduled_exploration.config.settings;
    result.elapsed_seconds = elapsed_seconds;
    if (result.method_description.empty())
      result.method_description = scheduled_exploration.config.method_description;
    UpdateVerdict(scheduled_exploration.fit.result);
  }
}

}  // namespace visfit
