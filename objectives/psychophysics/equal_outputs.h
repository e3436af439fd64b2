// CSF relations, reconstructed from Claridge and Billups (1998). The decision stage responds
// identically to equal model outputs, so all stimuli at threshold must produce the same output.
#pragma once

#include "objectives/psychophysics/observer_model.h"

namespace visfit {

// Returns, for each row, the natural logarithm of the contrast at which the output would equal
// `target_outputs[row]`. It is extrapolated from `observed_thresholds[row]` along the local slope
// in log-log coordinates, and is infinite if that slope is not positive. Because the misfit is
// measured in contrast, a model cannot reduce it by saturating, and it is invariant to raising the
// output to a power.
std::vector<Dual> ComputeEqualOutputLogThresholds(const ObserverModel& observer, GroupValues p,
                                                  std::span<const double> observed_thresholds,
                                                  std::span<const Dual> target_outputs,
                                                  const Executor& executor);

}  // namespace visfit
