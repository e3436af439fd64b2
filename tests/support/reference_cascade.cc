#include <algorithm>
#include <cmath>

#include "tests/support/reference_models.h"

namespace visfit::reference {
namespace {

constexpr double kAbsSmoothingEpsilon = 1e-4;

// Indexed by scale from coarse to fine, followed by the low-pass residual.
using ChannelPyramid = std::vector<ImageList>;

Image ComputeRetinalResponse(Image y, double pixels_per_degree, const ParameterMap& p) {
  const Image e =
      MapSamples(y, [&](double v) { return std::pow(v + 1e-3, p.at("brightness.exponent")); });
  const Image x =
      ComputeRatio(e, e, p.at("brightness.semisaturation"), p.at("brightness.semisaturation") + 1);
  y = MapSamples(x, ApplyGaussianBlur(x, p.at("contrast.sigma") * pixels_per_degree),
                 [&](double center, double surround) {
                   return (center - p.at("contrast.surround") * surround) /
                          (p.at("contrast.floor") + surround);
                 });
  y = ApplyFourierFilter(y, [&](double fx, double fy) {
    const double f = pixels_per_degree * std::hypot(fx, fy);
    return std::exp(-f / p.at("csf.high")) *
           (1 - p.at("csf.loss") * std::exp(-std::pow(f / p.at("csf.low"), 2)));
  });
  const ImageList powers = ComputeSignedPower(y, p.at("masking.exponent"), kAbsSmoothingEpsilon);
  return ComputeRatio(powers[0],
                      ApplyGaussianBlur(powers[1], p.at("masking.sigma") * pixels_per_degree),
                      p.at("masking.semisaturation"));
}

ChannelPyramid BuildPyramid(Image x, int scale_count) {
  ChannelPyramid channel(scale_count + 1);
  for (int s = scale_count - 1; s >= 0; --s) {
    channel[s] = ComputeSecondDerivatives(x);
    x = PyramidDownsample(x);
  }
  channel[scale_count] = {x};
  return channel;
}

Image ScaleImage(double factor, const Image& x) {
  return MapSamples(x, [=](double v) { return factor * v; });
}

// Returns Σ a[k] · b[k], elementwise.
Image SumBandProducts(const ImageList& a, const ImageList& b) {
  Image sum = ScaleImage(0, a[0]);
  for (size_t k = 0; k < a.size(); ++k)
    sum = MapSamples(sum, MapSamples(a[k], b[k], std::multiplies()), std::plus());
  return sum;
}

// Returns the inhibitory pool of each band in the flat list `energies`: a Gaussian-weighted mean
// over scale, orientation and space.
ImageList ApplyInteractionKernel(const ImageList& energies, const ParameterMap& p) {
  const size_t scale_count = energies.size() / 4;
  std::vector<ImageList> bands(scale_count);
  std::vector<std::array<double, 3>> weights;
  for (size_t s = 0; s < scale_count; ++s) {
    for (size_t k = 0; k < 4; ++k) bands[s].push_back(energies[4 * s + k]);
    const double neighbor_weight = EvaluateGaussian(1, p.at("cortex.sigma_scale"));
    const double sum = 1 + neighbor_weight * (s == 0 || s == scale_count - 1 ? 1 : 2);
    weights.push_back({1 / sum, neighbor_weight / sum, neighbor_weight / sum});
  }
  const double adjacent_weight = EvaluateGaussian(45, p.at("cortex.sigma_orientation"));
  const double orthogonal_weight = EvaluateGaussian(90, p.at("cortex.sigma_orientation"));
  const double sum = 1 + 2 * adjacent_weight + orthogonal_weight;
  ImageList pools;
  for (const ImageList& scale_pools :
       MixBands(bands, weights, {1 / sum, adjacent_weight / sum, orthogonal_weight / sum})) {
    for (const Image& pool : scale_pools)
      pools.push_back(ApplyGaussianBlur(pool, p.at("cortex.sigma_space")));
  }
  return pools;
}

// Returns the cortical response to a flat list of bands, before the gains are applied.
ImageList ComputeCorticalResponse(ImageList y, const ParameterMap& p) {
  if (!p.contains("cortex.exponent")) return y;
  const auto get_parameter = [&](const std::string& name, size_t band_index) {
    return p.at("cortex." + name + '.' + std::to_string(band_index / 4));
  };
  ImageList energies;
  for (Image& band : y) {
    energies.push_back(ComputeSignedPower(band, p.at("cortex.exponent"), kAbsSmoothingEpsilon)[1]);
    band = ComputeSignedPower(
        band, p.at("cortex.exponent") + (p.contains("cortex.excess") ? p.at("cortex.excess") : 0),
        kAbsSmoothingEpsilon)[0];
  }
  if (!p.contains("cortex.acceleration")) {
    const ImageList pools = ApplyInteractionKernel(energies, p);
    for (size_t i = 0; i < y.size(); ++i)
      y[i] = ComputeRatio(y[i], pools[i], get_parameter("semisaturation", i));
    return y;
  }
  const ImageList x =
      SolveSteadyState(energies, [&, acceleration = p.at("cortex.acceleration")](ImageList f) {
        for (size_t i = 0; i < f.size(); ++i)
          f[i] = MapSamples(f[i], [&, b = get_parameter("knee", i)](double v) {
            return b * std::pow(std::max(v, 0.0) / b, acceleration);
          });
        f = ApplyInteractionKernel(f, p);
        for (size_t i = 0; i < f.size(); ++i) f[i] = ScaleImage(get_parameter("weight", i), f[i]);
        return f;
      });
  for (size_t i = 0; i < y.size(); ++i) {
    const Image fraction = MapSamples(x[i], energies[i], [](double v, double drive) {
      return v > 0 ? 1.02 * v * v / (v + 0.02 * drive) / drive : 0;
    });
    y[i] = MapSamples(y[i], fraction, std::multiplies());
  }
  return y;
}

// Returns both chromatic channels as one pyramid with eight bands per scale.
ChannelPyramid ComputeChromaResponse(const EncodedImage& image, const ChannelPyramid& luminance,
                                     const ParameterMap& p) {
  const auto compute_cone_response = [&](const std::array<double, 3>& weights) {
    return MapSamples(PyramidDownsample(ComputeRelativeLuminance(image, weights)),
                      [&](double v) { return std::pow(v + 0.01, p.at("chroma.exponent")); });
  };
  const Image l = compute_cone_response({0.3140, 0.6395, 0.0465});
  const Image m = compute_cone_response({0.1554, 0.7579, 0.0867});
  const Image blue_yellow =
      MapSamples(compute_cone_response({0.0178, 0.1095, 0.8727}),
                 ScaleImage(0.5, MapSamples(l, m, std::plus())), std::minus());
  const int scale_count = static_cast<int>(luminance.size()) - 2;
  ChannelPyramid chroma = BuildPyramid(MapSamples(l, m, std::minus()), scale_count);
  for (int s = 0; const ImageList& blue_yellow_bands :
                  BuildPyramid(ScaleImage(p.at("chroma.blue_yellow"), blue_yellow), scale_count)) {
    chroma[s].insert(chroma[s].end(), blue_yellow_bands.begin(), blue_yellow_bands.end());
    Image energy = SumBandProducts(chroma[s], chroma[s]);
    if (s < scale_count)
      energy = ApplyGaussianBlur(MapSamples(energy,
                                            ScaleImage(std::pow(p.at("chroma.cross_masking"), 2),
                                                       SumBandProducts(luminance[s], luminance[s])),
                                            std::plus()),
                                 1);
    const double gain = s < scale_count ? p.at("chroma.gain") * std::pow(p.at("chroma.octave"), s)
                                        : p.at("tint.gain");
    const double squared_semisaturation =
        std::pow(p.at(s < scale_count ? "chroma.semisaturation" : "tint.semisaturation"), 2);
    for (Image& band : chroma[s])
      band = MapSamples(band, energy, [&](double y, double e) {
        return gain * y / std::pow(squared_semisaturation + e, p.at("chroma.compression") / 2);
      });
    ++s;
  }
  return chroma;
}

std::vector<ChannelPyramid> ComputeResponse(const EncodedImage& image, double pixels_per_degree,
                                            const ParameterMap& p) {
  Image x = ComputeRelativeLuminance(image);
  int scale_count = 4;
  while (scale_count < 7 && (1 << scale_count) < pixels_per_degree) ++scale_count;
  if ((1 << scale_count) != pixels_per_degree)
    x = MapSamples(ResampleLanczos(x, (1 << scale_count) / pixels_per_degree),
                   [](double v) { return std::max(v, 0.0); });
  std::vector<ChannelPyramid> channels = {
      BuildPyramid(ComputeRetinalResponse(x, 1 << scale_count, p), scale_count)};
  if (p.contains("chroma.gain")) channels.push_back(ComputeChromaResponse(image, channels[0], p));

  ChannelPyramid& luminance = channels[0];
  ImageList bands;
  for (int s = 0; s < scale_count; ++s)
    bands.insert(bands.end(), luminance[s].begin(), luminance[s].end());
  for (int i = 0; const Image& response : ComputeCorticalResponse(bands, p)) {
    luminance[i / 4][i % 4] = ScaleImage(p.at("cortex.gain." + std::to_string(i / 4)), response);
    ++i;
  }
  luminance[scale_count][0] = ScaleImage(p.at("cortex.lowpass_gain"), luminance[scale_count][0]);
  return channels;
}

ImageList SubtractBands(const ImageList& a, ImageList b) {
  for (size_t k = 0; k < a.size(); ++k) b[k] = MapSamples(b[k], a[k], std::minus());
  return b;
}

// Returns the power mean of max(x, 0) with the given `exponent`, weighted by a Gaussian around the
// image center.
double ComputeCenterWeightedMean(const Image& x, const ParameterMap& p, double exponent = 1) {
  const Size center = {x.size().row_count / 2, x.size().column_count / 2};
  const Image weights(x.size(), [&, rate = p.at("pooling.centre") /
                                           static_cast<double>(x.size().GetArea())](int r, int c) {
    return std::exp(-rate *
                    (std::pow(r - center.row_count, 2) + std::pow(c - center.column_count, 2)));
  });
  return std::pow(MapSamples(
                      x, weights,
                      [=](double v, double w) {
                        return w * std::pow(std::max(v, 0.0), exponent);
                      }).ComputeSum() /
                      weights.ComputeSum(),
                  1 / exponent);
}

// Returns the lost, amplified and added energies, and the energy of the reference `a`. If
// `is_local` is set, the band products are first downsampled and blurred.
ImageList DecomposeDifference(const ImageList& a, const ImageList& b, bool is_local,
                              const ParameterMap& p) {
  const ImageList d = SubtractBands(a, b);
  const auto pool_locally = [&](const Image& x) {
    return is_local ? ApplyGaussianBlur(PyramidDownsample(x), 1.5) : x;
  };
  const Image aa = pool_locally(SumBandProducts(a, a));
  const Image ad = pool_locally(SumBandProducts(a, d));
  const Image dd = pool_locally(SumBandProducts(d, d));
  const Image regularized_energy =
      MapSamples(aa, dd, [](double u, double v) { return u + 0.2 * v + 1e-12; });
  const Image lost_energy =
      MapSamples(ad, regularized_energy, [](double u, double v) { return u < 0 ? u * u / v : 0; });
  const Image amplified_energy =
      MapSamples(ad, regularized_energy, [t = p.at("amplified.tolerated")](double u, double v) {
        return u > 0 ? u * u / v / (1 + std::pow(u / v / t, 2)) : 0;
      });
  return {lost_energy, amplified_energy,
          MapSamples(dd, MapSamples(lost_energy, amplified_energy, std::plus()), std::minus()), aa};
}

double ComputeDetailLossDistance(const std::vector<ChannelPyramid>& a,
                                 const std::vector<ChannelPyramid>& b, const ParameterMap& p) {
  const auto compute_difference_energy = [&](size_t channel_index, size_t s) {
    const ImageList d = SubtractBands(a[channel_index][s], b[channel_index][s]);
    return SumBandProducts(d, d);
  };
  double lost_energy = 0, weighted_loss = 0, reference_energy = 0, amplified_energy = 0,
         added_energy = 0;
  const size_t scale_count = a[0].size() - 1;
  for (size_t s = 0; s < scale_count; ++s) {
    const ImageList energies = DecomposeDifference(a[0][s], b[0][s], /*is_local=*/true, p);
    const double weight = std::pow(p.at("lost.octave"), std::min(static_cast<int>(s) - 3, 1));
    lost_energy += ComputeCenterWeightedMean(energies[0], p, p.at("lost.summation"));
    weighted_loss += weight * ComputeCenterWeightedMean(energies[0], p, p.at("lost.summation"));
    amplified_energy += ComputeCenterWeightedMean(energies[1], p);
    added_energy += ComputeCenterWeightedMean(energies[2], p, p.at("added.summation"));
    reference_energy += weight * ComputeCenterWeightedMean(energies[3], p);
  }
  double sum =
      std::pow(p.at("lost.weight") * weighted_loss /
                   std::pow(reference_energy + 1e-4, p.at("lost.share")),
               p.at("lost.power")) +
      std::pow(added_energy + p.at("amplified.weight") * amplified_energy, p.at("added.power")) +
      std::pow(compute_difference_energy(0, scale_count).ComputeMean(), p.at("lowpass.power"));
  if (a.size() > 1) {
    const double exponent = p.at("chroma.summation");
    double chroma_detail_energy = 0;
    for (size_t s = 0; s + 1 < scale_count; ++s)
      chroma_detail_energy += ComputeCenterWeightedMean(
          PyramidDownsample(compute_difference_energy(1, s)), p, exponent);
    const ImageList tint_energies =
        DecomposeDifference(a[1].back(), b[1].back(), /*is_local=*/false, p);
    sum +=
        std::pow(chroma_detail_energy, p.at("chroma.power")) +
        std::pow(
            ComputeCenterWeightedMean(tint_energies[0], p, exponent) /
                    std::pow(ComputeCenterWeightedMean(tint_energies[3], p, exponent) + 1e-4,
                             p.at("tint.share")) +
                ComputeCenterWeightedMean(
                    MapSamples(tint_energies[2],
                               ScaleImage(p.at("amplified.weight"), tint_energies[1]), std::plus()),
                    p, exponent),
            p.at("tint.power"));
  }
  return sum / (1 + p.at("amplified.relief") * amplified_energy /
                        (lost_energy + amplified_energy + added_energy + 1e-12));
}

}  // namespace

double ComputeCascadeDistance(const EncodedImage& a, const EncodedImage& b,
                              double pixels_per_degree, const ParameterMap& p) {
  const std::vector<ChannelPyramid> response_a = ComputeResponse(a, pixels_per_degree, p);
  const std::vector<ChannelPyramid> response_b = ComputeResponse(b, pixels_per_degree, p);
  if (p.contains("lost.weight")) return ComputeDetailLossDistance(response_a, response_b, p);
  double squared_distance = 0;
  for (size_t channel_index = 0; channel_index < response_a.size(); ++channel_index) {
    for (size_t s = 0; s < response_a[channel_index].size(); ++s) {
      const ImageList d = SubtractBands(response_a[channel_index][s], response_b[channel_index][s]);
      squared_distance +=
          SumBandProducts(d, d).ComputeMean() / (s + 1 < response_a[channel_index].size() ? 4 : 1);
    }
  }
  return std::sqrt(squared_distance);
}

}  // namespace visfit::reference
