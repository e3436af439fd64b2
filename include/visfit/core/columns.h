#pragma once

#include <span>
#include <string>
#include <vector>

#include "visfit/core/formula.h"

namespace visfit {

// The read-only interface through which a model accesses a table. Column names are
// case-insensitive. A missing or malformed column or cell throws InputError with its source
// location.
class Columns {
 public:
  virtual ~Columns() = default;

  virtual size_t size() const = 0;  // Returns the number of rows.
  std::span<const std::string> GetColumnNames() const { return column_names_; }
  bool HasColumn(std::string_view column) const;
  // Returns the location of row `row_index` for error messages, as "file:line".
  virtual std::string GetSourceLocation(size_t row_index) const = 0;

  // Returns whether the first non-missing value of `column` is a number.
  virtual bool IsNumeric(std::string_view column) const = 0;
  virtual std::vector<std::string> GetStringColumn(std::string_view column) const = 0;
  // Returns the values of `column`, which are all finite.
  std::vector<double> GetNumericColumn(std::string_view column) const {
    return GetSymbolValues({std::string(column)});
  }
  // Returns the value of the formula symbol `symbol` in each row.
  virtual std::vector<double> GetSymbolValues(const Formula::Symbol& symbol) const = 0;

  // These two functions return `default_value` for every row if `column` does not exist.
  std::vector<double> GetNumericColumnOrDefault(std::string_view column,
                                                double default_value) const {
    return HasColumn(column) ? GetNumericColumn(column) : std::vector(size(), default_value);
  }
  std::vector<std::string> GetStringColumnOrDefault(std::string_view column,
                                                    const std::string& default_value) const {
    return HasColumn(column) ? GetStringColumn(column) : std::vector(size(), default_value);
  }

 protected:
  explicit Columns(std::vector<std::string> column_names)
      : column_names_(std::move(column_names)) {}
  Columns(const Columns&) = default;
  Columns(Columns&&) = default;
  Columns& operator=(const Columns&) = default;
  Columns& operator=(Columns&&) = default;

 private:
  std::vector<std::string> column_names_;
};

}  // namespace visfit
