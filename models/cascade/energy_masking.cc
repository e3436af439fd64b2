#include "models/cascade/layers.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// Divides by local energy: sign(y) * |y|^exponent / (semisaturation + blur(|y|^exponent)).
class EnergyMasking final : public Layer {
 public:
  explicit EnergyMasking(const LayerContext& context)
      : exponent_(context.DeclareParameter({.name = "exponent",
                                            .initial_value = 1.1,
                                            .min = 0.5,
                                            .max = 2.5,
                                            .description = "exponent of contrast"})),
        sigma_(context.DeclareParameter(
            {.name = "sigma",
             .initial_value = 0.02,
             .min = 0.01,
             .max = 0.12,
             .unit = "deg",
             .description = "SD of the window that pools contrast energy"})),
        semisaturation_(
            context.DeclareParameter({.name = "semisaturation",
                                      .initial_value = 0.2,
                                      .min = 0.001,
                                      .max = 20,
                                      .description = "energy at which the response is halved"})) {}

  Tensor TransformImage(const Tensor& y, double pixels_per_degree,
                        const ParameterValues& p) const override {
    const auto [drive, energy] = ComputeSignedPower(y, p[exponent_], kAbsSmoothingEpsilon);
    const Tensor pool =
        ApplyBlur(energy, SymmetricFilter::MakeGaussian(p[sigma_] * pixels_per_degree));
    return ComputeRatio(drive, pool, p[semisaturation_]);
  }

 private:
  ParameterId exponent_;
  ParameterId sigma_;
  ParameterId semisaturation_;
};

}  // namespace

LayerFactory MakeEnergyMaskingFactory() {
  return MakeLayerFactory<EnergyMasking>("masking", "division by local energy");
}

}  // namespace visfit
