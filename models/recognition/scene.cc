#include "models/recognition/scene.h"

#include <cmath>

namespace visfit {

void RecognitionScene::SampleTrial(const RandomStream& random) {
  causes.Reset(generative_parameters.object_count, generative_parameters.feature_count);
  frames.Reset(generative_parameters.step_count + 1, generative_parameters.feature_count);
  target_object_index = RandomStream(random).SampleIndex(generative_parameters.object_count);

  for (int feature = 0; feature < generative_parameters.feature_count; ++feature) {
    RandomStream feature_random = random.DeriveSubstream(feature);
    for (int object = 0; object < generative_parameters.object_count; ++object)
      causes.SetFeature(object, feature,
                        feature_random.SampleUniform() < generative_parameters.density);
    const bool is_present =
        feature_random.SampleUniform() < generative_parameters.ComputeFeatureProbability(
                                             causes.HasFeature(target_object_index, feature));
    const auto resolution_step = static_cast<int>(
        std::ceil(feature_random.SampleUniform() * generative_parameters.step_count));
    bool has_artifact = feature_random.SampleUniform() < generative_parameters.artifact_probability;
    for (int step = 1; step < resolution_step; ++step) {
      frames.SetFeature(step, feature, has_artifact);
      // Each 32-bit half provides one uniform variate.
      const uint64_t bits = feature_random();
      if (0x1p-32 * static_cast<uint32_t>(bits) >= generative_parameters.persistence)
        has_artifact = 0x1p-32 * static_cast<uint32_t>(bits >> 32) <
                       generative_parameters.artifact_probability;
    }
    for (int step = resolution_step; is_present && step <= generative_parameters.step_count; ++step)
      frames.SetFeature(step, feature, /*is_present=*/true);
  }
}

}  // namespace visfit
