// The complete visfit command line with one additional model. Derivatives are computed
// automatically.
#include <visfit/cli/command_line.h>
#include <visfit/core/operations.h>
#include <visfit/models/capabilities.h>

using namespace visfit;

// Computes the response (center - balance * surround) / (surround + 0.01), where center and
// surround are Gaussian blurs of the relative luminance.
class CenterSurround final : public ModelBase<ImageDistance> {
 public:
  CenterSurround(ConfigTable& /*config*/, ParameterSet& parameters)
      : center_(parameters.DeclareParameter(
            {.name = "centre", .initial_value = 0.02, .min = 0.005, .max = 0.05, .unit = "deg"})),
        surround_(parameters.DeclareParameter(
            {.name = "surround", .initial_value = 0.1, .min = 0.05, .max = 0.4, .unit = "deg"})),
        balance_(parameters.DeclareParameter({.name = "balance",
                                              .kind = ParameterKind::kFraction,
                                              .initial_value = 0.7,
                                              .min = 0,
                                              .max = 1})) {}

  TensorList ComputeResponse(Tape& tape, const CalibratedImage& image,
                             const ParameterValues& p) const override {
    const double pixels_per_degree = image.viewing.pixels_per_degree;
    const Tensor luminance = ComputeLuminance(tape, image, image.viewing.white_luminance);
    const Tensor center =
        ApplyBlur(luminance, SymmetricFilter::MakeGaussian(p[center_] * pixels_per_degree));
    const Tensor surround =
        ApplyBlur(luminance, SymmetricFilter::MakeGaussian(p[surround_] * pixels_per_degree));
    return {ComputeRatio(center - p[balance_] * surround, surround, 0.01)};
  }

  Dual ComputeDistance(const TensorList& a, const TensorList& b,
                       const ParameterValues& /*p*/) const override {
    const Dual squared_error = EvaluateReduction(SumSquaredDifferences(a[0], b[0]));
    return Sqrt(squared_error / static_cast<double>(a[0].size().GetArea()));
  }

 private:
  ParameterId center_, surround_, balance_;
};

int main(int argc, char** argv) {
  CommandLineContext context;
  context.catalog.models.AddEntry(
      MakeModelFactory<CenterSurround>("centre-surround", "a retinal ganglion cell"));
  return RunCommandLine({argv + 1, argv + argc}, context);
}
