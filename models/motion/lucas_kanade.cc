// The method of Lucas and Kanade (1981): the least-squares solution of brightness constancy within
// a window.
#include "core/image/motion/gradients.h"
#include "models/motion/optical_flow_model.h"
#include "visfit/core/operations.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

class LucasKanade final : public ModelBase<OpticalFlowModel> {
 public:
  LucasKanade(ConfigTable& /*config*/, ParameterSet& parameters)
      : sigma_(parameters.DeclareParameter({.name = "sigma",
                                            .initial_value = 4,
                                            .min = 1,
                                            .max = 30,
                                            .unit = "px",
                                            .description = "SD of the window"})),
        penalty_(parameters.DeclareParameter(
            {.name = "penalty",
             .initial_value = 1e-6,
             .min = 1e-7,
             .max = 0.1,
             .description = "weight of the penalty on squared speed"})) {}

  void EstimateFlow(const Video& video, const ParameterValues& p,
                    const FlowCallback& callback) const override {
    const SymmetricFilter window = SymmetricFilter::MakeGaussian(p[sigma_].GetValue());
    ForEachGradient(video, [&](const SpatiotemporalGradients& gradients) {
      const auto [dx, dy] = SolveLeastSquaresFlow<Tensor>(
          gradients, [&](const Tensor& a, const Tensor& b) { return ApplyBlur(a * b, window); },
          p[penalty_].GetValue(),
          [](const Tensor& a, const Tensor& b) { return ComputeRatio(a, b); });
      callback({dx, dy});
    });
  }

  double EstimateOperationCount() const override { return 500; }

 private:
  ParameterId sigma_;
  ParameterId penalty_;
};

}  // namespace

ModelFactory MakeLucasKanadeFactory() {
  return MakeModelFactory<LucasKanade>("lucas-kanade", "optical flow by least squares in a window");
}

}  // namespace visfit
