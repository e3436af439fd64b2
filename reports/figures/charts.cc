#include "reports/figures/charts.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "visfit/core/format.h"

namespace visfit {
namespace {

constexpr size_t kMaxPointCount = 1200;

// Returns a scatter chart of `get_y(row)` against the predicted value, with a reference line for
// perfect prediction over the range of the predictions. More than `kMaxPointCount` rows are
// subsampled, keeping the 20 largest residuals.
Chart MakePredictionScatterChart(const FitStatistics& fit_statistics, const std::string& title,
                                 const std::string& y_label, double (*get_y)(const Prediction&)) {
  Chart chart{title, "", {"predicted " + fit_statistics.quantity}, {y_label}};
  const size_t stride = 1 + (fit_statistics.rows.size() - 1) / kMaxPointCount;
  if (stride > 1)
    chart.caption = StrFormat("Shows one row in {}, and the largest residuals.", stride);
  double min_predicted = kNaN;
  double max_predicted = kNaN;
  std::vector<size_t> plotted_indices =
      FindLargestResiduals(fit_statistics.rows, stride > 1 ? 20 : 0);
  std::erase_if(plotted_indices, [&](size_t index) { return index % stride == 0; });
  for (size_t index = 0; index < fit_statistics.rows.size(); index += stride)
    plotted_indices.push_back(index);
  for (const size_t index : plotted_indices) {
    const Prediction& row = fit_statistics.rows[index];
    chart.AddPoint("", SeriesType::kPoints, row.predicted, get_y(row));
    chart.series[0].labels.push_back(row.name);
    min_predicted = std::fmin(min_predicted, row.predicted);
    max_predicted = std::fmax(max_predicted, row.predicted);
  }
  // The reference line consists of rows with observed = predicted and a standard error of 1.
  for (const double endpoint : {min_predicted, max_predicted})
    chart.AddPoint("", SeriesType::kRule, endpoint, get_y({"", endpoint, endpoint, 1}));
  return chart;
}

// Returns the names of the parameters with the largest absolute correlations. Pairs are added until
// there are at least `kMaxParameterCount` names, about as many as fit on a chart axis.
std::set<std::string> SelectCorrelatedParameters(std::vector<ParameterCorrelation> correlations) {
  constexpr size_t kMaxParameterCount = 10;
  std::ranges::stable_sort(correlations, {}, [](const ParameterCorrelation& correlation) {
    return -std::abs(correlation.value);
  });
  std::set<std::string> names;
  for (const ParameterCorrelation& correlation : correlations) {
    if (names.size() < kMaxParameterCount)
      names.insert({correlation.first_parameter, correlation.second_parameter});
  }
  return names;
}

}  // namespace

std::vector<Chart> MakeObjectiveCharts(const ObjectiveResult& objective) {
  const FitStatistics& fit_statistics = objective.fit_statistics;
  std::vector<Chart> charts = objective.charts;
  if (std::ranges::all_of(fit_statistics.rows, [](const Prediction& row) {
        return !std::isfinite(row.predicted + row.observed);
      }))
    return charts;
  const auto get_observed = [](const Prediction& row) { return row.observed; };
  if (charts.empty())
    charts.push_back(MakePredictionScatterChart(fit_statistics, objective.label,
                                                fit_statistics.quantity, get_observed));
  if (!objective.held_out_statistics.rows.empty())
    charts.push_back(MakePredictionScatterChart(objective.held_out_statistics,
                                                objective.label + ": held out",
                                                fit_statistics.quantity, get_observed));
  const bool has_standard_errors = !std::isnan(fit_statistics.rows[0].standard_error);
  charts.push_back(MakePredictionScatterChart(
      fit_statistics, objective.label + ": residuals",
      has_standard_errors ? "(observed − predicted) / standard error" : "observed − predicted",
      [](const Prediction& row) {
        return (row.observed - row.predicted) /
               (std::isnan(row.standard_error) ? 1 : row.standard_error);
      }));
  return charts;
}

std::vector<Chart> MakeOptimizerCharts(const FitResult& fit) {
  std::vector<Chart> charts;
  const std::vector<TraceEntry>& trace = fit.optimization.trace;
  if (trace.size() > 1) {
    const bool has_wide_cost_range =
        trace.back().cost > 0 && trace[0].cost > 10 * trace.back().cost;
    Chart& chart = charts.emplace_back(
        Chart{"Convergence",
              "",
              {"evaluations",
               fit.optimization.evaluation_count > 100 ? AxisScale::kLog : AxisScale::kLinear},
              {"lowest cost", has_wide_cost_range ? AxisScale::kLog : AxisScale::kLinear}});
    for (size_t k = 0; k < trace.size(); ++k) {
      for (const int64_t evaluation_count :
           {trace[k].evaluation_count, k + 1 < trace.size() ? trace[k + 1].evaluation_count
                                                            : fit.optimization.evaluation_count})
        chart.AddPoint("", SeriesType::kLine, static_cast<double>(evaluation_count), trace[k].cost);
    }
  }
  if (fit.correlations.empty()) return charts;
  Chart& chart = charts.emplace_back(
      Chart{.title = "Correlations of the estimates", .z = {"correlation", AxisScale::kSigned}});
  const auto get_or_add_index = [](std::vector<std::string>& names, const std::string& name) {
    if (!std::ranges::contains(names, name)) names.push_back(name);
    return static_cast<double>(std::ranges::find(names, name) - names.begin());
  };
  const std::set<std::string> plotted_names = SelectCorrelatedParameters(fit.correlations);
  if (plotted_names.size() * (plotted_names.size() - 1) / 2 < fit.correlations.size())
    chart.caption =
        StrFormat("Shows the {} parameters with the strongest correlations.", plotted_names.size());
  for (const auto& [first_parameter, second_parameter, value] : fit.correlations) {
    if (!plotted_names.contains(first_parameter) || !plotted_names.contains(second_parameter))
      continue;
    chart.AddPoint("", SeriesType::kCells,
                   get_or_add_index(chart.x.category_names, first_parameter),
                   get_or_add_index(chart.y.category_names, second_parameter));
    chart.series[0].z.push_back(value);
  }
  return charts;
}

std::vector<Chart> MakeOverlayCharts(const StudyResult& result) {
  constexpr size_t kMaxModelCount = 7;
  std::vector<Chart> charts;
  const auto find_series = [](const Chart& chart, SeriesType series_type) {
    return std::ranges::find(chart.series, series_type, &ChartSeries::series_type);
  };
  for (const FitResult& fit :
       std::span(result.fits).first(std::min(result.fits.size(), kMaxModelCount))) {
    for (const ObjectiveResult& objective : fit.objectives) {
      for (const Chart& model_chart : objective.charts) {
        if (find_series(model_chart, SeriesType::kLine) == model_chart.series.end() ||
            find_series(model_chart, SeriesType::kPoints) == model_chart.series.end() ||
            model_chart.series.size() > 4 ||
            model_chart.series[0].series_type == SeriesType::kImage)
          continue;
        // Only the first curve of each chart is drawn.
        ChartSeries data_series = *find_series(model_chart, SeriesType::kPoints);
        auto overlay_chart = std::ranges::find_if(charts, [&](const Chart& chart) {
          return chart.series[0].x == data_series.x && chart.series[0].y == data_series.y;
        });
        if (overlay_chart == charts.end()) {
          const std::string title = data_series.name.empty()
                                        ? model_chart.title
                                        : StrFormat("{}, {}", model_chart.title, data_series.name);
          data_series.name = "data";
          data_series.color_index = -1;
          overlay_chart = charts.insert(
              charts.end(),
              {title, model_chart.caption, model_chart.x, model_chart.y, {}, {data_series}});
        }
        ChartSeries& line = overlay_chart->GetOrAddSeries(fit.FormatTitle(), SeriesType::kLine);
        line.x = find_series(model_chart, SeriesType::kLine)->x;
        line.y = find_series(model_chart, SeriesType::kLine)->y;
      }
    }
  }
  // A chart needs the data series and the curves of at least two models.
  std::erase_if(charts, [](const Chart& chart) { return chart.series.size() < 3; });
  return charts;
}

}  // namespace visfit
