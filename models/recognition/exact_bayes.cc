#include "models/recognition/forward_algorithm.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

// The ideal observer. It uses the true generative model, so additional frames cannot reduce its
// expected accuracy.
class ExactBayes final : public ModelBase<RecognitionModel> {
 public:
  ExactBayes(ConfigTable& /*config*/, ParameterSet& /*parameters*/) {}

  void ComputeObjectScores(const RecognitionScene& scene, const ParameterValues& /*p*/,
                           RandomStream /*random*/,
                           std::span<ObservationInterval> intervals) const override {
    for (ObservationInterval& interval : intervals) ComputeExactLogLikelihoods(scene, interval);
  }
};

}  // namespace

ModelFactory MakeExactBayesFactory() {
  return MakeModelFactory<ExactBayes>("exact-bayes",
                                      "the ideal observer of an image that comes into focus");
}

}  // namespace visfit
