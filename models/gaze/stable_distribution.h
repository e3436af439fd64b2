#pragma once

#include <array>
#include <vector>

namespace visfit {

// Evaluates the isotropic two-dimensional Lévy-stable density, ∫ exp(-k^alpha) J₀(k r) k dk,
// for alpha <= 2. For each ln r in `log_radii`, returns the log density and its derivative with
// respect to `alpha`.
std::vector<std::array<double, 2>> ComputeLogStableDensity(double alpha,
                                                           const std::vector<double>& log_radii);

}  // namespace visfit
