#pragma once

#include "visfit/core/operations.h"
#include "visfit/core/parameters.h"

namespace visfit {

// The kernel of mutual inhibition between cortical channels, which the equations of the cortex
// models call H. It is a separable Gaussian, applied over scale, orientation and space in that
// order. Each factor sums to 1.
class CorticalInteraction {
 public:
  explicit CorticalInteraction(ParameterSet& parameters);

  struct Kernel {
    std::vector<ScaleWeights> scale_weights;
    // The weights for orientation differences of 0, 45 and 90 degrees.
    std::array<Dual, 3> orientation_weights;
    SymmetricFilter spatial_filter;

    PyramidBands operator()(const PyramidBands& energies) const;
  };
  Kernel MakeKernel(size_t scale_count, const ParameterValues& p) const;

 private:
  ParameterId sigma_space_;
  ParameterId sigma_orientation_;
  ParameterId sigma_scale_;
};

}  // namespace visfit
