#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "visfit/datasets/table.h"

namespace visfit {

// Returns the numeric and string vectors of one length in the MATLAB file at `path`. They may be
// fields of a struct. The columns of a matrix M are named M_1, M_2, etc. If there are several
// lengths, selects the one with the largest number of vectors that match `expected_column_names`.
// Throws InputError if the file is corrupt or has no vectors.
std::vector<Table::Column> ReadMatlabColumns(const std::filesystem::path& path,
                                             std::span<const std::string> expected_column_names);

}  // namespace visfit
