// The "region" exploration: maps the set of parameter values that meet all acceptance criteria.
#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "optimizers/feasibility/feasible_region.h"
#include "studies/exploration/mapping/parameter_map_plotter.h"
#include "studies/exploration/mapping/point_evaluator.h"
#include "studies/fitting/stochastic_validation.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

constexpr size_t kMaxParameterCount = 8;
constexpr size_t kMaxStoredPointCount = 5000;
constexpr size_t kMaxListedComponentCount = 8;

// Returns a sample whose `outputs` are the serialized result at `unit_point`.
FeasibilitySample EvaluateSample(const PointEvaluator& evaluator, const Point& unit_point) {
  const PointResult result = evaluator.EvaluatePoint(evaluator.ToParameterValues(unit_point));
  FeasibilitySample sample{.margin = result.min_margin.margin,
                           .criterion_index = result.min_margin.criterion_index};
  Serialize(result, sample.outputs);
  return sample;
}

PointResult DeserializePointResult(const FeasibilitySample& sample) {
  std::span<const double> buffer = sample.outputs;
  return Deserialize<PointResult>(buffer);
}

// Converts an acceptance region from unit coordinates to findings, tables and charts in parameter
// units.
class RegionResultBuilder {
 public:
  RegionResultBuilder(const PointEvaluator& evaluator, const FeasibleRegion& region)
      : evaluator_(evaluator), region_(region) {}

  ExplorationResult BuildResult(const ExplorationContext& context) && {
    const auto component_count = static_cast<int64_t>(region_.components.size());
    result_.statistics = {
        kComponentCountStatistic.MakeStatistic(static_cast<double>(component_count)),
        {"share", region_.volume_fraction,
         std::max(region_.volume_fraction - 1.96 * region_.standard_error, 0.0),
         std::min(region_.volume_fraction + 1.96 * region_.standard_error, 1.0)},
        {"share_error", region_.standard_error},
        {"volume", region_.volume_fraction * ComputeBoxVolume()},
        {"least_piece", region_.min_detectable_fraction}};
    AddFinding(
        component_count == 0
            ? "No accepted parametrization was found in the search box."
            : StrFormat(
                  "The accepted parametrizations form {}, with {:.3g} % ± {:.2g} % of the volume "
                  "of the search box. They meet the criteria, but are not a confidence region.",
                  FormatCount(component_count, "connected component"),
                  100 * region_.volume_fraction, 100 * region_.standard_error));
    AddFinding(
        StrFormat("A component with less than {:.2g} % of the volume ({:.2g} % of each side) could "
                  "have been missed.",
                  100 * region_.min_detectable_fraction,
                  100 * std::pow(region_.min_detectable_fraction,
                                 1 / static_cast<double>(evaluator_.GetRanges().size()))));
    if (region_.nan_fraction > 0)
      AddFinding(StrFormat("The criteria are undefined in {:.2g} % of the search box.",
                           100 * region_.nan_fraction));
    if (component_count > 1 && IsStochastic(*context.fit.problem))
      AddFinding(
          "Simulation noise perturbs the boundary, so small components may be fragments of a "
          "larger one.");
    AddRangeTable();
    AddBoundaryTable();
    AddPointTable(context);
    result_.findings.append_range(evaluator_.FormatNotes());
    return std::move(result_);
  }

 private:
  void AddFinding(std::string finding) { result_.findings.push_back(std::move(finding)); }

  // Returns the volume of the search box in parameter units. A log-scaled range contributes its
  // length in the natural logarithm, and a discrete range contributes its value count.
  double ComputeBoxVolume() const {
    double volume = 1;
    for (const ParameterRange& range : evaluator_.GetRanges())
      volume *=
          std::isfinite(range.GetValueCount())
              ? range.GetValueCount()
              : (range.is_log ? std::log(range.upper / range.lower) : range.upper - range.lower);
    return volume;
  }

  std::string GetCriterionName(const FeasibilitySample& sample) const {
    return sample.criterion_index < 0 ? "the box"
                                      : evaluator_.GetCriterionNames()[sample.criterion_index];
  }

  void AddRangeTable() {
    ResultTable table{"ranges", TableRole::kSummary};
    for (size_t k = 0; k < evaluator_.GetRanges().size() && !region_.components.empty(); ++k)
      result_.parameter_intervals.push_back({evaluator_.GetRanges()[k].name});
    for (size_t component_number = 1;
         const FeasibleRegion::Component& component : region_.components) {
      for (size_t k = 0; k < component.extreme_samples.size(); ++k) {
        const ParameterRange& range = evaluator_.GetRanges()[k];
        const auto& [min_sample, max_sample] = component.extreme_samples[k];
        Statistic& overall_interval = result_.parameter_intervals[k];
        overall_interval.lower =
            std::fmin(overall_interval.lower, range.ToValue(min_sample.unit_point[k]));
        overall_interval.upper =
            std::fmax(overall_interval.upper, range.ToValue(max_sample.unit_point[k]));
        if (component_number > kMaxListedComponentCount) continue;
        table.AddRow({{"piece", static_cast<double>(component_number)},
                      {"share", component.volume_fraction},
                      {"error", component.standard_error},
                      {"parameter", range.name},
                      {"from", range.ToValue(min_sample.unit_point[k])},
                      {"to", range.ToValue(max_sample.unit_point[k])},
                      {"bounded_below_by", GetCriterionName(min_sample)},
                      {"bounded_above_by", GetCriterionName(max_sample)}});
      }
      ++component_number;
    }
    result_.tables.push_back(std::move(table));
  }

