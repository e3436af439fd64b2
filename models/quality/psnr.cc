#include "visfit/core/operations.h"
#include "visfit/models/capabilities.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

// The distance is (RMS luma difference) / 255, so PSNR = -20 * log10(distance) dB.
class Psnr final : public ModelBase<ImageDistance> {
 public:
  Psnr(ConfigTable& /*config*/, ParameterSet& /*parameters*/) {}

  TensorList ComputeResponse(Tape& tape, const CalibratedImage& image,
                             const ParameterValues& /*p*/) const override {
    return {ComputeLuma(tape, image)};
  }

  Dual ComputeDistance(const TensorList& reference, const TensorList& distorted,
                       const ParameterValues& /*p*/) const override {
    const Dual squared_error = EvaluateReduction(SumSquaredDifferences(reference[0], distorted[0]));
    return Sqrt(squared_error / static_cast<double>(reference[0].size().GetArea())) / 255;
  }
};

}  // namespace

ModelFactory MakePsnrFactory() {
  return MakeModelFactory<Psnr>("psnr", "baseline: the RMS difference of luma");
}

}  // namespace visfit
