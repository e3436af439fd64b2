#pragma once

#include <optional>
#include <string>
#include <vector>

#include "visfit/core/config_table.h"
#include "visfit/datasets/table.h"

namespace visfit {

// A unit of contrast. The unit "relative" is a multiple of a threshold, and may exceed 1. A value x
// has the contrast
//
// factor * x^exponent if `units_per_decade` is zero, and otherwise
// factor * 10^(x / units_per_decade).
struct ContrastUnit {
  std::string_view name;
  double factor = 1;
  double exponent = 1;
  double units_per_decade = 0;

  bool IsLogarithmic() const { return units_per_decade != 0; }
  bool IsSensitivity() const { return exponent < 0 || units_per_decade < 0; }
  double ToContrast(double x) const;
  // The inverse of `ToContrast`.
  double FromContrast(double contrast) const;
  // Converts the `standard_error` of the value `x` from this unit to dB, to first order.
  double ToStandardErrorDb(double standard_error, double x) const;
};

// Returns the unit under `key` in `config`, or nullopt if it is absent or "auto".
std::optional<ContrastUnit> ReadContrastUnit(ConfigTable& config, std::string_view key,
                                             std::string_view description);

// Returns the unit that the tokens of `column` indicate, as in "threshold_db", "Contrast (%)" and
// "log_sensitivity".
std::optional<ContrastUnit> InferUnitFromColumnName(std::string_view column);

struct ContrastColumn {
  ContrastUnit unit;
  // The values in `unit`.
  std::vector<double> raw_values;
  std::vector<double> values;  // The contrasts as fractions.
};

// Evaluates `expression`, which is a column or a formula. Its unit is `unit`, or else the one
// inferred from the column name, or else "fraction". Throws InputError for a negative or infinite
// contrast. If `unit` is unset, it also throws for contrasts above 1 (in more than half of the rows
// if the unit was inferred, and otherwise in any row), unless `expression` has the token "norm" or
// "relative". The message refers to the study key `key`.
ContrastColumn ReadContrasts(const Table& table, const std::string& expression,
                             const std::optional<ContrastUnit>& unit, std::string_view key);

}  // namespace visfit
