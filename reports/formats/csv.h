#pragma once

#include <string>
#include <vector>

#include "visfit/core/chart.h"
#include "visfit/studies/study_result.h"

namespace visfit {

// Returns `cells` as one CSV line, including the newline. NaN becomes an empty cell. Text that a
// spreadsheet would interpret as a formula is prefixed with an apostrophe.
std::string FormatCsvLine(const std::vector<ConfigScalar>& cells);

// Returns the data of `chart` in long format, with one row per point of each series. Image series
// are omitted.
std::string FormatChartAsCsv(const Chart& chart);

// Returns `table` with a header line. A column whose name is not unique is named GROUP.NAME.
std::string FormatTableAsCsv(const ResultTable& table);

}  // namespace visfit
