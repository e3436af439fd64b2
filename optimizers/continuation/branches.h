#pragma once

#include <optional>
#include <vector>

#include "optimizers/continuation/parametrized_vector_field.h"

namespace visfit {

// Continuation of the steady states of a one-parameter system.

struct SteadyStateBranch {
  struct Sample {
    SteadyState steady_state;
    int unstable_count = 0;  // Unstable eigenvalues between this sample and the next.
    bool is_special = false;
  };

  std::vector<Sample> samples;
  std::vector<SpecialPoint> special_points;  // In path order, excluding those of earlier branches.
  PathTermination start_termination = PathTermination::kBoundReached;
  PathTermination end_termination = PathTermination::kBoundReached;
};

struct BranchOptions {
  // The maximum number of zero eigenvalues of a branch point at which branch switching is
  // attempted. If it exceeds 1, each branch also represents its images under permutations of the
  // variables.
  int max_multiplicity = 1;
  size_t max_branch_count = 24;
  // If true, the branch through each seed starts at its higher parameter value.
  bool is_descending = false;
  // Additional steady states. Each starts a new branch unless it lies on an existing one.
  std::vector<SteadyState> seeds;
};

// Searches for a steady state near the variables' `initial_guess`, preferably at one of
// `parameter_values`. Returns nullopt if none is found.
std::optional<SteadyState> FindSteadyState(const ParametrizedVectorField& system,
                                           std::vector<double> parameter_values);

// Returns the branches through `start` and `options.seeds`, and the branches that bifurcate from
// them. No branch is returned for a steady state that is not isolated.
std::vector<SteadyStateBranch> ContinueBranches(const ParametrizedVectorField& system,
                                                const SteadyState& start,
                                                const BranchOptions& options);

}  // namespace visfit
