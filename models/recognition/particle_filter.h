#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "visfit/core/random.h"

namespace visfit {

// Propagates each particle with `apply_transition`, weights it with `compute_likelihood` and passes
// both to `report_particle`. Then resamples the same number of particles in proportion to the
// weights.
template <typename State, typename Transition, typename Likelihood, typename Report>
void RunParticleFilterStep(std::vector<State>& particles, const Transition& apply_transition,
                           const Likelihood& compute_likelihood, const Report& report_particle,
                           RandomStream& random) {
  std::vector<double> weights(particles.size());
  for (size_t i = 0; i < particles.size(); ++i) {
    particles[i] = apply_transition(particles[i]);
    weights[i] = compute_likelihood(particles[i]);
    report_particle(particles[i], weights[i]);
  }
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  const std::vector<State> parents = particles;
  for (State& particle : particles)
    particle = parents[std::lower_bound(weights.begin(), weights.end() - 1,
                                        random.SampleUniform() * weights.back()) -
                       weights.begin()];
}

}  // namespace visfit