  void AddBoundaryTable() {
    ResultTable table{"boundary"};
    for (const FeasibilitySample& sample : region_.boundary_samples) {
      const Point values = evaluator_.ToParameterValues(sample.unit_point);
      std::vector<ResultTable::Cell> cells =
          evaluator_.MakeTableRow(values, DeserializePointResult(sample));
      cells.emplace_back("criterion", GetCriterionName(sample));
      table.AddRow(std::move(cells));
      plotted_points_.push_back(values);
      categories_.push_back("boundary of " + GetCriterionName(sample));
    }
    result_.tables.push_back(std::move(table));
  }

  void AddPointTable(const ExplorationContext& context) {
    ResultTable table{"points"};
    std::vector<Point> values;
    std::vector<PointResult> point_results;
    size_t total_sample_count = 0;
    for (const FeasibleRegion::Component& component : region_.components)
      total_sample_count += component.samples.size();
    for (size_t component_number = 1;
         const FeasibleRegion::Component& component : region_.components) {
      for (size_t i = 0; i < component.samples.size();
           i += 1 + std::min(total_sample_count / kMaxStoredPointCount,
                             component.samples.size() / 100)) {
        const FeasibilitySample& sample = component.samples[i];
        std::vector<ResultTable::Cell> cells = evaluator_.MakeTableRow(
            values.emplace_back(evaluator_.ToParameterValues(sample.unit_point)),
            point_results.emplace_back(DeserializePointResult(sample)));
        cells.insert(cells.end(),
                     {{"margin", sample.margin}, {"piece", static_cast<double>(component_number)}});
        table.AddRow(std::move(cells));
        plotted_points_.push_back(values.back());
        categories_.push_back(component_number < 5 ? StrFormat("component {}", component_number)
                                                   : "smaller components");
      }
      ++component_number;
    }
    result_.tables.push_back(std::move(table));
    evaluator_.RecordEvidence(values, point_results, context);
    if (!plotted_points_.empty())
      ParameterMapPlotter{evaluator_.GetRanges(), plotted_points_}.PlotCategories(
          "accepted", categories_, result_.charts);
  }

  const PointEvaluator& evaluator_;
  const FeasibleRegion& region_;
  ExplorationResult result_;
  std::vector<Point> plotted_points_;
  std::vector<std::string> categories_;
};

class RegionExploration final : public Exploration {
 public:
  explicit RegionExploration(ConfigTable& config)
      : range_config_(config),
        point_count_(
            config.GetInt("points", {100, 2000000},
                          "number of sampled points; an equal number refines the boundary")),
        should_refit_(ReadRefitOption(config)) {}

  std::vector<Statistic> GetParameters() const override { return range_config_.GetParameters(); }

  ResourceEstimate EstimateResources(const ExplorationContext& context) const override {
    const PointEvaluator evaluator = MakePointEvaluator(context.fit);
    if (evaluator.GetCriterionNames().empty())
      throw InputError(
          "method 'region' needs criteria; set an objective's 'accept', or provide standard errors "
          "for its data");
    // If there are data to fit, the optimum is required, because it may lie in a component that is
    // too small to be found by sampling.
    return {!context.fit.problem->GetFittedObjectiveIndices().empty(),
            evaluator.EstimateResources(2.0 * GetPointCount(evaluator)).evaluation_count};
  }

  std::expected<ExplorationResult, std::string> RunExploration(
      const ExplorationContext& context) const override {
    const PointEvaluator evaluator = MakePointEvaluator(context.fit);
    const FeasibilitySampler sampler(
        static_cast<int>(evaluator.GetRanges().size()),
        [&](const Point& unit_point) { return EvaluateSample(evaluator, unit_point); },
        context.BeginActivity(kFeasibleRegionPassCount));
    Point fitted_point;
    for (const ParameterRange& range : evaluator.GetRanges())
      fitted_point.push_back(
          std::clamp(range.ToUnitCoordinate(context.fit.result.parameters[range.entry_index].value),
                     0.0, 1.0));
    const FeasibleRegion region =
        EstimateFeasibleRegion(sampler, GetPointCount(evaluator), {fitted_point}, context.random);
    return RegionResultBuilder(evaluator, region).BuildResult(context);
  }

 private:
  PointEvaluator MakePointEvaluator(const ModelFit& fit) const {
    return {fit, range_config_.ResolveRanges(fit.problem->GetParameterSpace(), kMaxParameterCount),
            should_refit_};
  }
  int GetPointCount(const PointEvaluator& evaluator) const {
    const auto dimension_count = static_cast<double>(evaluator.GetRanges().size());
    return point_count_.value_or(static_cast<int>(std::clamp(
        evaluator.GetDefaultSampleCount(), 400 * dimension_count, 12000 * dimension_count)));
  }

  ParameterRangeConfig range_config_;
  std::optional<int> point_count_;
  bool should_refit_;
};

}  // namespace

ExplorationFactory MakeRegionFactory() {
  return MakeExplorationFactory<RegionExploration>(
      "region", "the acceptance region: its connected components, volume fraction and ranges",
      "importance sampling of the acceptance region");
}

}  // namespace visfit
