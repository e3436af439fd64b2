#include "visfit/core/operations.h"
#include "visfit/models/capabilities.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

// Gradient magnitude similarity deviation (Xue, Zhang, Mou and Bovik 2014, IEEE Trans. Image
// Processing 23): the standard deviation of (2ab + c) / (a² + b² + c) over the image, for
// gradient magnitudes a and b.
class Gmsd final : public ModelBase<ImageDistance> {
 public:
  Gmsd(ConfigTable& /*config*/, ParameterSet& parameters)
      : stability_constant_(parameters.DeclareParameter(
            {.name = "c",
             .initial_value = 170,
             .min = 1,
             .max = 1e5,
             .description = "stability constant, in squared code values",
             .is_fixed = true})) {}

  // Returns the Prewitt gradient magnitude at half resolution, and its square.
  TensorList ComputeResponse(Tape& tape, const CalibratedImage& image,
                             const ParameterValues& /*p*/) const override {
    const Tensor luma = AverageBlocks(ComputeLuma(tape, image), 2);
    const auto compute_gradient = [&](int dy, int dx) {
      const Tensor difference = ShiftImage(luma, dy, dx) - ShiftImage(luma, -dy, -dx);
      return ComputeWeightedSum(
          {ShiftImage(difference, dx, dy), difference, ShiftImage(difference, -dx, -dy)},
          std::vector<Dual>(3, 1.0 / 3));
    };
    const Tensor squared_magnitude =
        ComputeSumOfSquares({compute_gradient(0, 1), compute_gradient(1, 0)});
    return {ComputePower(squared_magnitude, 0.5), squared_magnitude};
  }

  Dual ComputeDistance(const TensorList& a, const TensorList& b,
                       const ParameterValues& p) const override {
    const Tensor loss = ComputeDifferenceMaps(a, b, p)[0];
    const std::vector<Dual> sums =
        loss.GetTape().EvaluateReductions(std::array{SumSamples(loss), SumProducts(loss, loss)});
    const auto sample_count = static_cast<double>(loss.size().GetArea());
    return Sqrt(Abs(sums[1] - sums[0] * sums[0] / sample_count) / sample_count);
  }

  // Returns the map of 1 - similarity.
  TensorList ComputeDifferenceMaps(const TensorList& a, const TensorList& b,
                                   const ParameterValues& p) const override {
    return {ComputeRatio(ComputeSumOfSquares({a[0] - b[0]}), a[1] + b[1], p[stability_constant_])};
  }

  ImageDistanceInfo GetDistanceInfo() const override { return {.min_image_size = 4}; }

 private:
  ParameterId stability_constant_;
};

}  // namespace

ModelFactory MakeGmsdFactory() {
  return MakeModelFactory<Gmsd>("gmsd", "baseline: gradient magnitude similarity deviation");
}

}  // namespace visfit
