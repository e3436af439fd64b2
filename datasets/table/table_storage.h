#pragma once

#include <memory>
#include <string>
#include <vector>

#include "datasets/table/cell_column.h"
#include "visfit/datasets/table.h"

namespace visfit {

// The rows of a table in column-major storage.
struct TableStorage {
  explicit TableStorage(size_t column_count);
  // Appends `record`, padded with empty cells. Throws InputError, which names `source_name`, if
  // `record` has more cells than there are columns.
  void AppendRow(const std::string& source_name, const TableRecord& record);

  std::vector<int> line_numbers;
  std::vector<std::shared_ptr<CellColumn>> columns;  // Tables share a column once it is complete.
};

}  // namespace visfit
