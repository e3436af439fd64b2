#include "visfit/objectives/plot_spec.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/base/text.h"
#include "core/math/statistics.h"
#include "datasets/psychophysics/conditions.h"
#include "datasets/stimuli/modelfest_stimuli.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

constexpr size_t kMaxSeriesPerPanel = 7;
constexpr size_t kMaxPanelCount = 18;

int CountGroups(const Table& table, const std::vector<std::string>& columns) {
  return std::ranges::max(table.ComputeGroupIndices(columns)) + 1;
}

ChartAxis MakeAxis(const std::string& column, const std::vector<double>& values) {
  static const std::map<std::string, std::string> kTitles = {
      {"frequency", "spatial frequency (c/deg)"},
      {"temporal_frequency", "temporal frequency (Hz)"},
      {"luminance", "luminance (cd/m²)"},
      {"sigma", "sigma (deg)"},
      {"size", "size (deg)"},
      {"eccentricity", "eccentricity (deg)"},
      {"mask_contrast", "mask contrast (dB)"}};
  const auto [min_value, max_value] = std::ranges::minmax(values);
  // A logarithmic axis requires positive values and a column other than "mask_contrast". It is used
  // for "frequency", and for roughly geometric spacing: maximum > 8 * minimum and median < 0.3 *
  // maximum.
  const bool is_log = min_value > 0 && column != "mask_contrast" &&
                      (column == "frequency" || (max_value > 8 * min_value &&
                                                 ComputeQuantile(values, 0.5) < 0.3 * max_value));
  return {kTitles.contains(column) ? kTitles.at(column) : column,
          is_log ? AxisScale::kLog : AxisScale::kLinear};
}

// The roles of the columns for one choice of the x column.
struct ColumnRoles {
  std::string x_column;
  std::vector<std::string> x_aliases;  // `x_column` and the columns with identical values.
  std::vector<std::string> grouping_columns;
  // Columns that change with x, as the size of a Gabor patch may with its frequency.
  std::vector<std::string> covarying_columns;
  int series_count = 1;
};

// `columns` must be sorted by ascending number of factor levels.
ColumnRoles AssignColumnRoles(const Table& table, const std::vector<std::string>& columns,
                              const std::string& x_column) {
  ColumnRoles roles{x_column};
  const std::vector<double> x = table.GetNumericColumn(x_column);
  for (const std::string& column : columns) {
    const bool is_numeric = table.HasOnlyNumbers(column);
    if (is_numeric && table.GetNumericColumn(column) == x) {
      roles.x_aliases.push_back(column);
      continue;
    }
    std::vector<std::string> extended_grouping = roles.grouping_columns;
    extended_grouping.push_back(column);
    const int series_count = CountGroups(table, extended_grouping);
    if (series_count == roles.series_count) continue;
    // A column covaries with x if grouping by it leaves fewer than 2 rows per series on average,
    // and its rank correlation with x exceeds 0.7 in magnitude.
    if (is_numeric && 2L * series_count > std::ssize(x) &&
        std::abs(ComputeSpearmanCorrelation(table.GetNumericColumn(column), x)) > 0.7) {
      roles.covarying_columns.push_back(column);
      continue;
    }
    roles.grouping_columns = std::move(extended_grouping);
    roles.series_count = series_count;
  }
  return roles;
}

// Row i of `table` has the index `row_indices[i]` in the full table.
std::vector<PlotPanel::PlotSeries> MakeSeries(const Table& table,
                                              std::span<const size_t> row_indices,
                                              const ColumnRoles& roles) {
  const std::vector<double> x = table.GetNumericColumn(roles.x_column);
  std::vector<PlotPanel::PlotSeries> series_list(roles.series_count);
  std::vector<std::vector<std::string>> factor_levels;
  factor_levels.reserve(roles.grouping_columns.size());
  for (const std::string& column : roles.grouping_columns)
    factor_levels.push_back(table.GetFactorLevels(column));
  for (size_t row = 0; const int series_index : table.ComputeGroupIndices(roles.grouping_columns)) {
    PlotPanel::PlotSeries& series = series_list[series_index];
    for (size_t k = 0; k < factor_levels.size() && series.row_indices.empty(); ++k) {
      const double value = ParseNumber(factor_levels[k][row]);
      series.name += k == 0 ? "" : ", ";
      series.name += std::isnan(value) ? factor_levels[k][row]
                                       : StrFormat("{} {:.3g}", roles.grouping_columns[k], value);
    }
    series.x.push_back(x[row]);
    series.row_indices.push_back(row_indices[row++]);
  }
  return series_list;
}

