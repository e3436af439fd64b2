// A hidden Markov model of an image that gradually comes into focus, based on Kasivajhula's account
// of Bruner and Potter (1964). An object causes features, and each feature is resolved at a random
// step. Until then, the observer sees a temporally persistent artifact instead.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "visfit/core/parameters.h"
#include "visfit/core/random.h"

namespace visfit {

// The parameters of the generative model. All are known to the observers.
struct GenerativeParameters {
  int object_count;
  int feature_count;
  int step_count;
  double density;               // Fraction of the features that an object can cause.
  double causal_strength;       // Probability that the object causes such a feature.
  double leak_probability;      // Probability that a feature occurs without a cause.
  double artifact_probability;  // Probability that blur mimics a feature.
  double persistence;           // Probability per step that an artifact is kept, not resampled.

  // Returns the noisy-OR probability that a feature is present in the image.
  double ComputeFeatureProbability(bool is_caused) const {
    return 1 - (1 - leak_probability) * (1 - (is_caused ? causal_strength : 0));
  }
  // Returns the probability that a feature is resolved by `step`, which is 1-based.
  double ComputeResolvedProbability(int step) const {
    return static_cast<double>(step) / step_count;
  }
};

// An array of feature sets, each stored as a bitset.
class FeatureSets {
 public:
  void Reset(int set_count, int feature_count) {
    words_per_set_ = (feature_count + 63) / 64;
    bits_.assign(set_count * words_per_set_, 0);
  }
  // Adds the feature to the set if `is_present` is true. It never removes a feature.
  void SetFeature(int set_index, int feature_index, bool is_present) {
    bits_[set_index * words_per_set_ + feature_index / 64] |= static_cast<uint64_t>(is_present)
                                                              << feature_index % 64;
  }
  bool HasFeature(int set_index, int feature_index) const {
    return (bits_[set_index * words_per_set_ + feature_index / 64] >> feature_index % 64 & 1) != 0;
  }
  std::span<const uint64_t> operator[](int set_index) const {
    return std::span(bits_).subspan(set_index * words_per_set_, words_per_set_);
  }

 private:
  size_t words_per_set_ = 0;
  std::vector<uint64_t> bits_;
};

// The stimulus of one trial.
struct RecognitionScene {
  GenerativeParameters generative_parameters;
  FeatureSets causes;  // Indexed by object.
  FeatureSets frames;  // Indexed by step; set 0 is empty.
  int target_object_index = 0;

  // Samples the causes, the target and the frames. Each feature uses a separate random substream,
  // so similar parameters yield similar trials.
  void SampleTrial(const RandomStream& random);
};

// The inclusive range of steps that an observer sees, starting from a uniform prior.
struct ObservationInterval {
  int first_step;
  int last_step;
  // One score per step and object, at index (step - `first_step`) * `object_count` + object. The
  // observer reports the object with the highest score.
  std::vector<double> scores;
};

class RecognitionModel {
 public:
  static constexpr auto kDescription = "a posterior distribution over objects";

  virtual ~RecognitionModel() = default;

  // Writes the `scores` of each interval. The caller must size them.
  virtual void ComputeObjectScores(const RecognitionScene& scene, const ParameterValues& p,
                                   RandomStream random,
                                   std::span<ObservationInterval> intervals) const = 0;
};

}  // namespace visfit
