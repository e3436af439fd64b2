#include "visfit/studies/exploration.h"

#include <algorithm>
#include <ranges>

#include "core/base/text.h"
#include "studies/exploration/mapping/point_evaluator.h"

namespace visfit {
namespace {

// Returns an evaluator with one range for each element of `values`, in the same order.
PointEvaluator MakePointEvaluator(const ModelFit& fit, const NamedValues& values) {
  const ParameterSpace& space = fit.problem->GetParameterSpace();
  const std::vector<std::string> entry_names = space.GetEntryNames();
  std::vector<ParameterRange> ranges;
  for (const std::string& name : std::views::keys(values)) {
    const auto entry_index = std::ranges::find(entry_names, name) - entry_names.begin();
    if (entry_index == std::ssize(entry_names))
      throw InputError("unknown parameter '{}'; {}", name, FormatSuggestion(name, entry_names));
    RequireUntiedEntry(space.GetEntries()[entry_index]);
    ranges.push_back({static_cast<int>(entry_index), name});
  }
  return {fit, std::move(ranges), /*should_refit=*/false};
}

// Returns NaN for the cost and the margin if an element of `point` is invalid for its parameter.
PointResult EvaluateIfValid(const ModelFit& fit, const PointEvaluator& evaluator,
                            const Point& point) {
  const auto is_valid = [&](const ParameterRange& range, double value) {
    return fit.problem->GetParameterSpace()
        .GetEntries()[range.entry_index]
        .declaration.IsValidValue(value);
  };
  return std::ranges::equal(evaluator.GetRanges(), point, is_valid) ? evaluator.EvaluatePoint(point)
                                                                    : PointResult();
}

}  // namespace

const FitResult& ExplorationContext::GetFitResult() const { return fit.result; }

const Executor& ExplorationContext::BeginActivity(size_t pass_count) const {
  tracker.BeginActivity(activity_name, pass_count);
  return fit.problem->GetExecutor();
}

PointEvaluation ExplorationContext::EvaluatePoint(const NamedValues& values) const {
  const PointResult result = EvaluateIfValid(fit, MakePointEvaluator(fit, values),
                                             std::ranges::to<Point>(std::views::values(values)));
  return {result.cost, result.min_margin.margin};
}

void ExplorationContext::ReportPoint(const NamedValues& values) const {
  const PointEvaluator evaluator = MakePointEvaluator(fit, values);
  const auto point = std::ranges::to<Point>(std::views::values(values));
  const PointResult result = EvaluateIfValid(fit, evaluator, point);
  evaluator.RecordEvidence({&point, 1}, {&result, 1}, *this);
}

Registry<ExplorationFactory> MakeBuiltinExplorations() {
  Registry<ExplorationFactory> registry("method");
  VISFIT_REGISTER(registry, MakeSweepFactory);
  VISFIT_REGISTER(registry, MakeRegionFactory);
  VISFIT_REGISTER(registry, MakeProfileFactory);
  VISFIT_REGISTER(registry, MakeBootstrapFactory);
  VISFIT_REGISTER(registry, MakePosteriorFactory);
  VISFIT_REGISTER(registry, MakeSensitivityAnalysisFactory);
  VISFIT_REGISTER(registry, MakeContinuationFactory);
  VISFIT_REGISTER(registry, MakeDiscriminationFactory);
  VISFIT_REGISTER(registry, MakeRecoveryFactory);
  return registry;
}

}  // namespace visfit
