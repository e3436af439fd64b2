// Sums over the image are stored as single-sample tensors, so differentiating the distance takes
// one adjoint pass.
#include "models/cascade/detail_loss_pooling.h"

#include "visfit/core/fields.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

constexpr double kWindowSigma = 1.5;  // In samples, at half a band's resolution.
// The weight of the difference energy in the denominator of the regression. It makes a difference
// that is much larger than the reference count as added detail, regardless of its direction.
constexpr double kRegularizationWeight = 0.2;
constexpr double kEnergyOffset = 1e-4;  // Regularizes images with almost no detail.
constexpr double kEpsilon = 1e-12;
// The index of the scale at 4 cycles/degree, whose octave weight is 1.
constexpr int kMiddleScale = 3;

Tensor SumTensors(const TensorList& tensors) {
  return ComputeWeightedSum(tensors, std::vector<Dual>(tensors.size(), 1));
}

// The three components of the difference energy, from a local regression of the difference on the
// reference.
struct EnergyComponents {
  Tensor lost_energy;
  Tensor amplified_energy;
  Tensor added_energy;
};

// `moments` holds the local sums of a², a * d and d², for the reference a and the difference d.
EnergyComponents DecomposeEnergy(const DifferenceMoments& moments,
                                 const Dual& amplification_limit) {
  const auto& [aa, ad, dd] = moments;
  const Tensor denominator = ComputeWeightedSum({aa, dd}, {1, kRegularizationWeight}, kEpsilon);
  const Tensor positive_covariance = RectifySamples(ad);
  const Tensor lost_energy =
      ComputeRatio(ComputeSumOfSquares({positive_covariance - ad}), denominator);
  const Tensor unlimited_amplified_energy =
      ComputeRatio(ComputeSumOfSquares({positive_covariance}), denominator);
  const Tensor amplified_energy =
      ComputeRatio(unlimited_amplified_energy * denominator,
                   ComputeWeightedSum({denominator, unlimited_amplified_energy},
                                      {1, 1 / (amplification_limit * amplification_limit)}));
  return {lost_energy, amplified_energy,
          ComputeWeightedSum({dd, lost_energy, amplified_energy}, {1, -1, -1})};
}

// Computes center-weighted means of maps that have the size of `prototype`.
class CenterWeighting {
 public:
  CenterWeighting(const Tensor& prototype, const Dual& center_bias)
      : weights_(MakeSpatialField(
            prototype.GetTape(), {prototype.size(), std::sqrt(prototype.size().GetArea())},
            [](double x, double y, auto decay_rate) { return exp(-decay_rate * (x * x + y * y)); },
            center_bias)),
        mean_weight_(ComputeSpatialMean(weights_)) {}

  Tensor ComputeMean(const Tensor& x) const {
    return ComputeRatio(ComputeSpatialMean(x * weights_), mean_weight_);
  }
  Tensor ComputePowerMean(const Tensor& x, const Dual& exponent) const {
    return ComputePower(ComputeMean(ComputeRectifiedPower(x, exponent)), 1 / exponent);
  }

 private:
  Tensor weights_;
  Tensor mean_weight_;
};

Tensor NormalizeByReferenceEnergy(const Tensor& lost_energy, const Tensor& reference_energy,
                                  const Dual& exponent) {
  return lost_energy * ComputePower(reference_energy + kEnergyOffset, -exponent);
}

}  // namespace

class DetailLossPooling::DistanceTerms {
 public:
  // One summand of the distance, and the maps from which it was pooled.
  struct Term {
    Tensor value;
    TensorList maps;
  };

  DistanceTerms(const DetailLossPooling& pooling, Response a, Response b, const ParameterValues& p)
      : pooling_(pooling), p_(p) {
    const Tensor discount = AddDetailTerms(a[0].bands, b[0].bands);
    const Tensor lowpass_squared_difference = ComputeSumOfSquares({a[0].lowpass - b[0].lowpass});
    terms_.push_back(
        {ComputePower(ComputeSpatialMean(lowpass_squared_difference), p[pooling_.lowpass_power_]),
         {lowpass_squared_difference}});
    if (pooling_.chroma_ && a.size() > 1) AddColorTerms(*pooling_.chroma_, a, b);
    for (Term& term : terms_) term.value = ComputeRatio(term.value, discount, 1);
  }

  const std::vector<Term>& GetTerms() const { return terms_; }

