// Reads tables from MATLAB files and from text files that are delimited by commas, semicolons,
// tabs, vertical bars or spaces. Blank rows and comment lines that start with '#' are skipped. Each
// reader appends the checksum of the file to `checksums`, and throws InputError for invalid input.
#pragma once

#include <filesystem>
#include <vector>

#include "visfit/core/files.h"
#include "visfit/datasets/table.h"

namespace visfit {

inline constexpr size_t kMaxTableRowCount = 10000000;

// Reads a table whose header is the first row that contains all `required_columns`. The rows above
// it are ignored. Returns the result of `Table::ApplyFilter`.
Table ReadTable(const std::filesystem::path& path, std::span<const std::string> required_columns,
                const RowFilter& filter, std::vector<FileChecksum>& checksums);

// Like `ReadTable`, but no column is required. The header is the row that matches the largest
// number of `expected_column_names`, as whole names or as tokens of names.
Table ReadTableWithInferredHeader(const std::filesystem::path& path,
                                  std::span<const std::string> expected_column_names,
                                  const RowFilter& filter, std::vector<FileChecksum>& checksums);

// Returns whether the first row has `column_count` cells, of which all except the first are
// numbers. A MATLAB file must hold a matrix with `column_count` columns instead. Returns false for
// an in-memory table.
bool IsHeaderlessTable(const std::filesystem::path& path, size_t column_count);

// Reads a file that has no header row, and names its columns `column_names`.
Table ReadTableWithoutHeader(const std::filesystem::path& path,
                             std::vector<std::string> column_names,
                             std::vector<FileChecksum>& checksums);

}  // namespace visfit
