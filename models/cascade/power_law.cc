#include "models/cascade/layers.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// Computes sign(x) * |x|^exponent, which does not saturate.
class PowerLaw final : public Layer {
 public:
  explicit PowerLaw(const LayerContext& context)
      : exponent_(context.DeclareParameter({.name = "exponent",
                                            .initial_value = 0.5,
                                            .min = 0.1,
                                            .max = 3,
                                            .description = "exponent of the input"})) {}

  Tensor TransformImage(const Tensor& x, double /*pixels_per_degree*/,
                        const ParameterValues& p) const override {
    return ComputeSignedPower(x, p[exponent_], kAbsSmoothingEpsilon).drive;
  }

 private:
  ParameterId exponent_;
};

}  // namespace

LayerFactory MakePowerLawFactory() {
  return MakeLayerFactory<PowerLaw>("power", "a sign-preserving power function");
}

}  // namespace visfit
