// Estimates one velocity for the whole image under a Gaussian prior for slow motion, based on
// Weiss, Simoncelli and Adelson (2002).
#include <array>

#include "core/image/motion/gradients.h"
#include "models/motion/optical_flow_model.h"
#include "visfit/core/operations.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

class Weiss final : public ModelBase<OpticalFlowModel> {
 public:
  Weiss(ConfigTable& config, ParameterSet& parameters)
      : ModelBase({.reimplementation_source = "Weiss, Simoncelli and Adelson"}),
        accumulates_evidence_(config.GetBool("accumulates", /*default_value=*/false,
                                             "whether evidence accumulates over frames")),
        prior_weight_(
            parameters.DeclareParameter({.name = "prior",
                                         .initial_value = 10,
                                         .min = 0.01,
                                         .max = 1e4,
                                         .description = "noise variance / prior variance"})) {}

  void EstimateFlow(const Video& video, const ParameterValues& p,
                    const FlowCallback& callback) const override {
    std::array<double, 5> sums{};
    ForEachGradient(video, [&](const SpatiotemporalGradients& gradients) {
      gradients.dx.GetTape().Materialize({gradients.dx, gradients.dy, gradients.dt});
      if (!accumulates_evidence_) sums = {};
      size_t sum_index = 0;
      const auto [dx, dy] = SolveLeastSquaresFlow<double>(
          gradients,
          [&](const Tensor& a, const Tensor& b) {
            return sums.at(sum_index++) += EvaluateReduction(SumProducts(a, b)).GetValue();
          },
          p[prior_weight_].GetValue(), std::divides());
      EmitUniformFlow(dx, dy, callback);
    });
  }

  double EstimateOperationCount() const override { return 30; }

 private:
  bool accumulates_evidence_;
  ParameterId prior_weight_;
};

}  // namespace

ModelFactory MakeWeissFactory() {
  return MakeModelFactory<Weiss>(
      "weiss", "a single velocity with a prior for slow motion, after Weiss et al.");
}

}  // namespace visfit