 private:
  // Adds the terms for lost and added luminance detail, and returns the discount for amplified
  // contrast. The constructor divides every term by 1 + discount.
  Tensor AddDetailTerms(const PyramidBands& a, const PyramidBands& b) {
    const SymmetricFilter window = SymmetricFilter::MakeGaussian(kWindowSigma);
    const auto average_locally = [&](const Tensor& x) {
      return ApplyBlur(PyramidDownsample(x), window);
    };
    TensorList lost_maps, added_maps, lost_means, amplified_means, added_means, reference_means;
    std::vector<Dual> octave_weights;
    for (int scale = 0; scale < std::ssize(a); ++scale) {
      const auto [aa, ad, dd] = ComputeDifferenceMoments(a[scale], b[scale]);
      const DifferenceMoments moments{average_locally(aa), average_locally(ad),
                                      average_locally(dd)};
      const EnergyComponents components =
          DecomposeEnergy(moments, p_[pooling_.amplification_limit_]);
      const CenterWeighting weighting(components.lost_energy, p_[pooling_.center_bias_]);
      // Image quality datasets rarely contain scales above 8 cycles/degree, so the weight is
      // constant above that.
      octave_weights.push_back(
          Power(p_[pooling_.lost_octave_factor_], std::min(scale - kMiddleScale, 1)));
      lost_maps.push_back(octave_weights.back() * components.lost_energy);
      added_maps.push_back(
          ComputeWeightedSum({components.added_energy, components.amplified_energy},
                             {1, p_[pooling_.amplified_weight_]}));
      lost_means.push_back(
          weighting.ComputePowerMean(components.lost_energy, p_[pooling_.lost_summation_]));
      added_means.push_back(
          weighting.ComputePowerMean(components.added_energy, p_[pooling_.added_summation_]));
      amplified_means.push_back(weighting.ComputeMean(components.amplified_energy));
      reference_means.push_back(weighting.ComputeMean(moments.aa));
    }
    const Tensor loss =
        NormalizeByReferenceEnergy(ComputeWeightedSum(lost_means, octave_weights),
                                   ComputeWeightedSum(reference_means, octave_weights),
                                   p_[pooling_.lost_normalization_exponent_]);
    const Tensor total_amplified_energy = SumTensors(amplified_means);
    terms_.push_back(
        {ComputePower(p_[pooling_.lost_weight_] * loss, p_[pooling_.lost_power_]), lost_maps});
    terms_.push_back({ComputePower(SumTensors(added_means) +
                                       p_[pooling_.amplified_weight_] * total_amplified_energy,
                                   p_[pooling_.added_power_]),
                      added_maps});
    return ComputeRatio(
        total_amplified_energy,
        SumTensors({total_amplified_energy, SumTensors(added_means), SumTensors(lost_means)}),
        kEpsilon, p_[pooling_.amplification_discount_]);
  }

  void AddColorTerms(const ChromaParameters& chroma, Response a, Response b) {
    TensorList maps;
    TensorList means;
    for (size_t scale = 0; scale < a[1].bands.size(); ++scale) {
      TensorList differences;
      for (size_t channel = 1; channel < a.size(); ++channel) {
        for (int k = 0; k < kOrientationCount; ++k)
          differences.push_back(a[channel].bands[scale][k] - b[channel].bands[scale][k]);
      }
      maps.push_back(PyramidDownsample(ComputeSumOfSquares(differences)));
      means.push_back(CenterWeighting(maps.back(), p_[pooling_.center_bias_])
                          .ComputePowerMean(maps.back(), p_[chroma.summation]));
    }
    terms_.push_back({ComputePower(SumTensors(means), p_[chroma.detail_power]), maps});

    // In the low-pass residual, the lost component is saturation and the added component is a hue
    // change.
    const DifferenceMoments tint_moments =
        ComputeDifferenceMoments({a[1].lowpass, a[2].lowpass}, {b[1].lowpass, b[2].lowpass});
    const EnergyComponents components =
        DecomposeEnergy(tint_moments, p_[pooling_.amplification_limit_]);
    const CenterWeighting weighting(components.lost_energy, p_[pooling_.center_bias_]);
    const auto compute_mean = [&](const Tensor& x) {
      return weighting.ComputePowerMean(x, p_[chroma.summation]);
    };
    const Tensor tint_change =
        NormalizeByReferenceEnergy(compute_mean(components.lost_energy),
                                   compute_mean(tint_moments.aa),
                                   p_[chroma.tint_normalization_exponent]) +
        compute_mean(components.added_energy +
                     p_[pooling_.amplified_weight_] * components.amplified_energy);
    terms_.push_back(
        {ComputeRectifiedPower(tint_change, p_[chroma.tint_power]), {tint_moments.dd}});
  }

  const DetailLossPooling& pooling_;
  const ParameterValues& p_;
  std::vector<Term> terms_;
};

