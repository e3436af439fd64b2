// The iterated noisy-OR observer. Each frame reweights the objects as if it were independent of the
// other frames, and the previous belief is raised to the power `memory`.
#include <bit>
#include <cmath>

#include "models/recognition/scene.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

enum class BlurAwareness { kBlind, kAware };

}  // namespace

template <>
constexpr std::array kEnumNames<BlurAwareness> = {"blind", "aware"};

namespace {

int CountCommonBits(std::span<const uint64_t> a, std::span<const uint64_t> b) {
  int count = 0;
  for (size_t i = 0; i < a.size(); ++i) count += std::popcount(a[i] & b[i]);
  return count;
}

class NoisyOr final : public ModelBase<RecognitionModel> {
 public:
  NoisyOr(ConfigTable& config, ParameterSet& parameters)
      : ModelBase({.reimplementation_source = "Kasivajhula"}),
        is_blur_aware_(
            config.GetEnum<BlurAwareness>(
                "blur", "whether the observer's likelihood accounts for blur artifacts") ==
            BlurAwareness::kAware),
        memory_(parameters.DeclareParameter(
            {.name = "memory",
             .kind = ParameterKind::kFraction,
             .initial_value = 1,
             .min = 0,
             .max = 1,
             .description = "exponent of the previous posterior; 0 uses only the current frame"})) {
  }

  // Log likelihoods are relative to an object that causes no features. Each feature that an object
  // causes adds `present_log_ratio` if it is in the frame, and `absent_log_ratio` otherwise.
  void ComputeObjectScores(const RecognitionScene& scene, const ParameterValues& p,
                           RandomStream /*random*/,
                           std::span<ObservationInterval> intervals) const override {
    const GenerativeParameters& generative_parameters = scene.generative_parameters;
    const double memory = p[memory_].GetValue();
    std::vector<int> feature_counts(generative_parameters.object_count);
    for (int k = 0; k < generative_parameters.object_count; ++k)
      feature_counts[k] = CountCommonBits(scene.causes[k], scene.causes[k]);
    std::vector<double> evidence(generative_parameters.object_count);
    double present_log_ratio = 0;
    double absent_log_ratio = 0;
    for (int step = 1; step <= generative_parameters.step_count; ++step) {
      if (is_blur_aware_ || step == 1) {
        const double resolved_probability =
            is_blur_aware_ ? generative_parameters.ComputeResolvedProbability(step) : 1;
        const double caused_probability =
            std::lerp(generative_parameters.artifact_probability,
                      generative_parameters.ComputeFeatureProbability(/*is_caused=*/true),
                      resolved_probability);
        const double uncaused_probability =
            std::lerp(generative_parameters.artifact_probability,
                      generative_parameters.ComputeFeatureProbability(/*is_caused=*/false),
                      resolved_probability);
        present_log_ratio = std::log(caused_probability / uncaused_probability);
        absent_log_ratio = std::log((1 - caused_probability) / (1 - uncaused_probability));
      }
      for (int k = 0; k < generative_parameters.object_count; ++k) {
        const int observed_count = CountCommonBits(scene.causes[k], scene.frames[step]);
        evidence[k] = observed_count * present_log_ratio +
                      (feature_counts[k] - observed_count) * absent_log_ratio;
      }
      for (auto& [first_step, last_step, scores] : intervals) {
        if (step < first_step || step > last_step) continue;
        double* const step_scores = &scores[(step - first_step) * evidence.size()];
        for (int k = 0; k < generative_parameters.object_count; ++k)
          step_scores[k] =
              evidence[k] + (step == first_step
                                 ? 0
                                 : memory * step_scores[k - generative_parameters.object_count]);
      }
    }
  }

 private:
  bool is_blur_aware_;
  ParameterId memory_;
};

}  // namespace

ModelFactory MakeNoisyOrFactory() {
  return MakeModelFactory<NoisyOr>(
      "noisy-or", "an observer whose posterior is its next prior, after Kasivajhula");
}

}  // namespace visfit
