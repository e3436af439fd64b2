// Extracts the input of one-dimensional models from a stimulus.
#pragma once

#include <vector>

#include "visfit/core/image.h"

namespace visfit {

inline constexpr double kSamplesPerDegree = 120;

// Samples the pattern at `kSamplesPerDegree` along the line through the fixation point that is
// perpendicular to its bars, over the full extent of the image. In a result of n samples, the
// fixation point has the index n / 2.
std::vector<double> ExtractCrossSection(const Stimulus& stimulus);

}  // namespace visfit
