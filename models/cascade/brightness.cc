#include "models/cascade/layers.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// Applies a saturating power function to the relative luminance y: (b + 1) * e / (b + e), where e =
// (y + 0.001)^exponent and b is the semisaturation constant. The sign of a signed input is
// preserved.
class Brightness final : public Layer {
 public:
  explicit Brightness(const LayerContext& context)
      : exponent_(context.DeclareParameter({.name = "exponent",
                                            .initial_value = 0.7,
                                            .min = 0.2,
                                            .max = 2,
                                            .description = "exponent of luminance"})),
        semisaturation_(context.DeclareParameter(
            {.name = "semisaturation",
             .initial_value = 0.5,
             .min = 0.01,
             .max = 20,
             .description = "value of luminance^exponent at which brightness is half saturated"})),
        is_signed_(context.has_signed_input) {}

  Tensor TransformImage(const Tensor& y, double /*pixels_per_degree*/,
                        const ParameterValues& p) const override {
    constexpr double kLuminanceOffset = 1e-3;
    const Tensor e = ComputePower(y + kLuminanceOffset, p[exponent_]);
    const auto [drive, energy] =
        is_signed_ ? ComputeSignedPower(y, p[exponent_], kLuminanceOffset) : DriveAndEnergy{e, e};
    return ComputeRatio(drive, energy, p[semisaturation_], p[semisaturation_] + 1);
  }

 private:
  ParameterId exponent_;
  ParameterId semisaturation_;
  bool is_signed_;
};

}  // namespace

LayerFactory MakeBrightnessFactory() {
  return MakeLayerFactory<Brightness>("brightness", "a saturating power of luminance");
}

}  // namespace visfit
