// The "sweep" exploration: statistics, conditions and verdicts on a grid of one or two parameters,
// or on a Sobol sample of three or more.
#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "core/base/text.h"
#include "core/math/sobol_sequence.h"
#include "core/math/statistics.h"
#include "studies/exploration/mapping/parameter_map_plotter.h"
#include "studies/exploration/mapping/point_evaluator.h"
#include "visfit/core/format.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

constexpr size_t kMaxParameterCount = 100;
constexpr size_t kMaxPlottedExpressionCount = 4;
constexpr size_t kMaxSummaryPointCount = 12;

// Returns the primary statistic of each objective that has a cost, and the statistics that the
// acceptance criteria use.
std::vector<StatisticExpression> MakeDefaultExpressions(const FitProblem& problem) {
  const std::span<const ObjectiveConfig> objective_configs = problem.GetSpec().objective_configs;
  std::vector<std::string> names;
  for (const ObjectiveConfig& objective_config : objective_configs) {
    const std::string prefix = objective_configs.size() > 1 && objective_config.HasCost()
                                   ? objective_config.label + "."
                                   : "";
    if (objective_config.HasCost())
      names.push_back(prefix + objective_config.loader.primary_statistic);
    for (const Criterion& criterion : objective_config.acceptance_criteria) {
      for (const Formula::Symbol& symbol : criterion.formula.GetSymbols())
        names.push_back(prefix + symbol.name);
    }
  }
  std::vector<StatisticExpression> expressions;
  for (const std::string& name : names) {
    if (!std::ranges::contains(expressions, name, &StatisticExpression::text))
      expressions.push_back({name, Formula('`' + name + '`', Formula::Type::kNumber)});
  }
  return expressions;
}

// Returns, for each point, a label that lists the satisfied conditions. The result is empty if no
// expression is a condition.
std::vector<std::string> ClassifyRegimes(const PointEvaluator& evaluator,
                                         std::span<const PointResult> point_results) {
  std::vector<std::string> regimes;
  if (std::ranges::none_of(evaluator.GetExpressions(), &StatisticExpression::is_condition))
    return regimes;
  for (const PointResult& point_result : point_results) {
    std::vector<std::string> satisfied_conditions;
    for (const auto& [expression, value] :
         std::views::zip(evaluator.GetExpressions(), point_result.expression_values)) {
      if (value == 1 && expression.is_condition) satisfied_conditions.push_back(expression.text);
    }
    regimes.push_back(satisfied_conditions.empty() ? "none"
                                                   : JoinStrings(satisfied_conditions, " + "));
  }
  return regimes;
}

class SweepExploration final : public Exploration {
 public:
  explicit SweepExploration(ConfigTable& config)
      : range_config_(config),
        point_counts_(config.GetDoubleList(
            "points", "number of grid points per parameter, or total size of a Sobol sample")),
        expressions_(ReadStatisticExpressions(config)),
        should_refit_(ReadRefitOption(config)) {
    const std::string location = config.GetSourceLocation("points");
    for (const double count : point_counts_) {
      CheckInRange(location, "points", count, {.min = 2});
      if (count != std::round(count))
        throw InputError("{}: points must be an integer, got {}", location, count);
    }
  }

  std::vector<Statistic> GetParameters() const override { return range_config_.GetParameters(); }
  std::vector<std::string> GetStatisticNames() const override {
    return CollectStatisticNames(expressions_);
  }

  ResourceEstimate EstimateResources(const ExplorationContext& context) const override {
    const PointEvaluator evaluator = MakePointEvaluator(context.fit);
    if (evaluator.GetExpressions().empty())
      throw InputError(
          "the sweep has no quantity to compute; set 'statistics', or an objective's 'accept'");
    double point_count = 1;
    for (const double count : GetPointCounts(evaluator)) point_count *= count;
    return evaluator.EstimateResources(point_count);
  }

  std::expected<ExplorationResult, std::string> RunExploration(
      const ExplorationContext& context) const override {
    const PointEvaluator evaluator = MakePointEvaluator(context.fit);
    const std::vector<Point> points = GeneratePoints(evaluator, context.random);
    const std::vector<PointResult> point_results =
        ParallelMapInBlocks(context.BeginActivity(1), "sweep.points", points.size(),
                            [&](size_t i) { return evaluator.EvaluatePoint(points[i]); });
    evaluator.RecordEvidence(points, point_results, context);
    const std::vector<std::string> regimes = ClassifyRegimes(evaluator, point_results);
    std::vector<std::string> verdicts;
    // A table of at most `kMaxSummaryPointCount` points is shown in the summary.
    ExplorationResult result{.tables = {{"points"}}};
    if (points.size() <= kMaxSummaryPointCount) result.tables[0].role = TableRole::kSummary;
    for (size_t i = 0; i < points.size(); ++i) {
      std::vector<ResultTable::Cell> cells = evaluator.MakeTableRow(points[i], point_results[i]);
      for (const auto& [expression, value] :
           std::views::zip(evaluator.GetExpressions(), point_results[i].expression_values))
        cells.emplace_back(expression.text, value, "statistics");
      if (!regimes.empty()) cells.emplace_back("regime", regimes[i]);
      const double margin = point_results[i].min_margin.margin;
      cells.emplace_back("verdict", verdicts.emplace_back(GetEnumName(ClassifyMargin(margin))));
      cells.emplace_back("margin", margin);
      result.tables[0].AddRow(std::move(cells));
    }
    if (evaluator.GetCriterionNames().empty()) verdicts.clear();
    const ParameterMapPlotter plotter{evaluator.GetRanges(), points,
                                      evaluator.GetRanges().size() <= 2};
    AddCategorySummary("verdict", verdicts, plotter, result);
    AddCategorySummary("regime", regimes, plotter, result);
    for (size_t expression_index = 0, plotted_count = 0;
         expression_index < evaluator.GetExpressions().size(); ++expression_index) {
      const StatisticExpression& expression = evaluator.GetExpressions()[expression_index];
      if (expression.is_condition) continue;
      std::vector<double> values(points.size());
      std::ranges::transform(point_results, values.begin(),
                             [expression_index](const PointResult& point_result) {
                               return point_result.expression_values[expression_index];
                             });
      result.findings.push_back(FormatValueRange(expression.text, values, evaluator, points));
      if (plotted_count++ < kMaxPlottedExpressionCount)
        plotter.PlotValues(expression.text, values, result.charts);
    }
    result.findings.append_range(evaluator.FormatNotes());
    return result;
  }

