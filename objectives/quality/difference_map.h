#pragma once

#include "visfit/models/capabilities.h"

namespace visfit {

// Returns the local distance at each pixel. The model's difference maps are summed and scaled so
// that the RMS of the result equals the distance between `reference` and `distorted`.
FloatImage ComputeLocalDistanceMap(const ImageDistance& model, const CalibratedImage& reference,
                                   const CalibratedImage& distorted, const ParameterValues& p);

// Returns a PNG of `image` in dim gray, tinted red and then yellow as `heatmap` goes from 0 to 1.
// Both must have the same size.
std::string RenderHeatmapOverlay(const CalibratedImage& image, const FloatImage& heatmap);

}  // namespace visfit
