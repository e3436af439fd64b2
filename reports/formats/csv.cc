#include "reports/formats/csv.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "visfit/core/dual.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

void AppendEscapedText(std::string text, std::string& line) {
  const std::string_view trimmed_text = TrimWhitespace(text);
  if (!trimmed_text.empty() &&
      std::string_view("=+-@").find(trimmed_text[0]) != std::string_view::npos)
    text = StrFormat("'{}", text);
  // Some CSV readers treat semicolons and tabs as delimiters, so those are quoted too.
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) {
    line += text;
    return;
  }
  line += '"';
  for (const char character : text) line.append(character == '"' ? 2 : 1, character);
  line += '"';
}

// Returns `values[index]`, or its category name if `axis` has one. Returns NaN if `index` is out of
// range.
ConfigScalar GetChartCell(const ChartAxis& axis, const std::vector<double>& values, size_t index) {
  const double value = index < values.size() ? values[index] : kNaN;
  if (value >= 0 && value < static_cast<double>(axis.category_names.size()))
    return axis.category_names[static_cast<size_t>(value)];
  return value;
}

}  // namespace

std::string FormatCsvLine(const std::vector<ConfigScalar>& cells) {
  std::string line;
  for (const ConfigScalar& cell : cells) {
    if (&cell != cells.data()) line += ',';
    if (const double* const number = std::get_if<double>(&cell); number == nullptr) {
      AppendEscapedText(std::get<std::string>(cell), line);
    } else if (!std::isnan(*number)) {
      line += FormatShortest(*number);
    }
  }
  return line + '\n';
}

std::string FormatChartAsCsv(const Chart& chart) {
  std::string text = FormatCsvLine({"series", "mark", "x", "y", "lower", "upper", "z", "label"});
  for (const ChartSeries& series : chart.series) {
    for (size_t i = 0; i < series.x.size() && series.series_type != SeriesType::kImage; ++i) {
      text += FormatCsvLine({series.name, std::string(GetEnumName(series.series_type)),
                             GetChartCell(chart.x, series.x, i), GetChartCell(chart.y, series.y, i),
                             GetChartCell({}, series.lower, i), GetChartCell({}, series.upper, i),
                             GetChartCell(chart.z, series.z, i),
                             i < series.labels.size() ? series.labels[i] : ""});
    }
  }
  return text;
}

std::string FormatTableAsCsv(const ResultTable& table) {
  std::vector<ConfigScalar> cells;
  for (const ResultColumn& column : table.columns) {
    const bool is_unique_name =
        std::ranges::count(table.columns, column.name, &ResultColumn::name) == 1;
    cells.emplace_back(is_unique_name || column.group.empty()
                           ? column.name
                           : StrFormat("{}.{}", column.group, column.name));
  }
  std::string text = FormatCsvLine(cells);
  for (size_t row = 0; row < table.size(); ++row) {
    std::ranges::transform(table.columns, cells.begin(), [&](const ResultColumn& column) {
      return column.strings.empty() ? ConfigScalar(column.numbers[row])
                                    : ConfigScalar(column.strings[row]);
    });
    text += FormatCsvLine(cells);
  }
  return text;
}

}  // namespace visfit
