#pragma once

#include "studies/exploration/dynamics/dynamical_system.h"

namespace visfit {

struct BifurcationDiagramOptions {
  BranchOptions branch_options;
  double second_coordinate = 0;  // Unit coordinate of the second parameter, if the system has one.
  // Number of values of the first parameter at which attractors are found by simulation.
  int simulation_count = 0;
  // If true, the steady attractors found by simulation seed additional branches.
  bool follows_attractors = false;
};

// Continues the steady states in the first parameter. Returns the branches with their special
// points, segments and verdicts, and the simulated attractors. Makes up to two ParallelMap() calls
// on `executor`.
ExplorationResult ComputeBifurcationDiagram(const DynamicalSystem& system,
                                            BifurcationDiagramOptions options,
                                            const Executor& executor);

}  // namespace visfit
