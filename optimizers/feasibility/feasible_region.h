#pragma once

#include <array>
#include <vector>

#include "optimizers/feasibility/feasibility_sampler.h"

namespace visfit {

// An estimate of the subset of the unit cube in which the margin is nonnegative.
struct FeasibleRegion {
  struct Component {
    std::vector<FeasibilitySample> samples;
    double volume_fraction = 0;
    double standard_error = 0;  // An upper bound on the standard error of `volume_fraction`.
    // The samples with the minimum and maximum coordinate in each dimension. They are refined only
    // for the 8 largest components.
    std::vector<std::array<FeasibilitySample, 2>> extreme_samples;
  };

  double volume_fraction = 0;  // The feasible fraction of the cube.
  double standard_error = 0;
  // A volume fraction that uniform sampling hits with probability 0.95.
  double min_detectable_fraction = 0;
  double nan_fraction = 0;            // The fraction of the cube in which the margin is NaN.
  std::vector<Component> components;  // Connected components, in descending order of volume.
  // Feasible samples on the boundary, each with the index of the criterion that fails beyond it.
  std::vector<FeasibilitySample> boundary_samples;
};

// Estimates the feasible region with about 2 · `sample_count` evaluations. `seed_points` are
// points of the unit cube that may be feasible.
FeasibleRegion EstimateFeasibleRegion(const FeasibilitySampler& sampler, int sample_count,
                                      const std::vector<Point>& seed_points,
                                      const RandomStream& random);

// The approximate number of parallel passes that `EstimateFeasibleRegion` submits to the sampler's
// executor.
inline constexpr int kFeasibleRegionPassCount = 12;

}  // namespace visfit
