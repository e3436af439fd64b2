#include "datasets/psychophysics/contrast_units.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "datasets/table/column_names.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

constexpr std::array<ContrastUnit, 10> kUnits = {{{"fraction"},
                                                  {"percent", 0.01},
                                                  {"db", 1, 1, 20},
                                                  {"db-percent", 0.01, 1, 20},
                                                  {"log", 1, 1, 1},
                                                  {"log-percent", 0.01, 1, 1},
                                                  {"sensitivity", 1, -1},
                                                  {"log-sensitivity", 1, 1, -1},
                                                  {"db-sensitivity", 1, 1, -20},
                                                  {"relative"}}};

enum ContrastScale { kLinearScale, kDbScale, kLogScale };
enum ContrastQuantity { kFraction, kPercent, kSensitivity };

// The index in `kUnits` of each combination, by [ContrastScale][ContrastQuantity].
constexpr std::array<std::array<size_t, 3>, 3> kUnitIndices = {{{0, 1, 6}, {2, 3, 8}, {4, 5, 7}}};

}  // namespace

double ContrastUnit::ToContrast(double x) const {
  return factor *
         (units_per_decade == 0 ? std::pow(x, exponent) : std::pow(10, x / units_per_decade));
}

double ContrastUnit::FromContrast(double contrast) const {
  return IsLogarithmic() ? units_per_decade * std::log10(contrast / factor)
                         : std::pow(contrast / factor, 1 / exponent);
}

double ContrastUnit::ToStandardErrorDb(double standard_error, double x) const {
  return 20 * standard_error /
         std::abs(units_per_decade == 0 ? x * std::numbers::ln10 : units_per_decade);
}

std::optional<ContrastUnit> ReadContrastUnit(ConfigTable& config, std::string_view key,
                                             std::string_view description) {
  std::vector<std::string> names = {"auto"};
  for (const ContrastUnit& unit : kUnits) names.emplace_back(unit.name);
  const auto unit =
      std::ranges::find(kUnits, config.GetChoice(key, names, description), &ContrastUnit::name);
  return unit == kUnits.end() ? std::nullopt : std::optional(*unit);
}

std::optional<ContrastUnit> InferUnitFromColumnName(std::string_view column) {
  const ContrastScale scale = HasKeyword(column, {"db"})                      ? kDbScale
                              : HasKeyword(column, {"log", "log10", "logcs"}) ? kLogScale
                                                                              : kLinearScale;
  const ContrastQuantity quantity = HasKeyword(column, {"sensitivity", "cs", "logcs"})
                                        ? kSensitivity
                                    : HasKeyword(column, {"percent", "pct"}) ? kPercent
                                                                             : kFraction;
  if (scale == kLinearScale && quantity == kFraction) return std::nullopt;
  return kUnits[kUnitIndices[scale][quantity]];
}

ContrastColumn ReadContrasts(const Table& table, const std::string& expression,
                             const std::optional<ContrastUnit>& unit, std::string_view key) {
  // The unit is inferred only from a column name, because the names in a formula do not determine
  // the unit of its result.
  const std::optional<ContrastUnit> inferred_unit =
      table.HasColumn(expression) ? InferUnitFromColumnName(expression) : std::nullopt;
  ContrastColumn contrasts{unit.value_or(inferred_unit.value_or(kUnits[0])),
                           EvaluateColumnExpression(table, expression)};
  for (size_t row = 0; const double x : contrasts.raw_values) {
    contrasts.values.push_back(contrasts.unit.ToContrast(x));
    if (!(contrasts.values.back() >= 0) || std::isinf(contrasts.values.back())) {
      CheckInRange(table.GetSourceLocation(row), "the contrast", contrasts.values.back(),
                   kNonNegativeRange,
                   StrFormat("'{}' is {} in the unit '{}', so set '{}' to the correct unit",
                             expression, x, contrasts.unit.name, key));
    }
    ++row;
  }
  // Extrapolated thresholds can exceed a contrast of 1. Up to half of the rows may do so if the
  // unit was inferred from the name, and none if it defaulted to "fraction".
  const auto above_one_count = static_cast<size_t>(
      std::ranges::count_if(contrasts.values, [](double contrast) { return contrast > 1; }));
  if (!unit && !HasKeyword(expression, {"norm", "relative"}) &&
      above_one_count > (inferred_unit ? table.size() / 2 : 0)) {
    throw InputError(
        "{}: in the unit '{}', '{}' has contrasts above 1; set '{}' to its unit, such as "
        "'percent', 'db-percent' or 'relative'",
        table.GetSourceName(), contrasts.unit.name, expression, key);
  }
  return contrasts;
}

}  // namespace visfit
