#include <algorithm>
#include <cmath>

#include "visfit/core/format.h"
#include "visfit/core/operations.h"
#include "visfit/models/capabilities.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

constexpr int kWindowRadius = 5;

// Returns a normalized 11-tap Gaussian with sigma = 1.5 pixels.
SymmetricFilter MakeGaussianWindow() {
  constexpr double kSigma = 1.5;
  const auto evaluate_gaussian = [](int k) { return std::exp(-0.5 * k * k / (kSigma * kSigma)); };
  double weight_sum = 0;
  for (int k = -kWindowRadius; k <= kWindowRadius; ++k) weight_sum += evaluate_gaussian(k);
  std::vector<float> taps;
  for (int k = 0; k <= kWindowRadius; ++k)
    taps.push_back(static_cast<float>(evaluate_gaussian(k) / weight_sum));
  return SymmetricFilter({.taps = std::move(taps)});
}

// SSIM at one scale (Wang, Bovik, Sheikh and Simoncelli 2004, IEEE Trans. Image Processing 13,
// equation 13). Each of its two factors is computed as 1 - loss, where the loss is exactly zero for
// equal images.
class SingleScaleSsim {
 public:
  static constexpr int kTensorsPerScale = 3;

  explicit SingleScaleSsim(ParameterSet& parameters)
      : k1_(parameters.DeclareParameter(
            {.name = "k1",
             .initial_value = 0.01,
             .min = 1e-3,
             .max = 1,
             .description =
                 "stability constant of the luminance term, as a fraction of the dynamic range",
             .is_fixed = true})),
        k2_(parameters.DeclareParameter(
            {.name = "k2",
             .initial_value = 0.03,
             .min = 1e-3,
             .max = 1,
             .description =
                 "stability constant of the structure term, as a fraction of the dynamic range",
             .is_fixed = true})) {}

  // Appends the luma `x`, its local mean and its local variance to `response`.
  void AppendLocalMoments(const Tensor& x, TensorList& response) const {
    const Tensor mean = ApplyBlur(x, window_);
    response.insert(response.end(), {x, mean, ApplyBlur(x * x, window_) - mean * mean});
  }

  // Returns the map of 1 - SSIM, with or without the luminance term. `a` and `b` each point to
  // `kTensorsPerScale` tensors from `AppendLocalMoments`.
  Tensor ComputeLossMap(const Tensor* a, const Tensor* b, bool includes_luminance_term,
                        const ParameterValues& p) const {
    const auto compute_stability_constant = [&](ParameterId k) { return Power(255 * p[k], 2); };
    const Tensor difference = a[0] - b[0];
    const Tensor mean_difference = a[1] - b[1];
    const Tensor squared_mean_difference = mean_difference * mean_difference;
    Tensor structure_loss =
        ComputeRatio(ApplyBlur(difference * difference, window_) - squared_mean_difference,
                     a[2] + b[2], compute_stability_constant(k2_));
    if (!includes_luminance_term) return structure_loss;
    const Tensor luminance_loss = ComputeRatio(squared_mean_difference, a[1] * a[1] + b[1] * b[1],
                                               compute_stability_constant(k1_));
    return ComputeWeightedSum({luminance_loss, structure_loss, luminance_loss * structure_loss},
                              {1, 1, -1});
  }

  // Returns the mean of `loss` over the positions at which the window lies inside the image.
  static Dual ComputeInteriorMean(const Tensor& loss) {
    const Tensor interior = CropBorder(loss, kWindowRadius);
    return Abs(EvaluateReduction(SumSamples(interior))) /
           static_cast<double>(interior.size().GetArea());
  }

 private:
  SymmetricFilter window_ = MakeGaussianWindow();
  ParameterId k1_;
  ParameterId k2_;
};

// The distance is 1 - SSIM.
class Ssim final : public ModelBase<ImageDistance> {
 public:
  Ssim(ConfigTable& config, ParameterSet& parameters)
      : uses_downsampling_(config.GetBool(
            "downsample", /*default_value=*/true,
            "whether blocks are first averaged to bring the shorter side near 256 pixels")),
        similarity_(parameters) {}

