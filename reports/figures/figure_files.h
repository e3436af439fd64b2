#pragma once

#include <filesystem>
#include <functional>

#include "visfit/studies/study_result.h"

namespace visfit {

// Writes each figure of the report into `directory` as CSV, SVG and PDF, and each exploration table
// as CSV. Returns the number of figures. Calls `prepare_file`, which may throw, on every path
// before it writes any file. If no browser is found in PATH, it writes the CSV files and throws
// `InputError`.
size_t WriteFigures(const StudyResult& result, const std::filesystem::path& directory,
                    const std::function<void(const std::filesystem::path&)>& prepare_file);

}  // namespace visfit
