#include "models/recognition/forward_algorithm.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace visfit {

// A feature is resolved from the step at which its true value becomes visible; until then, a random
// artifact is observed instead. Its history is its sequence of observed values.
//
// Features are conditionally independent given the object. For each feature,
// `resolved_probabilities` holds the joint probability of its history and of being resolved by the
// current step, given that it is absent (index 0) or present (index 1). `unresolved_probability`
// holds the joint probability of its history and of being unresolved. All three are divided by
// their sum at each step.
void ComputeExactLogLikelihoods(const RecognitionScene& scene, ObservationInterval& interval) {
  const GenerativeParameters& generative_parameters = scene.generative_parameters;
  const std::array<double, 2> artifact_probabilities = {
      1 - generative_parameters.artifact_probability, generative_parameters.artifact_probability};
  std::ranges::fill(interval.scores, 0);
  std::vector<int> causing_object_indices;
  for (int feature = 0; feature < generative_parameters.feature_count; ++feature) {
    causing_object_indices.clear();
    for (int k = 0; k < generative_parameters.object_count; ++k) {
      if (scene.causes.HasFeature(k, feature)) causing_object_indices.push_back(k);
    }
    std::array<double, 2> resolved_probabilities{};
    double unresolved_probability = 1;
    for (int step = interval.first_step; step <= interval.last_step; ++step) {
      const bool is_first_step = step == interval.first_step;
      const bool is_observed = scene.frames.HasFeature(step, feature);
      const double resolution_probability =
          is_first_step ? generative_parameters.ComputeResolvedProbability(step)
                        : 1.0 / (generative_parameters.step_count - step + 1);
      const double persistence = is_first_step ? 0 : generative_parameters.persistence;
      resolved_probabilities.at(is_observed) += resolution_probability * unresolved_probability;
      resolved_probabilities.at(!is_observed) = 0;
      unresolved_probability *=
          (1 - resolution_probability) *
          ((is_observed == scene.frames.HasFeature(step - 1, feature) ? persistence : 0) +
           (1 - persistence) * artifact_probabilities.at(is_observed));
      const double normalizer = resolved_probabilities.at(is_observed) + unresolved_probability;
      resolved_probabilities.at(is_observed) /= normalizer;
      unresolved_probability /= normalizer;
      const auto compute_likelihood = [&](double probability) {
        return probability * resolved_probabilities[1] +
               (1 - probability) * resolved_probabilities[0] + unresolved_probability;
      };
      const double log_likelihood_ratio = std::log(
          compute_likelihood(generative_parameters.ComputeFeatureProbability(/*is_caused=*/true)) /
          compute_likelihood(generative_parameters.ComputeFeatureProbability(/*is_caused=*/false)));
      double* const step_scores = &interval.scores[static_cast<size_t>(step - interval.first_step) *
                                                   generative_parameters.object_count];
      for (const int k : causing_object_indices) step_scores[k] += log_likelihood_ratio;
    }
  }
}

}  // namespace visfit
