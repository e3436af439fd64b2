// Spatial pooling and resampling of velocity populations. The border cells of a population are
// repeated outside its lattice.
#pragma once

#include "core/image/motion/velocity_population.h"

namespace visfit {

// A luminance image for bilateral pooling, which down-weights cells whose luminance differs from
// that of the target cell.
struct BilateralGuideImage {
  const FloatImage& frame;
  double luminance_sigma;  // The standard deviation of the Gaussian range weight.
};

// Returns the Gaussian-weighted mean around each cell of `target_lattice`. `sigma` is in pixels,
// and is raised to at least a quarter of the cell spacing of `x`. If `guide` is not null, it is
// applied along each axis separately.
VelocityPopulation PoolSpatially(const VelocityPopulation& x, const CellLattice& target_lattice,
                                 double sigma, const BilateralGuideImage* guide = nullptr);
// Returns the Gaussian blur of `values`, with mirrored borders. `spacing` and `sigma` are in
// pixels.
CellValues PoolSpatially(const CellValues& values, int spacing, double sigma);

// Resamples `x` onto `target_lattice` by bilinear interpolation.
VelocityPopulation InterpolatePopulation(const VelocityPopulation& x,
                                         const CellLattice& target_lattice);

// Returns the sum of the second derivatives along both spatial axes, per square pixel.
VelocityPopulation ComputeSpatialLaplacian(const VelocityPopulation& x);

}  // namespace visfit
