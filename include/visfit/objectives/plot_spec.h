#pragma once

#include <span>
#include <string>
#include <vector>

#include "visfit/core/chart.h"
#include "visfit/datasets/table.h"

namespace visfit {

// The plot layout of an objective's data: panels that each contain one series of rows per
// combination of conditions.

struct PlotPanel {
  struct PlotSeries {
    std::string name;
    std::vector<size_t> row_indices;
    // One value per row. If empty, observations are plotted against their predictions.
    std::vector<double> x;
  };

  std::string title;
  std::string note;
  ChartAxis x;
  std::vector<PlotSeries> series;
  std::string x_source_column;  // The column from which `MakePanels` took the values of x.
  // The columns that hold x. Empty unless they can be varied alone to predict between the rows.
  std::vector<std::string> x_columns;
  bool connects_points = true;  // Whether a line through the predictions of a series is meaningful.
  bool is_in_db = false;        // Whether x is a contrast that is displayed in dB.
};

struct PlotSpec {
  ChartAxis y;
  bool shows_sensitivity = false;  // Whether thresholds in dB are displayed as sensitivities.
  std::vector<PlotPanel> panels;
};

// Returns separate panels for each value of the column "dataset". The x axis is `x_column` if that
// varies, and otherwise the numeric column in `columns` that yields the smallest number of series.
// A data set without a varying numeric column has no panel. A panel has at most 7 series, and at
// most 36 panels are returned.
std::vector<PlotPanel> MakePanels(const Table& table, std::vector<std::string> columns,
                                  const std::string& x_column = "");

// Calls `MakePanels` with `columns` plus the psychophysical condition columns and the observer
// column.
std::vector<PlotPanel> MakeConditionPanels(const Table& table,
                                           const std::vector<std::string>& columns,
                                           const std::string& x_column);

// Returns a panel of the ModelFest Gabor patches by frequency, if there are any, and a panel of all
// stimuli by number.
std::vector<PlotPanel> MakeModelFestPanels(const Table& table);

}  // namespace visfit
