#include "tests/support/reference_models.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/support/reference_operations.h"

namespace visfit::reference {
namespace {

Image ComputeWeightedChannelSum(const EncodedImage& image, const std::array<double, 3>& weights,
                                const std::function<double(double)>& decode_code) {
  const auto& codes = std::get<std::vector<uint8_t>>(image.codes);
  const auto compute_sample = [&](int row, int column) {
    double sum = 0;
    for (int c = 0; c < 3; ++c)
      sum += weights.at(c) *
             decode_code(codes[(row * image.size.column_count + column) * image.channel_count +
                               c % image.channel_count]);
    return sum;
  };
  return {image.size, compute_sample};
}

// Assumes 20 pixels per degree, at which all three frequency bands are computed without decimation.
ImageList ComputeGaborResponse(const EncodedImage& image, const ParameterMap& p) {
  const Image luminance = ComputeRelativeLuminance(image);
  const double mean =
      luminance.ComputeSum() / static_cast<double>(luminance.size().GetArea()) + 1e-5;
  const Image contrast = ApplyFourierFilter(
      MapSamples(luminance, [&](double v) { return v / mean - 1; }), [&](double fx, double fy) {
        return EvaluateGaussian(std::log2(20 * std::hypot(fx, fy) / p.at("csf.peak")),
                                p.at("csf.width"));
      });
  const auto get_period = [](int channel_index) { return std::ldexp(10.0, -(channel_index / 8)); };
  ImageList magnitudes;
  for (int channel = 0; channel < 24; ++channel) {
    const ImageList pair = ApplyGaborFilter(
        contrast, {2 * std::numbers::pi / get_period(channel), std::numbers::pi * (channel % 8) / 8,
                   2 * std::numbers::pi * 0.562, 1});
    magnitudes.push_back(MapSamples(
        pair[0], pair[1], [](double even, double odd) { return 2 * std::hypot(even, odd); }));
  }
  ImageList response;
  for (int target_channel = 0; target_channel < 24; ++target_channel) {
    const Image pool(luminance.size(), [&](int row, int column) {
      double sum = 0;
      for (int source_channel = 0; source_channel < 24; ++source_channel) {
        sum += EvaluateGaussian(22.5 * std::remainder(target_channel - source_channel, 8),
                                p.at("pool.orientation")) *
               EvaluateGaussian(std::log2(get_period(target_channel) / get_period(source_channel)),
                                p.at("pool.frequency")) *
               std::pow(magnitudes[source_channel](row, column), p.at("q"));
      }
      return sum;
    });
    response.push_back(ComputeRatio(
        MapSamples(magnitudes[target_channel], [&](double t) { return std::pow(t, p.at("p")); }),
        ApplyGaussianBlur(pool, p.at("pool.space") * get_period(target_channel)),
        std::pow(p.at("b"), p.at("q")), std::pow(get_period(target_channel), -2 / p.at("m"))));
  }
  return response;
}

double EvaluateCsf(const std::string& form, double f, const ParameterMap& p) {
  const auto sech = [](double x) { return 1 / std::cosh(x); };
  const auto gaussian = [](double x) { return std::exp(-x * x); };
  const double f_over_f0 = f / p.at("f0");
  const double a = p.at("a");
  if (form == "LP")
    return std::max(std::pow(10, -std::pow(std::log10(f_over_f0) / p.at("b"), 2)),
                    f_over_f0 < 1 ? 1 - a : 0);
  if (form == "MS") return (1 - a + f_over_f0) * std::exp(-std::pow(f_over_f0, p.at("p")));
  const double f_over_f1 = f / p.at("f1");
  if (form == "YQM") return std::exp(-f_over_f0) / (1 + a / (1 + f_over_f1 * f_over_f1));
  if (form == "EmG") return std::exp(-f_over_f0) - a * gaussian(f_over_f1);
  if (form == "DoG") return gaussian(f_over_f0) - a * gaussian(f_over_f1);
  return sech(form[1] == 'P' ? std::pow(f_over_f0, p.at("p")) : f_over_f0) -
         a * (form.back() == 'H' ? sech(f_over_f1) : gaussian(f_over_f1));
}

}  // namespace

double EvaluateGaussian(double x, double sigma) { return std::exp(-0.5 * x * x / (sigma * sigma)); }

Image ComputeLuma(const EncodedImage& image) {
  return ComputeWeightedChannelSum(image, {0.299, 0.587, 0.114}, std::identity());
}

Image ComputeRelativeLuminance(const EncodedImage& image, const std::array<double, 3>& weights) {
  return ComputeWeightedChannelSum(image, weights, [](double code) {
    return code / 255 <= 0.04045 ? code / 255 / 12.92 : std::pow((code / 255 + 0.055) / 1.055, 2.4);
  });
}

double ComputeStandardObserverSensitivity(const Stimulus& stimulus, const std::string& form,
                                          const ParameterMap& p) {
  const double pixels_per_degree = stimulus.pixels_per_degree;
  const Image filtered_pattern =
      ApplyFourierFilter(Image(stimulus.pattern), [&](double fx, double fy) {
        const double f = pixels_per_degree * std::hypot(fx, fy);
        const double oblique_gain = f <= 3.48
                                        ? 1
                                        : 1 - (1 - std::exp(-(f - 3.48) / 13.57)) *
                                                  std::pow(std::sin(2 * std::atan2(fy, fx)), 2);
        return p.at("gain") * EvaluateCsf(form, f, p) * oblique_gain;
      });
  const Size center = {filtered_pattern.size().row_count / 2,
                       filtered_pattern.size().column_count / 2};
  const Image powers(filtered_pattern.size(), [&](int row, int column) {
    const double aperture = EvaluateGaussian(
        std::hypot(row - center.row_count, column - center.column_count) / pixels_per_degree,
        p.at("sigma"));
    return std::pow(std::abs(aperture * filtered_pattern(row, column)), p.at("beta"));
  });
  return std::pow(powers.ComputeSum() / (pixels_per_degree * pixels_per_degree), 1 / p.at("beta"));
}

double ComputeWatsonSolomonDistance(const EncodedImage& a, const EncodedImage& b,
                                    const ParameterMap& p) {
  const ImageList response_a = ComputeGaborResponse(a, p);
  const ImageList response_b = ComputeGaborResponse(b, p);
  double sum = 0;
  for (size_t i = 0; i < response_a.size(); ++i)
    sum += MapSamples(response_a[i], response_b[i], [&](double u, double v) {
             return std::pow(std::abs(u - v), p.at("m"));
           }).ComputeSum();
  return std::pow(sum, 1 / p.at("m"));
}

double ComputeTransducerDPrime(const ParameterMap& p) {
  const double aligned_mask_drive = 20 * EvaluateGaussian(15, p.at("orientation_width"));
  const double q = p.at("q");
  const auto compute_response = [&](double e) {
    return std::pow(e, p.at("p")) / (std::pow(p.at("z"), q) + std::pow(e, q) +
                                     std::pow(p.at("cross") * (20 - aligned_mask_drive), q));
  };
  return (compute_response(aligned_mask_drive + 5) - compute_response(aligned_mask_drive)) /
         p.at("k");
}

double ComputeTwoStageDPrime(const ParameterMap& p) {
  const auto compute_response = [&](double left, double right) {
    const double binocular_sum =
        std::pow(left, p.at("m")) / (p.at("S") + left + p.at("w") * right) +
        std::pow(right, p.at("m")) / (p.at("S") + right + p.at("w") * left);
    return std::pow(binocular_sum, p.at("p")) / (p.at("Z") + std::pow(binocular_sum, p.at("q")));
  };
  return (compute_response(0.25, 0.2) - compute_response(0.2, 0.2)) / p.at("k");
}

}  // namespace visfit::reference
