#include "models/motion/v1_mt_network.h"

#include "models/motion/grid_options.h"

namespace visfit {

V1MtNetwork::V1MtNetwork(ConfigTable& config, ParameterSet& parameters)
    : velocities_(ReadVelocityGrid(config)),
      v1_spacing_(ReadCellSpacing(config, "v1_spacing", 4)),
      mt_spacing_(ReadCellSpacing(config, "mt_spacing", 8)),
      patch_sigma_(parameters.DeclareParameter({.name = "match.sigma",
                                                .initial_value = 2,
                                                .min = 1.5,
                                                .max = 6,
                                                .unit = "px",
                                                .description = "SD of the patch that is matched"})),
      tolerance_(parameters.DeclareParameter(
          {.name = "match.tolerance",
           .initial_value = 0.05,
           .min = 0.01,
           .max = 0.2,
           .description = "RMS difference of luminance that a match allows"})) {}

CellLattice V1MtNetwork::MakeV1Lattice(const Video& video, const ParameterValues& p,
                                       double margin) const {
  return ComputeActiveBoundingBox(video, v1_spacing_,
                                  GetMatchingOptions(p).GetSupportRadius() + margin);
}

void V1MtNetwork::ForEachMatch(
    const Video& video, const CellLattice& v1_lattice, const ParameterValues& p,
    const std::function<void(VelocityPopulation&, const FloatImage&)>& visitor) const {
  FloatImage previous_frame = video.get_frame(0);
  for (int frame_index = 1; frame_index < video.frame_count; ++frame_index) {
    FloatImage current_frame = video.get_frame(frame_index);
    VelocityPopulation matches = MatchVelocities(previous_frame, current_frame, v1_lattice,
                                                 velocities_, GetMatchingOptions(p));
    visitor(matches, previous_frame);
    previous_frame = std::move(current_frame);
  }
}

}  // namespace visfit
