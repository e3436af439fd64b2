#include "tests/support/reference_operations.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

namespace visfit::reference {
namespace {

constexpr double kPi = std::numbers::pi;

int ReflectIndex(int index, int size) {
  if (size == 1) return 0;
  while (index < 0 || index >= size) index = index < 0 ? -index : 2 * (size - 1) - index;
  return index;
}

using Spectrum = std::vector<std::vector<std::complex<double>>>;

// Returns the transpose of the DFT of each row of `x`.
Spectrum TransformRows(const Spectrum& x, double sign) {
  const size_t length = x[0].size();
  std::vector<std::complex<double>> roots;
  roots.reserve(length);
  for (size_t i = 0; i < length; ++i)
    roots.push_back(
        std::polar(1.0, sign * 2 * kPi * static_cast<double>(i) / static_cast<double>(length)));
  Spectrum out(length, std::vector<std::complex<double>>(x.size()));
  for (size_t row = 0; row < x.size(); ++row) {
    for (size_t k = 0; k < length; ++k) {
      for (size_t i = 0; i < length; ++i) out[k][row] += x[row][i] * roots[k * i % length];
    }
  }
  return out;
}

double ComputeBlockMean(const Image& x, int row, int column, int factor) {
  double sum = 0;
  int sample_count = 0;
  for (int r = row * factor; r < std::min((row + 1) * factor, x.size().row_count); ++r) {
    for (int c = column * factor; c < std::min((column + 1) * factor, x.size().column_count);
         ++c, ++sample_count)
      sum += x(r, c);
  }
  return sum / sample_count;
}

Image TransposeImage(const Image& x) {
  return {{x.size().column_count, x.size().row_count},
          [&](int row, int column) { return x(column, row); }};
}

Image ResampleRows(const Image& x, double scale) {
  const int row_count = std::max(1, static_cast<int>(std::lround(x.size().row_count * scale)));
  const auto compute_sample = [&](int row, int column) {
    const double center = (x.size().row_count - 1) / 2.0 + (row - (row_count - 1) / 2.0) / scale;
    double sum = 0;
    double weight_sum = 0;
    for (int r = static_cast<int>(center) - 20; r <= center + 20; ++r) {
      const double t = kPi * (r - center) * std::min(scale, 1.0);
      const double weight =
          t == 0 ? 1 : (std::abs(t) < 3 * kPi ? 3 * std::sin(t) * std::sin(t / 3) / (t * t) : 0);
      sum += weight * x(r, column);
      weight_sum += weight;
    }
    return sum / weight_sum;
  };
  return {{row_count, x.size().column_count}, compute_sample};
}

std::vector<double> GetBinomialTaps() { return {1.0 / 16, 4.0 / 16, 6.0 / 16, 4.0 / 16, 1.0 / 16}; }

}  // namespace

Image::Image(Size size, const std::function<double(int, int)>& compute_sample) : size_(size) {
  for (int row = 0; row < size.row_count; ++row) {
    for (int column = 0; column < size.column_count; ++column)
      samples_.push_back(compute_sample(row, column));
  }
}

Image::Image(const FloatImage& image)
    : size_(image.size()), samples_(image.GetSamples().begin(), image.GetSamples().end()) {}

double Image::operator()(int row, int column) const {
  return samples_[ReflectIndex(row, size_.row_count) * size_.column_count +
                  ReflectIndex(column, size_.column_count)];
}

double Image::ComputeSum() const { return std::accumulate(samples_.begin(), samples_.end(), 0.0); }

Image MapSamples(const Image& x, const std::function<double(double)>& function) {
  return {x.size(), [&](int row, int column) { return function(x(row, column)); }};
}

Image MapSamples(const Image& a, const Image& b,
                 const std::function<double(double, double)>& function) {
  return {a.size(), [&](int row, int column) { return function(a(row, column), b(row, column)); }};
}

double SumSquaredDifferences(const Image& a, const Image& b) {
  return MapSamples(a, b, [](double u, double v) { return (u - v) * (u - v); }).ComputeSum();
}

ImageList ComputeSignedPower(const Image& y, double exponent, double epsilon) {
  return {
      MapSamples(y, [&](double v) { return v * std::pow(std::hypot(v, epsilon), exponent - 1); }),
      MapSamples(y, [&](double v) { return std::pow(std::hypot(v, epsilon), exponent); })};
}

Image ComputeRatio(const Image& numerator, const Image& denominator, double offset, double gain) {
  return MapSamples(numerator, denominator,
                    [&](double n, double d) { return gain * n / (offset + d); });
}

Image CorrelateSeparable(const Image& x, const std::vector<double>& vertical_taps,
                         const std::vector<double>& horizontal_taps) {
  const auto filter_and_transpose = [](const Image& in, const std::vector<double>& taps) {
    const auto compute_sample = [&](int row, int column) {
      const int tap_count = static_cast<int>(taps.size());
      double sum = 0;
      for (int k = 0; k < tap_count; ++k) sum += taps[k] * in(row + k - tap_count / 2, column);
      return sum;
    };
    return TransposeImage({in.size(), compute_sample});
  };
  return filter_and_transpose(filter_and_transpose(x, vertical_taps), horizontal_taps);
}

Image ApplyGaussianBlur(const Image& x, double sigma) {
  std::vector<double> taps;
  const int radius = static_cast<int>(4 * sigma);
  for (int k = -radius; k <= radius; ++k)
    taps.push_back(std::exp(-0.5 * k * k / (sigma * sigma)) - std::exp(-8));
  const double tap_sum = std::accumulate(taps.begin(), taps.end(), 0.0);
  for (double& tap : taps) tap /= tap_sum;
  return CorrelateSeparable(x, taps, taps);
}

Image ApplyFourierFilter(const Image& x,
                         const std::function<double(double, double)>& evaluate_gain) {
  const int row_count = x.size().row_count;
  const int column_count = x.size().column_count;
  Spectrum z(row_count);
  for (int i = 0; i < row_count * column_count; ++i)
    z[i / column_count].emplace_back(x(i / column_count, i % column_count));
  z = TransformRows(TransformRows(z, -1), -1);
  const auto get_frequency = [](int k, int length) {
    return std::min(k, length - k) / static_cast<double>(length);
  };
  for (int i = 0; i < row_count * column_count; ++i) {
    z[i / column_count][i % column_count] *= evaluate_gain(
        get_frequency(i % column_count, column_count), get_frequency(i / column_count, row_count));
  }
  z = TransformRows(TransformRows(z, 1), 1);
  return {x.size(),
          [&](int row, int column) { return z[row][column].real() / (row_count * column_count); }};
}

ImageList ApplyGaborFilter(const Image& x, const GaborBand& band, int step) {
  const auto [row_count, column_count] = x.size();
  Spectrum z(row_count);
  for (int i = 0; i < row_count * column_count; ++i)
    z[i / column_count].emplace_back(x(i / column_count, i % column_count));
  z = TransformRows(TransformRows(z, -1), -1);
  const auto get_frequency = [](int k, int length) {
    return 2 * std::numbers::pi * (2 * k < length ? k : k - length) / length;
  };
  for (int i = 0; i < row_count * column_count; ++i) {
    const double frequency_x = get_frequency(i % column_count, column_count);
    const double frequency_y = get_frequency(i / column_count, row_count);
    const std::complex<double> w =
        std::complex(frequency_x, -frequency_y) *
        std::polar(band.envelope_sigma / band.frequency, -band.orientation);
    const double tangential_term = std::pow(band.elongation * w.imag(), 2);
    const double gain =
        std::exp(-(std::pow(w.real() - band.envelope_sigma, 2) + tangential_term) / 2) -
        std::exp(
            -(w.real() * w.real() + tangential_term + band.envelope_sigma * band.envelope_sigma) /
            2);
    z[i / column_count][i % column_count] *=
        gain *
        std::polar(1.0 / (row_count * column_count), (frequency_x + frequency_y) * (step - 1) / 2);
  }
  z = TransformRows(TransformRows(z, 1), 1);
  const Size size{row_count / step, column_count / step};
  const auto get_coefficient = [&](size_t row, size_t column) {
    return z[row * step][column * step];
  };
  return {{size, [&](int r, int c) { return get_coefficient(r, c).real(); }},
          {size, [&](int r, int c) { return get_coefficient(r, c).imag(); }}};
}

ImageList ComputeSecondDerivatives(const Image& x) {
  const std::vector<double> first_derivative_taps = {-1.0 / 8, -2.0 / 8, 0, 2.0 / 8, 1.0 / 8};
  const std::vector<double> second_derivative_taps = {0.25, 0, -0.5, 0, 0.25};
  const Image xx = CorrelateSeparable(x, GetBinomialTaps(), second_derivative_taps);
  const Image xy = CorrelateSeparable(x, first_derivative_taps, first_derivative_taps);
  const Image yy = CorrelateSeparable(x, second_derivative_taps, GetBinomialTaps());
  const Image isotropic_term = MapSamples(xx, yy, [](double a, double b) { return (a + b) / 2; });
  return {xx, MapSamples(isotropic_term, xy, std::plus()), yy,
          MapSamples(isotropic_term, xy, std::minus())};
}

Image PyramidDownsample(const Image& x) {
  const Image blurred_image = CorrelateSeparable(x, GetBinomialTaps(), GetBinomialTaps());
  return {{(x.size().row_count + 1) / 2, (x.size().column_count + 1) / 2},
          [&](int row, int column) { return blurred_image(2 * row, 2 * column); }};
}

std::vector<ImageList> MixBands(const std::vector<ImageList>& bands,
                                const std::vector<std::array<double, 3>>& scale_weights,
                                const std::array<double, 3>& orientation_weights) {
  std::vector<ImageList> mixed_bands(bands.size());
  for (size_t s = 0; s < bands.size(); ++s) {
    for (int band = 0; band < 4; ++band) {
      const auto compute_sample = [&](int row, int column) {
        double sum = 0;
        for (int source_band = 0; source_band < 4; ++source_band) {
          double scale_sum = scale_weights[s][0] * bands[s][source_band](row, column);
          if (s > 0)
            scale_sum += scale_weights[s][1] * bands[s - 1][source_band](row / 2, column / 2);
          if (s + 1 < bands.size())
            scale_sum +=
                scale_weights[s][2] * ComputeBlockMean(bands[s + 1][source_band], row, column, 2);
          sum += orientation_weights.at(
                     std::min(std::abs(band - source_band), 4 - std::abs(band - source_band))) *
                 scale_sum;
        }
        return sum;
      };
      mixed_bands[s].emplace_back(bands[s][0].size(), compute_sample);
    }
  }
  return mixed_bands;
}

Image ResampleLanczos(const Image& x, double scale) {
  return TransposeImage(ResampleRows(TransposeImage(ResampleRows(x, scale)), scale));
}

Image AverageBlocks(const Image& x, int factor) {
  return {{x.size().row_count / factor, x.size().column_count / factor},
          [&](int row, int column) { return ComputeBlockMean(x, row, column, factor); }};
}

Image CropBorder(const Image& x, int border) {
  return {{x.size().row_count - 2 * border, x.size().column_count - 2 * border},
          [&](int row, int column) { return x(row + border, column + border); }};
}

Image PyramidUpsample(const Image& x, Size size) {
  const auto get_gain = [](int length) { return length == 1 ? 1.0 / 16 : 1.0 / 8; };
  const Image zero_stuffed_image(size, [&](int r, int c) {
    return r % 2 + c % 2 == 0
               ? get_gain(size.row_count) * get_gain(size.column_count) * x(r / 2, c / 2)
               : 0;
  });
  return CorrelateSeparable(zero_stuffed_image, {1, 4, 6, 4, 1}, {1, 4, 6, 4, 1});
}

Image ShiftImage(const Image& x, int row_offset, int column_offset) {
  return {x.size(), [&](int r, int c) {
            const bool is_inside = r + row_offset >= 0 && r + row_offset < x.size().row_count &&
                                   c + column_offset >= 0 &&
                                   c + column_offset < x.size().column_count;
            return is_inside ? x(r + row_offset, c + column_offset) : 0;
          }};
}

ImageList SolveSteadyState(const ImageList& drive,
                           const std::function<ImageList(const ImageList&)>& compute_inhibition) {
  constexpr double kTimeStep = 0.4;
  ImageList x = drive;
  for (int step = 0; step < 60; ++step) {
    const ImageList inhibition = compute_inhibition(x);
    for (size_t i = 0; i < x.size(); ++i)
      x[i] = Image(x[i].size(), [&](int r, int c) {
        return (1 - kTimeStep) * x[i](r, c) + kTimeStep * (drive[i](r, c) - inhibition[i](r, c));
      });
  }
  return x;
}

}  // namespace visfit::reference
