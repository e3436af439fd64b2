#pragma once

#include <filesystem>

#include "visfit/core/image.h"

namespace visfit {

// Displacements in pixels, positive rightward and downward. Unknown displacements are NaN.
struct FlowFile {
  FloatImage horizontal;
  FloatImage vertical;
};

// Reads a file in the Middlebury .flo format. Throws `InputError` if it is unreadable or malformed.
FlowFile ReadFlowFile(const std::filesystem::path& path);

}  // namespace visfit
