// The exploration "line-scan": evaluates the cost and the margin at given values of one parameter.
#include <visfit/studies/exploration.h>

#include <algorithm>
#include <cmath>

#include <visfit/core/input_error.h>

using namespace visfit;

namespace {

class LineScan final : public Exploration {
 public:
  explicit LineScan(ConfigTable& config)
      : parameter_name_(
            config.GetRequiredString("parameter", "name of the parameter to vary").value_or("")),
        values_(config.GetDoubleList("values", "values of the parameter")),
        needs_optimum_(
            config.GetBool("fit", /*default_value=*/true, "whether the model is fitted first")) {}

  ResourceEstimate EstimateResources(const ExplorationContext& /*context*/) const override {
    if (values_.empty()) throw InputError("'values' must have at least one element");
    return {needs_optimum_, static_cast<double>(values_.size())};
  }

  std::expected<ExplorationResult, std::string> RunExploration(
      const ExplorationContext& context) const override {
    const std::vector<PointEvaluation> evaluations = ParallelMap(
        context.BeginActivity(1), "line_scan.points", values_.size(),
        [&](size_t i) { return context.EvaluatePoint({{parameter_name_, values_[i]}}); });
    const auto best_evaluation = std::ranges::min_element(evaluations, {}, &PointEvaluation::cost);
    if (!std::isfinite(best_evaluation->cost))
      return std::unexpected("the minimum cost is not finite");
    context.ReportPoint({{parameter_name_, values_[best_evaluation - evaluations.begin()]}});

    ResultTable table{"points", TableRole::kSummary};
    for (size_t i = 0; i < values_.size(); ++i)
      table.AddRow({{"value", values_[i]},
                    {"cost", evaluations[i].cost},
                    {"margin", evaluations[i].min_margin}});
    return ExplorationResult{
        .statistics = {{"cost_increase", best_evaluation->cost - context.GetFitResult().cost}},
        .tables = {std::move(table)}};
  }

 private:
  std::string parameter_name_;
  std::vector<double> values_;
  bool needs_optimum_;
};

}  // namespace

ExplorationFactory MakeLineScanFactory() {
  return MakeExplorationFactory<LineScan>("line-scan", "the cost at given values of one parameter",
                                          "a line scan of one parameter");
}
