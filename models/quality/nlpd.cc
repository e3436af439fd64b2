#include <array>

#include "models/base/constants_source.h"
#include "visfit/core/format.h"
#include "visfit/core/operations.h"
#include "visfit/models/capabilities.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

constexpr size_t kScaleCount = 6;

// One row per scale, finest first: sigma, then the weights in the order of `kNeighbors`.
constexpr std::array<std::array<double, 5>, kScaleCount> kPublishedConstants = {
    {{0.0248, 0.1493, 0.1460, 0.1011, 0.1015},
     {0.0185, 0.1986, 0.1846, 0.0757, 0.0837},
     {0.0179, 0.2138, 0.2243, 0.0477, 0.0467},
     {0.0191, 0.2503, 0.2616, 0, 0},
     {0.0220, 0.2598, 0.2552, 0, 0},
     {0.2782, 0.2215, 0.0717, 0, 0}}};

struct Neighbor {
  const char* name;
  int row_offset;
  int column_offset;
};
constexpr std::array<Neighbor, 4> kNeighbors = {
    {{"left", 0, -1}, {"right", 0, 1}, {"up", -1, 0}, {"down", 1, 0}}};

// The normalized Laplacian pyramid distance (Laparra, Ballé, Berardino and Simoncelli 2016). Each
// coefficient z is normalized to z / (sigma + weighted sum of |z| at its four neighbors). The
// distance is the RMS difference, averaged over scales.
class Nlpd final : public ModelBase<ImageDistance> {
 public:
  Nlpd(ConfigTable& config, ParameterSet& parameters) {
    const bool is_fixed =
        config.GetEnum<ConstantsSource>(
            "constants", "whether the published constants are fixed, or are start values") ==
        ConstantsSource::kPublished;
    for (size_t k = 0; k < kScaleCount; ++k) {
      ScaleParameters& scale = scales_.at(k);
      scale.sigma = parameters.DeclareParameter(
          {.name = StrFormat("sigma.{}", k + 1),
           .initial_value = kPublishedConstants.at(k)[0],
           .min = 1e-3,
           .max = 10,
           .description = "normalization constant of this pyramid level, counted from the finest",
           .is_fixed = is_fixed});
      for (const Neighbor& neighbor : kNeighbors) {
        scale.weights.push_back(parameters.DeclareParameter(
            {.name = StrFormat("{}.{}", neighbor.name, k + 1),
             .kind = ParameterKind::kReal,
             .initial_value = kPublishedConstants.at(k).at(1 + scale.weights.size()),
             .min = 0,
             .max = 5,
             .description = "normalization weight of this neighbor",
             .is_fixed = is_fixed}));
      }
    }
  }

  TensorList ComputeResponse(Tape& tape, const CalibratedImage& image,
                             const ParameterValues& p) const override {
    Tensor lowpass = 1.0 / 255 * ComputeLuma(tape, image);
    TensorList response;
    for (const ScaleParameters& scale : scales_) {
      Tensor z = lowpass;
      if (&scale != &scales_.back()) {
        lowpass = PyramidDownsample(z);
        z = z - PyramidUpsample(lowpass, z.size());
      }
      const Tensor magnitude = ComputeWeightedSum({RectifySamples(z), z}, {2, -1});
      TensorList neighbor_magnitudes;
      std::vector<Dual> weights;
      for (const Neighbor& neighbor : kNeighbors) {
        weights.push_back(p[scale.weights[neighbor_magnitudes.size()]]);
        neighbor_magnitudes.push_back(
            ShiftImage(magnitude, neighbor.row_offset, neighbor.column_offset));
      }
      response.push_back(ComputeRatio(
          z, ComputeWeightedSum(neighbor_magnitudes, std::move(weights)), p[scale.sigma]));
    }
    return response;
  }

  Dual ComputeDistance(const TensorList& a, const TensorList& b,
                       const ParameterValues& /*p*/) const override {
    std::vector<Reduction> mean_squares;
    mean_squares.reserve(kScaleCount);
    for (size_t k = 0; k < kScaleCount; ++k)
      mean_squares.push_back(1 / static_cast<double>(a[k].size().GetArea()) *
                             SumSquaredDifferences(a[k], b[k]));
    Dual sum;
    for (const Dual& mean_square : a[0].GetTape().EvaluateReductions(mean_squares))
      sum += Sqrt(mean_square);
    return sum / kScaleCount;
  }

 private:
  struct ScaleParameters {
    ParameterId sigma;
    std::vector<ParameterId> weights;
  };
  std::array<ScaleParameters, kScaleCount> scales_;
};

}  // namespace

ModelFactory MakeNlpdFactory() {
  return MakeModelFactory<Nlpd>("nlpd",
                                "baseline: the distance between normalized Laplacian pyramids");
}

}  // namespace visfit