// `table` holds the rows of the full table at `row_indices`.
std::vector<PlotPanel> MakeDatasetPanels(const Table& table, std::span<const size_t> row_indices,
                                         std::vector<std::string> columns,
                                         const std::string& x_column) {
  std::map<std::string, int> level_counts;
  for (const std::string& column : columns) level_counts[column] = CountGroups(table, {column});
  std::erase_if(columns, [&](const std::string& column) { return level_counts[column] == 1; });
  std::ranges::stable_sort(columns, {},
                           [&](const std::string& column) { return level_counts[column]; });
  std::optional<ColumnRoles> best_roles;
  for (const std::string& column : columns) {
    if ((level_counts[x_column] > 1 && column != x_column) || !table.HasOnlyNumbers(column))
      continue;
    ColumnRoles roles = AssignColumnRoles(table, columns, column);
    if (!best_roles || roles.series_count < best_roles->series_count) best_roles = std::move(roles);
  }
  if (!best_roles) return {};
  PlotPanel panel{.x = MakeAxis(best_roles->x_column, table.GetNumericColumn(best_roles->x_column)),
                  .x_source_column = best_roles->x_column,
                  .x_columns = best_roles->covarying_columns.empty() ? best_roles->x_aliases
                                                                     : std::vector<std::string>(),
                  .is_in_db = best_roles->x_column == "mask_contrast"};
  // The rows are drawn as one scatter plot if the series would average fewer than 2.5 rows, or if a
  // series has several predictions at one x.
  std::vector<std::string> position_columns = best_roles->grouping_columns;
  position_columns.push_back(best_roles->x_column);
  best_roles->covarying_columns.insert(best_roles->covarying_columns.end(),
                                       position_columns.begin(), position_columns.end());
  if (5L * best_roles->series_count > 2 * std::ssize(row_indices) ||
      CountGroups(table, best_roles->covarying_columns) > CountGroups(table, position_columns)) {
    best_roles = {best_roles->x_column};
    panel.x_columns.clear();
    panel.connects_points = false;
  }
  std::vector<PlotPanel> panels;
  for (size_t series_index = 0;
       PlotPanel::PlotSeries& series : MakeSeries(table, row_indices, *best_roles)) {
    if (series_index++ % kMaxSeriesPerPanel == 0) panels.push_back(panel);
    panels.back().series.push_back(std::move(series));
  }
  return panels;
}

}  // namespace

std::vector<PlotPanel> MakePanels(const Table& table, std::vector<std::string> columns,
                                  const std::string& x_column) {
  std::erase_if(columns, [&](const std::string& column) {
    return !table.HasColumn(column) || table.HasEmptyCells(column);
  });
  std::map<std::string, std::vector<size_t>> row_indices_by_dataset;
  if (table.HasColumn("dataset")) {
    for (size_t row = 0; const std::string& dataset_name : table.GetRawCells("dataset"))
      row_indices_by_dataset[dataset_name].push_back(row++);
  } else {
    std::vector<size_t>& row_indices = row_indices_by_dataset[""] =
        std::vector<size_t>(table.size());
    std::iota(row_indices.begin(), row_indices.end(), 0);
  }
  const size_t max_panel_count =
      std::max<size_t>(kMaxPanelCount / row_indices_by_dataset.size(), 1);
  std::vector<PlotPanel> all_panels;
  for (const auto& [name, row_indices] : row_indices_by_dataset) {
    std::vector<PlotPanel> panels =
        MakeDatasetPanels(table.SelectRows(row_indices), row_indices, columns, x_column);
    const size_t panel_count = panels.size();
    panels.resize(std::min(panel_count, max_panel_count));
    for (PlotPanel& panel : panels) {
      panel.title = row_indices_by_dataset.size() > 1 ? name : "";
      if (panel_count > max_panel_count)
        panel.note =
            StrFormat("Only the first {} of {} panels are shown.", max_panel_count, panel_count);
      if (all_panels.size() < 2 * kMaxPanelCount) all_panels.push_back(std::move(panel));
    }
  }
  return all_panels;
}

std::vector<PlotPanel> MakeConditionPanels(const Table& table,
                                           const std::vector<std::string>& columns,
                                           const std::string& x_column) {
  std::vector<std::string> all_columns = GetConditionColumns(table);
  all_columns.insert(all_columns.end(), {"observer", x_column});
  all_columns.append_range(columns);
  return MakePanels(table, std::move(all_columns), x_column);
}

std::vector<PlotPanel> MakeModelFestPanels(const Table& table) {
  PlotPanel gabor_panel{.title = "Gabor patches",
                        .x = MakeAxis("frequency", {1}),
                        .series = {{"sigma = 0.5 deg"}, {"bandwidth = 1 octave"}}};
  PlotPanel stimulus_panel{
      .title = "all stimuli", .x = {"stimulus"}, .series = {{}}, .connects_points = false};
  for (size_t row = 0; const double stimulus_number : table.GetNumericColumn("stimulus")) {
    const auto add_point = [&](PlotPanel::PlotSeries& series, double x) {
      series.row_indices.push_back(row);
      series.x.push_back(x);
    };
    add_point(stimulus_panel.series[0], stimulus_number);
    // The first stimuli are Gabor patches. Numbers 1 to 10 have a fixed sigma, and the remaining
    // ones have a fixed bandwidth.
    if (stimulus_number <= kModelFestFrequencies.size())
      add_point(gabor_panel.series[stimulus_number <= 10 ? 0 : 1],
                kModelFestFrequencies.at(static_cast<size_t>(stimulus_number) - 1));
    ++row;
  }
  std::erase_if(gabor_panel.series,
                [](const PlotPanel::PlotSeries& series) { return series.row_indices.empty(); });
  return gabor_panel.series.empty() ? std::vector{stimulus_panel}
                                    : std::vector{gabor_panel, stimulus_panel};
}

}  // namespace visfit
