#pragma once

#include <span>
#include <vector>

#include "optimizers/feasibility/feasibility_sampler.h"

namespace visfit {

// Returns the zero-based connected-component label of each of `feasible_samples`. Segments are
// tested among about `max_node_count` of the samples, and every other sample takes the label of its
// nearest node.
std::vector<int> LabelConnectedComponents(const FeasibilitySampler& sampler,
                                          std::span<const FeasibilitySample> feasible_samples,
                                          size_t max_node_count);

// Returns the sample of `component` that is extreme in dimension `dimension_index` in the direction
// `sign` (1 or -1), after `step_count` refinement steps. Its criterion index identifies the
// criterion that fails beyond it, or is -1 at a face of the cube.
FeasibilitySample FindExtremePoint(const FeasibilitySampler& sampler,
                                   std::vector<FeasibilitySample> component, int dimension_index,
                                   int sign, int step_count, RandomStream random);

}  // namespace visfit