  TensorList ComputeResponse(Tape& tape, const CalibratedImage& image,
                             const ParameterValues& /*p*/) const override {
    const Tensor x = ComputeLuma(tape, image);
    const auto block_size =
        static_cast<int>(std::lround(std::min(x.size().row_count, x.size().column_count) / 256.0));
    TensorList response;
    similarity_.AppendLocalMoments(
        uses_downsampling_ && block_size > 1 ? AverageBlocks(x, block_size) : x, response);
    return response;
  }

  Dual ComputeDistance(const TensorList& a, const TensorList& b,
                       const ParameterValues& p) const override {
    return SingleScaleSsim::ComputeInteriorMean(ComputeDifferenceMaps(a, b, p)[0]);
  }

  TensorList ComputeDifferenceMaps(const TensorList& a, const TensorList& b,
                                   const ParameterValues& p) const override {
    return {similarity_.ComputeLossMap(a.data(), b.data(), /*includes_luminance_term=*/true, p)};
  }

  ImageDistanceInfo GetDistanceInfo() const override {
    return {.min_image_size = 2 * kWindowRadius + 1};
  }

 private:
  bool uses_downsampling_;
  SingleScaleSsim similarity_;
};

// The distance is 1 - MS-SSIM (Wang, Simoncelli and Bovik 2003). The luminance term applies only at
// the coarsest scale.
class MsSsim final : public ModelBase<ImageDistance> {
 public:
  MsSsim(ConfigTable& /*config*/, ParameterSet& parameters) : similarity_(parameters) {
    for (const double published_exponent : {0.0448, 0.2856, 0.3001, 0.2363, 0.1333}) {
      exponents_.push_back(parameters.DeclareParameter(
          {.name = StrFormat("exponent.{}", exponents_.size() + 1),
           .initial_value = published_exponent,
           .min = 1e-3,
           .max = 2,
           .description = "exponent of this scale, counted from the finest",
           .is_fixed = true}));
    }
  }

  TensorList ComputeResponse(Tape& tape, const CalibratedImage& image,
                             const ParameterValues& /*p*/) const override {
    Tensor x = ComputeLuma(tape, image);
    TensorList response;
    for (size_t scale = 0; scale < exponents_.size(); ++scale) {
      if (scale > 0) x = AverageBlocks(x, 2);
      similarity_.AppendLocalMoments(x, response);
    }
    return response;
  }

  // The similarity is zero if the images are anticorrelated at any scale.
  Dual ComputeDistance(const TensorList& a, const TensorList& b,
                       const ParameterValues& p) const override {
    Dual product = 1;
    for (size_t scale = 0; scale < exponents_.size(); ++scale) {
      const Dual similarity =
          1 - SingleScaleSsim::ComputeInteriorMean(ComputeScaleLossMap(scale, a, b, p));
      product = similarity.GetValue() <= 0 ? 0 : product * Power(similarity, p[exponents_[scale]]);
    }
    return 1 - product;
  }

  TensorList ComputeDifferenceMaps(const TensorList& a, const TensorList& b,
                                   const ParameterValues& p) const override {
    TensorList maps;
    for (const ParameterId exponent : exponents_)
      maps.push_back(p[exponent] * ComputeScaleLossMap(maps.size(), a, b, p));
    return maps;
  }

  ImageDistanceInfo GetDistanceInfo() const override {
    return {.min_image_size = (2 * kWindowRadius + 1) << (exponents_.size() - 1)};
  }

 private:
  Tensor ComputeScaleLossMap(size_t scale_index, const TensorList& a, const TensorList& b,
                             const ParameterValues& p) const {
    const size_t first_index = SingleScaleSsim::kTensorsPerScale * scale_index;
    return similarity_.ComputeLossMap(&a[first_index], &b[first_index],
                                      scale_index + 1 == exponents_.size(), p);
  }

  SingleScaleSsim similarity_;
  std::vector<ParameterId> exponents_;
};

}  // namespace

ModelFactory MakeSsimFactory() {
  return MakeModelFactory<Ssim>("ssim", "baseline: 1 - structural similarity of luma");
}

ModelFactory MakeMsSsimFactory() {
  return MakeModelFactory<MsSsim>("ms-ssim", "baseline: 1 - structural similarity at five scales");
}

}  // namespace visfit