 private:
  PointEvaluator MakePointEvaluator(const ModelFit& fit) const {
    return {fit, range_config_.ResolveRanges(fit.problem->GetParameterSpace(), kMaxParameterCount),
            should_refit_,
            expressions_.empty() ? MakeDefaultExpressions(*fit.problem) : expressions_};
  }

  // Returns the point count of each grid axis, or a single total count for a Sobol sample.
  std::vector<double> GetPointCounts(const PointEvaluator& evaluator) const {
    const size_t dimension_count = evaluator.GetRanges().size();
    if (point_counts_.size() > 1 &&
        (dimension_count > 2 || point_counts_.size() != dimension_count))
      throw InputError(
          "'points' has {} values for {}; it must have one value, or one per parameter for a grid "
          "of two parameters",
          point_counts_.size(), FormatCount(static_cast<int64_t>(dimension_count), "parameter"));
    if (dimension_count > 2)
      return {point_counts_.empty()
                  ? std::clamp(std::floor(evaluator.GetDefaultSampleCount()), 256.0, 4096.0)
                  : point_counts_[0]};
    const double default_point_count =
        dimension_count == 1 ? (evaluator.GetDefaultSampleCount() > 101 ? 101 : 21)
                             : (evaluator.GetDefaultSampleCount() > 41 * 41 ? 41 : 15);
    std::vector<double> point_counts;
    for (const ParameterRange& range : evaluator.GetRanges())
      point_counts.push_back(
          std::min(point_counts_.empty()
                       ? default_point_count
                       : point_counts_[std::min(point_counts.size(), point_counts_.size() - 1)],
                   range.GetValueCount()));
    return point_counts;
  }

  // Returns the parameter values of a grid, in which the last parameter varies fastest, or of a
  // Sobol sample if there are more than two parameters.
  std::vector<Point> GeneratePoints(const PointEvaluator& evaluator,
                                    const RandomStream& random) const {
    const std::vector<double> point_counts = GetPointCounts(evaluator);
    std::vector<Point> points(1);
    if (evaluator.GetRanges().size() > 2) {
      points = SobolSequence(static_cast<int>(evaluator.GetRanges().size()), random)
                   .GeneratePoints(static_cast<size_t>(point_counts[0]));
      for (Point& point : points) point = evaluator.ToParameterValues(point);
      return points;
    }
    for (size_t k = 0; k < point_counts.size(); ++k) {
      const std::vector<double> grid =
          evaluator.GetRanges()[k].MakeGrid(static_cast<int>(point_counts[k]));
      for (const Point& prefix : std::exchange(points, {})) {
        for (const double value : grid) points.emplace_back(prefix).push_back(value);
      }
    }
    return points;
  }

  static void AddCategorySummary(const std::string& name,
                                 const std::vector<std::string>& categories,
                                 const ParameterMapPlotter& plotter, ExplorationResult& result) {
    if (categories.empty()) return;
    std::map<std::string, double> counts;
    for (const std::string& category : categories) ++counts[category];
    ResultTable& table = result.tables.emplace_back(ResultTable{name + "s", TableRole::kSummary});
    for (const auto& [category, count] : counts)
      table.AddRow({{name, category},
                    {"points", count},
                    {"share", count / static_cast<double>(categories.size())}});
    plotter.PlotCategories(name, categories, result.charts);
  }

  static std::string FormatValueRange(const std::string& name, const std::vector<double>& values,
                                      const PointEvaluator& evaluator,
                                      const std::vector<Point>& points) {
    const auto undefined_count =
        std::ranges::count_if(values, [](double value) { return std::isnan(value); });
    if (undefined_count == std::ssize(values))
      return StrFormat("{} is undefined at every point.", name);
    const auto format_quantile = [&](double probability) {
      const double value = ComputeQuantile(values, probability);
      std::vector<std::string> assignments;
      for (const double x : points[std::ranges::find(values, value) - values.begin()])
        assignments.push_back(
            StrFormat("{} = {:.4g}", evaluator.GetRanges()[assignments.size()].name, x));
      return StrFormat("{:.5g} ({})", value, JoinStrings(assignments));
    };
    return StrFormat("{} ranges from {} to {}{}.", name, format_quantile(0), format_quantile(1),
                     undefined_count > 0
                         ? ", and is undefined at " + FormatCount(undefined_count, "point")
                         : "");
  }

  ParameterRangeConfig range_config_;
  std::vector<double> point_counts_;
  std::vector<StatisticExpression> expressions_;
  bool should_refit_;
};

}  // namespace

ExplorationFactory MakeSweepFactory() {
  return MakeExplorationFactory<SweepExploration>(
      "sweep", "statistics, relations and verdicts on a grid or a Sobol sample",
      "a parameter sweep");
}

}  // namespace visfit
