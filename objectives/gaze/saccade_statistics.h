// Comparisons of human and simulated scanpaths.
#pragma once

#include "datasets/gaze/fixations.h"
#include "visfit/core/chart.h"

namespace visfit {

// Returns the Kolmogorov-Smirnov distance between the two distributions of saccade length.
double ComputeSaccadeLengthKsDistance(std::span<const Scanpath> human_scanpaths,
                                      std::span<const Scanpath> model_scanpaths);

// Returns a chart of both saccade length distributions, and charts of the human and the model
// scanpaths on the first image.
std::vector<Chart> MakeSaccadeCharts(std::span<const Scanpath> human_scanpaths,
                                     std::span<const Scanpath> model_scanpaths);

}  // namespace visfit
