#include "models/cascade/layers.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// Approximates the eye's point spread function by one Gaussian.
class Optics final : public Layer {
 public:
  explicit Optics(const LayerContext& context)
      : sigma_(context.DeclareParameter({.name = "sigma",
                                         .initial_value = 0.015,
                                         .min = 0.004,
                                         .max = 0.25,
                                         .unit = "deg",
                                         .description = "SD of the blur"})) {}

  Tensor TransformImage(const Tensor& x, double pixels_per_degree,
                        const ParameterValues& p) const override {
    return ApplyBlur(x, SymmetricFilter::MakeGaussian(p[sigma_] * pixels_per_degree));
  }

 private:
  ParameterId sigma_;
};

}  // namespace

LayerFactory MakeOpticsFactory() { return MakeLayerFactory<Optics>("optics", "a Gaussian blur"); }

}  // namespace visfit
