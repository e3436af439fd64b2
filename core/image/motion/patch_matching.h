// Local motion detectors that measure how well each velocity maps a patch of one frame onto the
// next frame.
#pragma once

#include "core/image/motion/velocity_population.h"

namespace visfit {

// Returns the part of `CellLattice::CoverFrame()` in which any frame of `video` differs from the
// background, extended by at least `margin` pixels. The background luminance is that of the first
// pixel of the first frame.
CellLattice ComputeActiveBoundingBox(const Video& video, int spacing, double margin);

struct PatchMatchingOptions {
  double sigma;            // The standard deviation of the Gaussian patch, in pixels.
  double luminance_sigma;  // The scale of the luminance differences that still match.

  // Returns the distance in pixels from a pixel to the farthest cell that it affects.
  double GetSupportRadius() const { return 3 * sigma + VelocityGrid::kMaxSpeed + 1; }
};

// For each cell and velocity, computes m = exp(-d / (2 · luminance_sigma²)), where d is the mean
// squared difference over the patch. Returns max(m - mean of m over the velocities, 0). Differences
// are sampled at 2 × 2 positions in each cell. `lattice.spacing` must be even.
VelocityPopulation MatchVelocities(const FloatImage& previous_frame,
                                   const FloatImage& current_frame, const CellLattice& lattice,
                                   const VelocityGrid& grid, const PatchMatchingOptions& options);

}  // namespace visfit
