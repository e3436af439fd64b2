// The method of Horn and Schunck (1981): a globally smooth flow that approximately satisfies
// brightness constancy.
#include "core/image/motion/gradients.h"
#include "models/motion/optical_flow_model.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

class HornSchunck final : public ModelBase<OpticalFlowModel> {
 public:
  HornSchunck(ConfigTable& config, ParameterSet& parameters)
      : iteration_count_(
            config
                .GetInt(
                    "iterations", {1, 100000},
                    "iterations for each pair of frames, starting from zero flow; by default 200")
                .value_or(200)),
        smoothness_(parameters.DeclareParameter(
            {.name = "smoothness",
             .initial_value = 0.05,
             .min = 0.001,
             .max = 2,
             .description =
                 "gradient magnitude at which the data and smoothness terms have equal weight"})) {}

  void EstimateFlow(const Video& video, const ParameterValues& p,
                    const FlowCallback& callback) const override {
    ForEachGradient(video, [&](const SpatiotemporalGradients& gradients) {
      callback(RelaxFlow(gradients, p[smoothness_].GetValue(), iteration_count_));
    });
  }

  double EstimateOperationCount() const override { return 16.0 * iteration_count_; }

 private:
  int iteration_count_;
  ParameterId smoothness_;
};

}  // namespace

ModelFactory MakeHornSchunckFactory() {
  return MakeModelFactory<HornSchunck>("horn-schunck",
                                       "optical flow that is smooth over the whole image");
}

}  // namespace visfit
