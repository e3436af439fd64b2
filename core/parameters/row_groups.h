#pragma once

#include <string>
#include <vector>

namespace visfit {

// A partition of the data rows by their levels in all columns that are the `grouping_column` (study
// key `per`) of a parameter. Every parameter has one value per group. If `columns` is empty, all
// rows form one group.
struct RowGroups {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> levels = {{}};  // Indexed by [group][column].
};

}  // namespace visfit
