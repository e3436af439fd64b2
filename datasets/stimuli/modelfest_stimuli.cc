#include "datasets/stimuli/modelfest_stimuli.h"

#include <array>
#include <cmath>
#include <functional>
#include <numbers>

#include "datasets/image_io/image_file.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

constexpr int kSidePixels = 256;
constexpr int kCenterIndex = 128;
constexpr int kBackgroundCode = 128;
constexpr double kAmplitude = 127;
constexpr double kPixelsPerDegree = 120;
constexpr double kLuminance = 30;
constexpr double kPi = std::numbers::pi;
constexpr double kSqrt2 = std::numbers::sqrt2;

// Returns a value in [-1, 1], given the pixel offset to the right of and below the center.
using PatternFunction = std::function<double(int column, int row)>;

double EvaluateGaussian(double x, double y, double sigma_x, double sigma_y) {
  return std::exp(-x * x / (2 * sigma_x * sigma_x) - y * y / (2 * sigma_y * sigma_y));
}

double EvaluateWindow(int column, int row) {
  return EvaluateGaussian(column / kPixelsPerDegree, row / kPixelsPerDegree, 0.5, 0.5);
}

// Lengths are in degrees. At an orientation of 90 degrees the bars are horizontal.
double EvaluateGabor(double x, double y, double frequency, double sigma_x, double sigma_y,
                     double orientation = 90) {
  const double angle = orientation * kPi / 180;
  return EvaluateGaussian(x, y, sigma_x, sigma_y) *
         std::cos(2 * kPi * frequency * (x * std::cos(angle) + y * std::sin(angle)));
}

PatternFunction MakeGabor(double frequency, double sigma_x, double sigma_y,
                          double orientation = 90) {
  return [=](int column, int row) {
    return EvaluateGabor(column / kPixelsPerDegree, row / kPixelsPerDegree, frequency, sigma_x,
                         sigma_y, orientation);
  };
}

PatternFunction MakeSmallGabor(double orientation) { return MakeGabor(4, 0.14, 0.14, orientation); }

PatternFunction AveragePatterns(const PatternFunction& a, const PatternFunction& b) {
  return [=](int column, int row) { return (a(column, row) + b(column, row)) / 2; };
}

PatternFunction MakeCompoundGabor(double low_frequency, double high_frequency) {
  return AveragePatterns(MakeGabor(low_frequency, 0.5, 0.5), MakeGabor(high_frequency, 0.5, 0.5));
}

template <typename Carrier>
PatternFunction ApplyWindow(Carrier carrier) {
  return [=](int column, int row) { return EvaluateWindow(column, row) * carrier(column, row); };
}

// Returns five collinear Gabors, of which the second and fourth are multiplied by
// `alternating_sign`.
PatternFunction MakeCollinearGabors(double alternating_sign) {
  return [=](int column, int row) {
    double sum = 0;
    for (int i = -2; i <= 2; ++i) {
      sum += (i % 2 == 0 ? 1 : alternating_sign) *
             EvaluateGabor((column + 1) / kPixelsPerDegree - 0.35 * i, (row + 1) / kPixelsPerDegree,
                           8, 0.07, 0.07);
    }
    return sum;
  };
}

// Returns the sign of cos(2 * pi * n / 60).
int EvaluateSquareWave(int n) {
  const int phase = std::abs(n) % 60;
  if (phase == 15 || phase == 45) return 0;
  return phase < 15 || phase > 45 ? 1 : -1;
}

PatternFunction MakeNumberedGabor(int stimulus_number) {
  // The horizontal and vertical sigmas of stimuli 18 to 21, in degrees.
  constexpr std::array<std::array<double, 2>, 4> kElongatedSigmas = {
      {{0.28, 0.14}, {0.5, 0.14}, {0.14, 0.28}, {0.14, 0.5}}};
  if (stimulus_number <= 10)
    return MakeGabor(kModelFestFrequencies.at(stimulus_number - 1), 0.5, 0.5);
  if (stimulus_number <= 14) {
    const double frequency = kModelFestFrequencies.at(stimulus_number - 1);
    return MakeGabor(frequency, 0.56 / frequency, 0.56 / frequency);
  }
  if (stimulus_number <= 17) {
    const double frequency = 1 << (stimulus_number - 13);
    return MakeGabor(frequency, 0.5, 1.12 / frequency);
  }
  const auto [sigma_x, sigma_y] = kElongatedSigmas.at(stimulus_number - 18);
  return MakeGabor(4, sigma_x, sigma_y);
}

PatternFunction MakeGaussianBlob(double sigma_arcminutes) {
  return MakeGabor(0, sigma_arcminutes / 60, sigma_arcminutes / 60);
}

PatternFunction MakeModelFestPattern(int stimulus_number) {
  // clang-format off
  switch (stimulus_number) {
    case 22: return MakeCompoundGabor(2, 2 * kSqrt2);
    case 23: return MakeCompoundGabor(2, 4);
    case 24: return MakeCompoundGabor(4, 4 * kSqrt2);
    case 25: return MakeCompoundGabor(4, 8);
    case 26: return MakeGaussianBlob(30);
    case 27: return MakeGaussianBlob(8.43);
    case 28: return MakeGaussianBlob(2.106);
    case 29: return MakeGaussianBlob(1.05);
    case 30: return ApplyWindow([](int, int row) { return row < 0 ? -1 : 1; });
    case 31: return ApplyWindow([](int, int row) { return row == 0; });
    case 32: return ApplyWindow([](int, int row) { return int{row == -2} - int{row == 0}; });
    case 33: return MakeCollinearGabors(1);
    case 34: return MakeCollinearGabors(-1);
    case 36: return MakeSmallGabor(45);
    case 37: return MakeSmallGabor(0);
    case 38: return AveragePatterns(MakeSmallGabor(0), MakeSmallGabor(90));
    case 39: return AveragePatterns(MakeSmallGabor(45), MakeSmallGabor(90));
    case 40: return [](int column, int row) { return std::hypot(column + 2, row + 2) < 15; };
    case 41: return ApplyWindow([](int column, int row) {
      return j0(8 * kPi * std::hypot(column, row) / kPixelsPerDegree);
    });
    case 42: return ApplyWindow([](int column, int row) {
      return EvaluateSquareWave(column + row) * EvaluateSquareWave(column - row) > 0 ? 1 : -1;
    });
    default: return MakeNumberedGabor(stimulus_number);
  }
  // clang-format on
}

}  // namespace

bool IsGeneratedModelFestStimulus(int stimulus_number) {
  return stimulus_number != 35 && stimulus_number != 43;
}

EncodedImage GenerateModelFestStimulus(int stimulus_number) {
  const PatternFunction pattern = MakeModelFestPattern(stimulus_number);
  std::vector<uint8_t> codes;
  for (int row = 0; row < kSidePixels; ++row) {
    for (int column = 0; column < kSidePixels; ++column) {
      codes.push_back(std::lround(kBackgroundCode +
                                  kAmplitude * pattern(column - kCenterIndex, row - kCenterIndex)));
    }
  }
  return {{kSidePixels, kSidePixels}, 1, 255, std::move(codes)};
}

Stimulus CalibrateModelFestStimulus(const EncodedImage& pixels) {
  if (pixels.channel_count != 1 || pixels.white_code != 255) {
    throw InputError(
        "a ModelFest stimulus must be an 8-bit grayscale image, got a channel count of {} and a "
        "white code of {}",
        pixels.channel_count, pixels.white_code);
  }
  return {ConvertToContrastImage(pixels), kPixelsPerDegree, kLuminance};
}

}  // namespace visfit
