// The architecture shared by the recurrent models: V1 computes local matches, and a coarser MT
// pools them and provides feedback.
#pragma once

#include "core/image/motion/patch_matching.h"
#include "core/image/motion/spatial_pooling.h"
#include "visfit/core/config_table.h"
#include "visfit/core/parameters.h"

namespace visfit {

class V1MtNetwork {
 public:
  V1MtNetwork(ConfigTable& config, ParameterSet& parameters);

  const VelocityGrid& GetVelocityGrid() const { return velocities_; }
  // Returns a lattice that extends `margin` pixels beyond the region in which matches can occur.
  CellLattice MakeV1Lattice(const Video& video, const ParameterValues& p, double margin) const;
  CellLattice MakeMtLattice(const Video& video) const {
    return CellLattice::CoverFrame(video.size, mt_spacing_);
  }
  // Calls `visitor(matches, previous_frame)` for each pair of consecutive frames.
  void ForEachMatch(
      const Video& video, const CellLattice& v1_lattice, const ParameterValues& p,
      const std::function<void(VelocityPopulation&, const FloatImage&)>& visitor) const;

  // Converts an operation count per V1 sensor to an operation count per pixel.
  double EstimateOperationsPerPixel(double operations_per_sensor) const {
    return operations_per_sensor * velocities_.GetVelocityCount() / (v1_spacing_ * v1_spacing_);
  }

 private:
  PatchMatchingOptions GetMatchingOptions(const ParameterValues& p) const {
    return {p[patch_sigma_].GetValue(), p[tolerance_].GetValue()};
  }

  VelocityGrid velocities_;
  int v1_spacing_;
  int mt_spacing_;
  ParameterId patch_sigma_;
  ParameterId tolerance_;
};

// A sum over velocities is computed as this constant times the mean, so it is independent of the
// velocity grid.
inline constexpr double kNominalVelocityCount = 128;

}  // namespace visfit
