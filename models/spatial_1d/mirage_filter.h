#pragma once

#include <span>
#include <vector>

namespace visfit {

// Filters `section` with one MIRAGE channel, (1 - x²/σ²) * exp(-x²/2σ²), normalized to unit
// gain at its peak frequency. `sigma` is in samples, and the input is treated as piecewise
// constant. Returns the central `length` samples.
std::vector<float> ComputeMirageResponse(std::span<const double> section, double sigma, int length);

}  // namespace visfit
