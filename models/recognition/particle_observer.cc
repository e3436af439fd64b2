// A particle filter observer. Its likelihood is exact, so it is suboptimal only because the target
// object can drop out of the particle set.
#include <cmath>

#include "models/recognition/forward_algorithm.h"
#include "models/recognition/particle_filter.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

class ParticleObserver final : public ModelBase<RecognitionModel> {
 public:
  ParticleObserver(ConfigTable& /*config*/, ParameterSet& parameters)
      : ModelBase({.reimplementation_source = "Kasivajhula"}),
        particle_count_(parameters.DeclareParameter({.name = "particles",
                                                     .kind = ParameterKind::kInteger,
                                                     .initial_value = 20,
                                                     .min = 1,
                                                     .max = 10000,
                                                     .description = "number of particles"})),
        renewal_probability_(parameters.DeclareParameter(
            {.name = "renewal",
             .kind = ParameterKind::kFraction,
             .initial_value = 0,
             .min = 0,
             .max = 1,
             .description =
                 "probability that a particle is resampled from the uniform prior at each step"})) {
  }

  void ComputeObjectScores(const RecognitionScene& scene, const ParameterValues& p,
                           RandomStream random,
                           std::span<ObservationInterval> intervals) const override {
    const int object_count = scene.generative_parameters.object_count;
    const double renewal_probability = p[renewal_probability_].GetValue();
    for (ObservationInterval& interval : intervals) {
      ComputeExactLogLikelihoods(scene, interval);
      std::vector<int> particles(static_cast<size_t>(std::max(p[particle_count_].GetValue(), 1.0)));
      std::ranges::generate(particles, [&] { return random.SampleIndex(object_count); });
      std::vector<double> previous_scores(object_count);
      std::vector<double> likelihoods(object_count);
      for (size_t offset = 0; offset < interval.scores.size(); offset += object_count) {
        const std::span<double> scores = std::span(interval.scores).subspan(offset, object_count);
        for (int k = 0; k < object_count; ++k)
          likelihoods[k] = scores[k] - std::exchange(previous_scores[k], scores[k]);
        const double max_log_likelihood = std::ranges::max(likelihoods);
        for (double& likelihood : likelihoods)
          likelihood = std::exp(std::max(likelihood - max_log_likelihood, -700.0));
        std::ranges::fill(scores, 0);
        RunParticleFilterStep(
            particles,
            [&](int object_index) {
              return renewal_probability > 0 && random.SampleUniform() < renewal_probability
                         ? random.SampleIndex(object_count)
                         : object_index;
            },
            [&](int object_index) { return likelihoods[object_index]; },
            [&](int object_index, double weight) { scores[object_index] += weight; }, random);
        // Normalize the scores so that tie detection is independent of the magnitude of the
        // weights.
        for (const double max_score = std::ranges::max(scores); double& score : scores)
          score /= max_score;
      }
    }
  }

 private:
  ParameterId particle_count_;
  ParameterId renewal_probability_;
};

}  // namespace

ModelFactory MakeParticlesFactory() {
  return MakeModelFactory<ParticleObserver>("particle-filter",
                                            "a particle-filter observer with few hypotheses");
}

}  // namespace visfit
