#include <algorithm>
#include <cmath>

#include "tests/support/reference_models.h"

namespace visfit::reference {
namespace {

double ComputeStructuralSimilarity(const Image& x, const Image& y, bool includes_luminance_term,
                                   const ParameterMap& p) {
  std::vector<double> window;
  double window_sum = 0;
  for (int k = -5; k <= 5; ++k) window_sum += window.emplace_back(EvaluateGaussian(k, 1.5));
  const auto compute_local_mean = [&](const Image& image) {
    return MapSamples(CropBorder(CorrelateSeparable(image, window, window), 5),
                      [&](double sum) { return sum / (window_sum * window_sum); });
  };
  const ImageList moments = {compute_local_mean(x), compute_local_mean(y),
                             compute_local_mean(MapSamples(x, x, std::multiplies())),
                             compute_local_mean(MapSamples(y, y, std::multiplies())),
                             compute_local_mean(MapSamples(x, y, std::multiplies()))};
  const double c1 = std::pow(255 * p.at("k1"), 2);
  const double c2 = std::pow(255 * p.at("k2"), 2);
  const Image similarity(moments[0].size(), [&](int r, int c) {
    const double product = moments[0](r, c) * moments[1](r, c);
    const double squares = std::pow(moments[0](r, c), 2) + std::pow(moments[1](r, c), 2);
    return (includes_luminance_term ? (2 * product + c1) / (squares + c1) : 1) *
           (2 * (moments[4](r, c) - product) + c2) /
           (moments[2](r, c) + moments[3](r, c) - squares + c2);
  });
  return similarity.ComputeMean();
}

Image ComputePrewittMagnitude(const Image& x) {
  const auto compute_derivative = [&](bool is_vertical) {
    Image sum = MapSamples(x, [](double) { return 0; });
    for (const int gradient_offset : {-1, 1}) {
      for (const int smoothing_offset : {-1, 0, 1})
        sum = MapSamples(
            sum,
            is_vertical ? ShiftImage(x, gradient_offset, smoothing_offset)
                        : ShiftImage(x, smoothing_offset, gradient_offset),
            [=](double partial_sum, double v) { return partial_sum + gradient_offset * v / 3; });
    }
    return sum;
  };
  return MapSamples(compute_derivative(/*is_vertical=*/false),
                    compute_derivative(/*is_vertical=*/true),
                    [](double u, double v) { return std::hypot(u, v); });
}

ImageList BuildNormalizedPyramid(const EncodedImage& image, const ParameterMap& p) {
  ImageList levels;
  Image lowpass = MapSamples(ComputeLuma(image), [](double v) { return v / 255; });
  for (int level = 1; level <= 6; ++level) {
    const Image z =
        level == 6
            ? lowpass
            : MapSamples(lowpass, PyramidUpsample(PyramidDownsample(lowpass), lowpass.size()),
                         std::minus());
    lowpass = PyramidDownsample(lowpass);
    const auto get_parameter = [&](const std::string& name) {
      return p.at(name + '.' + std::to_string(level));
    };
    const ImageList neighbors = {ShiftImage(z, 0, -1), ShiftImage(z, 0, 1), ShiftImage(z, -1, 0),
                                 ShiftImage(z, 1, 0)};
    const std::array weights = {get_parameter("left"), get_parameter("right"), get_parameter("up"),
                                get_parameter("down")};
    levels.emplace_back(z.size(), [&, sigma = get_parameter("sigma")](int r, int c) {
      double pool = sigma;
      for (size_t k = 0; k < 4; ++k) pool += weights.at(k) * std::abs(neighbors[k](r, c));
      return z(r, c) / pool;
    });
  }
  return levels;
}

}  // namespace

double ComputePsnrDistance(const EncodedImage& a, const EncodedImage& b) {
  return std::sqrt(SumSquaredDifferences(ComputeLuma(a), ComputeLuma(b)) /
                   static_cast<double>(a.size.GetArea())) /
         255;
}

double ComputeSsimDistance(const EncodedImage& a, const EncodedImage& b, const ParameterMap& p) {
  const int factor = std::max(
      1, static_cast<int>(std::lround(std::min(a.size.row_count, a.size.column_count) / 256.0)));
  return 1 - ComputeStructuralSimilarity(AverageBlocks(ComputeLuma(a), factor),
                                         AverageBlocks(ComputeLuma(b), factor),
                                         /*includes_luminance_term=*/true, p);
}

double ComputeMsSsimDistance(const EncodedImage& a, const EncodedImage& b, const ParameterMap& p) {
  double product = 1;
  for (int scale_index = 0; scale_index < 5; ++scale_index)
    product *= std::pow(ComputeStructuralSimilarity(AverageBlocks(ComputeLuma(a), 1 << scale_index),
                                                    AverageBlocks(ComputeLuma(b), 1 << scale_index),
                                                    scale_index == 4, p),
                        p.at("exponent." + std::to_string(scale_index + 1)));
  return 1 - product;
}

double ComputeGmsdDistance(const EncodedImage& a, const EncodedImage& b, const ParameterMap& p) {
  const Image similarity = MapSamples(
      ComputePrewittMagnitude(AverageBlocks(ComputeLuma(a), 2)),
      ComputePrewittMagnitude(AverageBlocks(ComputeLuma(b), 2)),
      [c = p.at("c")](double u, double v) { return (2 * u * v + c) / (u * u + v * v + c); });
  return std::sqrt(MapSamples(similarity, [mean = similarity.ComputeMean()](double v) {
                     return std::pow(v - mean, 2);
                   }).ComputeMean());
}

double ComputeNlpdDistance(const EncodedImage& a, const EncodedImage& b, const ParameterMap& p) {
  const ImageList pyramid_a = BuildNormalizedPyramid(a, p);
  const ImageList pyramid_b = BuildNormalizedPyramid(b, p);
  double sum = 0;
  for (size_t k = 0; k < 6; ++k)
    sum += std::sqrt(SumSquaredDifferences(pyramid_a[k], pyramid_b[k]) /
                     static_cast<double>(pyramid_a[k].size().GetArea()));
  return sum / 6;
}

}  // namespace visfit::reference
