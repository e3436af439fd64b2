#include "visfit/core/chart.h"

#include <algorithm>

namespace visfit {

ChartSeries& Chart::GetOrAddSeries(const std::string& name, SeriesType series_type) {
  int next_color_index = 0;
  for (ChartSeries& existing_series : series) {
    if (existing_series.name == name && existing_series.series_type == series_type)
      return existing_series;
    next_color_index = std::max(next_color_index, existing_series.color_index + 1);
  }
  const auto same_name_series = std::ranges::find(series, name, &ChartSeries::name);
  const int color_index =
      same_name_series == series.end() ? next_color_index : same_name_series->color_index;
  return series.emplace_back(
      ChartSeries{name, series_type, series_type == SeriesType::kRule ? -1 : color_index});
}

}  // namespace visfit
