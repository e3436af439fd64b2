#include "studies/exploration/design/design_space.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/text.h"
#include "datasets/psychophysics/conditions.h"
#include "visfit/core/input_error.h"

namespace visfit {

DesignSpace::Factor DesignSpace::ReadFactor(ConfigTable& stimuli_config,
                                            const ConfigTable::Entry& entry) {
  Factor factor{{.name = entry.key}};
  if (!std::holds_alternative<ConfigTable>(entry.value)) {
    for (const ConfigScalar& level : stimuli_config.GetScalarList(entry.key, ""))
      factor.levels.push_back(
          std::visit([](const auto& value) { return StrFormat("{}", value); }, level));
    if (factor.levels.empty())
      throw InputError("{}: stimuli.{} must have at least one level", entry.source_location,
                       entry.key);
    return factor;
  }
  ConfigTable range_table = stimuli_config.GetTable(entry.key);
  ParameterRange& range = factor.range;
  range.lower = range_table.GetDouble("from", "").value_or(kNaN);
  range.upper = range_table.GetDouble("to", "").value_or(kNaN);
  const auto scale = range_table.GetEnum<RangeScale>("scale", "");
  range_table.RejectUnknownKeys();
  range.is_log = scale == RangeScale::kLog ||
                 (scale == RangeScale::kAuto && range.lower > 0 && range.upper > 8 * range.lower);
  if (!std::isfinite(range.upper - range.lower))
    throw InputError("{}: stimuli.{} requires finite values of 'from' and 'to', got {} and {}",
                     entry.source_location, entry.key, range.lower, range.upper);
  if (range.is_log)
    CheckInRange(entry.source_location, StrFormat("stimuli.{}.from", entry.key), range.lower,
                 kPositiveRange);
  CheckInRange(entry.source_location, StrFormat("stimuli.{}.to", entry.key), range.upper,
               {.min = range.lower, .is_min_open = true});
  return factor;
}

DesignSpace::DesignSpace(ConfigTable& config) {
  ConfigTable stimuli_config = config.GetTable(
      "stimuli",
      "a value, a list or { from, to } for each condition; by default the ranges in the data");
  for (const ConfigTable::Entry& entry : stimuli_config.GetEntries())
    factors_.push_back(ReadFactor(stimuli_config, entry));
}

DesignSpace DesignSpace::ResolveForObjective(const FitProblem& problem,
                                             size_t objective_index) const {
  // A numeric column with more than `kMaxLevelCount` levels becomes a continuous range.
  constexpr size_t kMaxLevelCount = 4;
  const Objective& objective = *problem.GetSpec().objectives[objective_index];
  const Table& table = objective.GetTable();
  std::vector<std::string> columns = objective.GetData().condition_columns;
  columns.append_range(problem.GetSpec().model_config->model->GetInfo().input_columns);
  std::vector<std::string> valid_names = objective.GetData().condition_columns.empty()
                                             ? std::vector<std::string>()
                                             : GetConditionNames();
  valid_names.append_range(table.GetColumnNames());
  for (const Factor& factor : factors_) {
    if (!std::ranges::contains(valid_names, factor.range.name))
      throw InputError("stimuli.{} is not a condition column; {}", factor.range.name,
                       FormatSuggestion(factor.range.name, valid_names));
  }
  DesignSpace resolved_space = *this;
  for (const std::string& column : std::set(columns.begin(), columns.end())) {
    if (!factors_.empty() || !table.HasColumn(column)) continue;
    const std::vector<std::string> cells = table.GetFactorLevels(column);
    const std::set<std::string> levels(cells.begin(), cells.end());
    if (levels.size() == 1) continue;
    Factor& factor = resolved_space.factors_.emplace_back(
        Factor{{.name = column}, {levels.begin(), levels.end()}});
    if (levels.size() <= kMaxLevelCount || !table.IsNumeric(column)) continue;
    const auto [min_value, max_value] = std::ranges::minmax(table.GetNumericColumn(column));
    factor = {{.name = column,
               .lower = min_value,
               .upper = max_value,
               .is_log = min_value > 0 && max_value > 8 * min_value}};
  }
  if (resolved_space.factors_.empty())
    throw InputError("'stimuli' is required, because no condition varies in the data");
  return resolved_space;
}

// Values are rounded to four significant digits, or more for a narrow range, so that they are
// practical to set in an experiment.
std::vector<Table::Column> DesignSpace::MakeConditionColumns(const Point& unit_point,
                                                             size_t row_count) const {
  std::vector<Table::Column> columns;
  for (const auto& [range, levels] : factors_) {
    const double unit_coordinate = unit_point[columns.size()];
    const double value = range.ToValue(unit_coordinate);
    const int digit_count =
        4 + static_cast<int>(std::log10(1 + std::abs(range.upper) / (range.upper - range.lower)));
    const std::string cell =
        levels.empty()
            ? StrFormat("{}", std::clamp(ParseNumber(StrFormat("{:.{}g}", value, digit_count)),
                                         range.lower, range.upper))
            : levels[std::min(
                  static_cast<size_t>(unit_coordinate * static_cast<double>(levels.size())),
                  levels.size() - 1)];
    columns.push_back({range.name, std::vector(row_count, cell)});
  }
  return columns;
}

std::vector<ResultTable::Cell> DesignSpace::MakeTableRow(const Point& unit_point) const {
  std::vector<ResultTable::Cell> cells;
  for (const auto& [name, cell_texts] : MakeConditionColumns(unit_point, 1)) {
    const bool is_text = std::ranges::any_of(
        factors_[cells.size()].levels,
        [](const std::string& level) { return std::isnan(ParseNumber(level)); });
    (is_text ? cells.emplace_back(name, cell_texts[0])
             : cells.emplace_back(name, ParseNumber(cell_texts[0])))
        .group = "stimulus";
  }
  return cells;
}

std::vector<std::pair<int, ChartAxis>> DesignSpace::GetVaryingAxes() const {
  std::vector<std::pair<int, ChartAxis>> axes;
  for (int k = 0; const auto& [range, levels] : factors_) {
    if (levels.size() != 1)
      axes.emplace_back(k, range.MakeChartAxis()).second.category_names = levels;
    ++k;
  }
  return axes;
}

}  // namespace visfit
