#include "studies/exploration/mapping/parameter_map_plotter.h"

#include <algorithm>
#include <set>

#include "core/math/statistics.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

constexpr size_t kMaxPlottedPointCount = 3000;
constexpr size_t kMaxCellCountPerAxis = 250;
constexpr size_t kMaxPlottedParameterCount = 4;

// Returns kLog if `values` are positive, max > 30 * min, and median < 0.3 * max; otherwise kLinear.
AxisScale ChooseAxisScale(std::span<const double> values) {
  const std::vector<double> samples(values.begin(), values.end());
  return ComputeQuantile(samples, 0) > 0 &&
                 ComputeQuantile(samples, 1) > 30 * ComputeQuantile(samples, 0) &&
                 ComputeQuantile(samples, 0.5) < 0.3 * ComputeQuantile(samples, 1)
             ? AxisScale::kLog
             : AxisScale::kLinear;
}

Chart MakeHeatmap(const ParameterMapPlotter& plotter, ChartAxis z, std::span<const double> values) {
  Chart chart{.title = z.title,
              .x = plotter.ranges[0].MakeChartAxis(),
              .y = plotter.ranges[1].MakeChartAxis(),
              .z = std::move(z)};
  const size_t y_count =
      std::ranges::count(plotter.points, plotter.points[0][0], [](const Point& x) { return x[0]; });
  const size_t x_count = plotter.points.size() / y_count;
  for (size_t x_index = 0; x_index < x_count; x_index += 1 + x_count / kMaxCellCountPerAxis) {
    for (size_t i = x_index * y_count; i < (x_index + 1) * y_count;
         i += 1 + y_count / kMaxCellCountPerAxis) {
      chart.AddPoint("", SeriesType::kCells, plotter.points[i][0], plotter.points[i][1]);
      chart.series[0].z.push_back(values[i]);
    }
  }
  return chart;
}

}  // namespace

void ParameterMapPlotter::PlotValues(const std::string& name, std::span<const double> values,
                                     std::vector<Chart>& charts) const {
  const ChartAxis axis{name, ChooseAxisScale(values)};
  if (is_grid && ranges.size() == 2) return charts.push_back(MakeHeatmap(*this, axis, values));
  for (size_t k = 0; k < std::min(ranges.size(), 2 * kMaxPlottedParameterCount); ++k) {
    Chart& chart = charts.emplace_back(Chart{StrFormat("{} against {}", name, ranges[k].name), "",
                                             ranges[k].MakeChartAxis(), axis});
    for (size_t i = 0; i < points.size(); i += 1 + points.size() / kMaxPlottedPointCount)
      chart.AddPoint("", is_grid ? SeriesType::kLine : SeriesType::kPoints, points[i][k],
                     values[i]);
  }
}

void ParameterMapPlotter::PlotCategories(const std::string& name,
                                         std::span<const std::string> categories,
                                         std::vector<Chart>& charts) const {
  const std::set<std::string> distinct_categories(categories.begin(), categories.end());
  ChartAxis axis{.title = name,
                 .category_names = {distinct_categories.begin(), distinct_categories.end()}};
  std::vector<double> category_indices(categories.size());
  std::ranges::transform(categories, category_indices.begin(), [&](const std::string& category) {
    return std::ranges::find(axis.category_names, category) - axis.category_names.begin();
  });
  if (is_grid && ranges.size() == 2)
    return charts.push_back(MakeHeatmap(*this, axis, category_indices));
  const auto add_scatter_plot = [&](Chart chart, size_t x_range_index, const auto& get_y) {
    for (const std::string& category : distinct_categories)
      chart.GetOrAddSeries(category, SeriesType::kPoints);
    for (size_t i = 0; i < points.size(); i += 1 + points.size() / kMaxPlottedPointCount)
      chart.AddPoint(categories[i], SeriesType::kPoints, points[i][x_range_index], get_y(i));
    charts.push_back(std::move(chart));
  };
  if (ranges.size() == 1)
    add_scatter_plot({name, "", ranges[0].MakeChartAxis(), axis}, 0,
                     [&](size_t i) { return category_indices[i]; });
  for (size_t y_index = 1;
       y_index < std::min(ranges.size(), ranges.size() > 6 ? kMaxPlottedParameterCount : 6);
       ++y_index) {
    for (size_t x_index = 0; x_index < y_index; ++x_index)
      add_scatter_plot(
          {StrFormat("{} over {} and {}", name, ranges[x_index].name, ranges[y_index].name),
           ranges.size() > 2 ? "The other parameters vary too." : "",
           ranges[x_index].MakeChartAxis(), ranges[y_index].MakeChartAxis()},
          x_index, [&](size_t i) { return points[i][y_index]; });
  }
}

}  // namespace visfit
