// The stimulus conditions of each row of a psychophysical table, converted to the column names and
// units that models read. docs/psychophysics.md lists them.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "datasets/psychophysics/contrast_units.h"
#include "visfit/core/config_table.h"
#include "visfit/core/files.h"
#include "visfit/core/image.h"
#include "visfit/datasets/table.h"

namespace visfit {

// The study's settings for the conditions, which take precedence over the columns of the table.
struct ConditionSettings {
  // Maps a condition name to a constant, a column name or a formula.
  std::map<std::string, ConfigScalar> value_sources;
  std::optional<ContrastUnit> mask_unit;
};

ConditionSettings ReadConditionSettings(ConfigTable& config);

std::vector<std::string> GetConditionNames();
// Returns the columns of `table` that distinguish conditions. "observer" is not one of them.
std::vector<std::string> GetConditionColumns(const Table& table);

struct Conditions {
  Table table;  // The user's columns and the canonical condition columns.
  // One stimulus per row if the dataset supplies them, or empty if the columns describe them.
  std::vector<std::shared_ptr<const Stimulus>> stimuli;
  // The contrast images of the files in the columns "image" and "mask_image", by file name.
  std::map<std::string, std::shared_ptr<const FloatImage>> images;

  bool CanRenderStimuli() const;
  Conditions SelectRows(std::span<const size_t> row_indices) const;
  // Returns a copy in which `new_columns` are replaced or added. The columns then describe the
  // stimuli, and `stimuli` is empty.
  Conditions ReplaceColumns(std::vector<Table::Column> new_columns) const;
};

// Drops the rows that lack a value that `ParseConditions` reads, or a level of a condition.
Table DropRowsWithoutConditions(Table table, const ConditionSettings& settings);

// Translates the declared columns of `filter`, which refer to the result of `ParseConditions`, to
// the columns of `table` from which they are copied. A computed column needs no declaration.
RowFilter ToSourceColumns(RowFilter filter, const Table& table, const ConditionSettings& settings);

// Adds the canonical condition columns to `table`. Image paths are relative to `directory`, and the
// checksums of the images are appended to `checksums`. Throws InputError for an invalid value or
// image.
Conditions ParseConditions(const Table& table, const ConditionSettings& settings,
                           const std::filesystem::path& directory,
                           std::vector<FileChecksum>& checksums);

}  // namespace visfit
