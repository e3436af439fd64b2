#pragma once

#include "studies/exploration/dynamics/dynamical_system.h"

namespace visfit {

// Adds to `result` the fold and Hopf curves in two parameters, their special points, and the
// regimes into which they divide the plane. The regimes are computed from the branches at
// `slice_count` values of the second parameter. `result` must come from
// ComputeBifurcationDiagram(). Makes two ParallelMap() calls on `executor`.
void AddRegimeMap(const DynamicalSystem& system, const BranchOptions& options, int slice_count,
                  const Executor& executor, ExplorationResult& result);

}  // namespace visfit