DetailLossPooling::DetailLossPooling(ParameterSet& parameters, bool has_chroma)
    : center_bias_(parameters.DeclareParameter(
          {.name = "pooling.centre",
           .kind = ParameterKind::kReal,
           .initial_value = 2,
           .min = 0,
           .max = 12,
           .description = "decay rate of the pooling weight with distance from the image center"})),
      lost_weight_(parameters.DeclareParameter({.name = "lost.weight",
                                                .initial_value = 0.5,
                                                .min = 0.01,
                                                .max = 100,
                                                .description = "weight of lost detail"})),
      lost_octave_factor_(parameters.DeclareParameter(
          {.name = "lost.octave",
           .initial_value = 2,
           .min = 0.3,
           .max = 6,
           .description = "factor on lost.weight per octave of frequency"})),
      lost_summation_(parameters.DeclareParameter(
          {.name = "lost.summation",
           .initial_value = 0.7,
           .min = 0.3,
           .max = 3,
           .description = "exponent of the spatial mean of lost detail"})),
      lost_normalization_exponent_(parameters.DeclareParameter(
          {.name = "lost.share",
           .kind = ParameterKind::kReal,
           .initial_value = 0.8,
           .min = 0,
           .max = 1.2,
           .description = "exponent of the total detail that normalizes lost detail"})),
      lost_power_(parameters.DeclareParameter(
          {.name = "lost.power",
           .initial_value = 0.5,
           .min = 0.25,
           .max = 1.5,
           .description = "exponent of the lost-detail term of the distance"})),
      added_summation_(
          parameters.DeclareParameter({.name = "added.summation",
                                       .initial_value = 1,
                                       .min = 0.3,
                                       .max = 3,
                                       .description = "exponent of the mean of added detail"})),
      added_power_(parameters.DeclareParameter(
          {.name = "added.power",
           .initial_value = 0.5,
           .min = 0.25,
           .max = 1.5,
           .description = "exponent of the added-detail term of the distance"})),
      amplified_weight_(parameters.DeclareParameter({.name = "amplified.weight",
                                                     .initial_value = 0.2,
                                                     .min = 0.02,
                                                     .max = 2,
                                                     .description = "weight of amplified detail"})),
      amplification_limit_(parameters.DeclareParameter(
          {.name = "amplified.tolerated",
           .initial_value = 0.5,
           .min = 0.1,
           .max = 1,
           .description = "amplification above which detail counts as added"})),
      amplification_discount_(parameters.DeclareParameter(
          {.name = "amplified.relief",
           .kind = ParameterKind::kReal,
           .initial_value = 2,
           .min = 0,
           .max = 12,
           .description = "reduction of the distance by the fraction of amplified detail"})),
      lowpass_power_(parameters.DeclareParameter(
          {.name = "lowpass.power",
           .initial_value = 0.7,
           .min = 0.25,
           .max = 1.5,
           .description = "exponent of the brightness term of the distance"})) {
  if (!has_chroma) return;
  chroma_ = {
      parameters.DeclareParameter(
          {.name = "chroma.power",
           .initial_value = 0.5,
           .min = 0.25,
           .max = 1.5,
           .description = "exponent of the chromatic-detail term of the distance"}),
      parameters.DeclareParameter({.name = "tint.power",
                                   .initial_value = 0.4,
                                   .min = 0.25,
                                   .max = 1.5,
                                   .description = "exponent of the tint term of the distance"}),
      parameters.DeclareParameter(
          {.name = "tint.share",
           .kind = ParameterKind::kReal,
           .initial_value = 0.3,
           .min = 0,
           .max = 1.2,
           .description = "exponent of the total saturation that normalizes lost saturation"}),
      parameters.DeclareParameter(
          {.name = "chroma.summation",
           .initial_value = 0.7,
           .min = 0.25,
           .max = 3,
           .description = "exponent of the spatial means of chromatic differences"})};
}

Dual DetailLossPooling::ComputeDistance(Response a, Response b, const ParameterValues& p) const {
  const DistanceTerms distance_terms(*this, a, b, p);
  Reduction sum;
  for (const DistanceTerms::Term& term : distance_terms.GetTerms()) sum += SumSamples(term.value);
  return EvaluateReduction(sum);
}

// The maps of each term are scaled to that term's contribution to the distance.
TensorList DetailLossPooling::ComputeDifferenceMaps(Response a, Response b,
                                                    const ParameterValues& p) const {
  const DistanceTerms distance_terms(*this, a, b, p);
  TensorList scaled_maps;
  for (const auto& [value, maps] : distance_terms.GetTerms()) {
    value.GetTape().Materialize(maps);
    Reduction mean_sum;
    for (const Tensor& map : maps)
      mean_sum += 1 / static_cast<double>(map.size().GetArea()) * SumSamples(map);
    const Dual factor =
        EvaluateReduction(SumSamples(value)) / (Abs(EvaluateReduction(mean_sum)) + kEpsilon);
    for (const Tensor& map : maps) scaled_maps.push_back(factor * map);
  }
  return scaled_maps;
}

}  // namespace visfit
