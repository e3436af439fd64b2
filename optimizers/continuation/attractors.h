#pragma once

#include <span>
#include <vector>

#include "visfit/core/search_space.h"
#include "visfit/core/vector_field.h"

namespace visfit {

// Finds the attractors of a vector field by numerical integration.

struct Attractor {
  enum class Kind {
    kSteadyState,
    kOscillation,  // Periodic or aperiodic.
    kDivergent,
    kNotConverged,  // The step limit was reached.
  };

  Kind kind = Kind::kNotConverged;
  Point state;      // The final state.
  Point min_state;  // The minimum of each variable on the attractor.
  Point max_state;
  double period = kNaN;  // The mean time between upward crossings of the midrange.
  int start_count = 1;   // The number of initial states that reached this attractor.
};

Attractor IntegrateToAttractor(const VectorField& vector_field,
                               std::span<const StateVariable> variables, Point initial_state);

// Returns `state_count` initial states: the input pattern, followed by states at a range of
// distances from the variables' `initial_guess`. They are deterministic, so that results depend
// only on the model's parameters.
std::vector<Point> GenerateInitialStates(std::span<const StateVariable> variables, int state_count);

// Returns the distinct attractors reached from the states of `GenerateInitialStates`. The first is
// the attractor of the input pattern.
std::vector<Attractor> FindAttractors(const VectorField& vector_field,
                                      std::span<const StateVariable> variables, int start_count);

}  // namespace visfit
