// Image types, and the inputs of models: images and stimuli calibrated in degrees of visual angle
// and in cd/m².
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

namespace visfit {

struct Size {
  int row_count = 0;
  int column_count = 0;

  size_t GetArea() const { return static_cast<size_t>(row_count) * column_count; }
  bool operator==(const Size&) const = default;
};

// Kernels process whole SIMD vectors of up to 16 samples, or pairs of vectors, so every buffer that
// they access has `kPaddingSampleCount` samples of padding after its last sample.
inline constexpr int kPaddingSampleCount = 32;

// A single-channel float image in row-major order, with no padding between rows.
class FloatImage {
 public:
  explicit FloatImage(Size size = {})
      : size_(size), samples_(size.GetArea() + kPaddingSampleCount) {}

  // Returns the image whose samples are `compute_sample(row, column)`.
  template <typename Function>
  static FloatImage FromFunction(Size size, const Function& compute_sample) {
    FloatImage image(size);
    for (int row = 0; row < size.row_count; ++row) {
      for (int column = 0; column < size.column_count; ++column) {
        image(row, column) = static_cast<float>(compute_sample(row, column));
      }
    }
    return image;
  }

  Size size() const { return size_; }
  std::span<float> GetSamples() { return {samples_.data(), size_.GetArea()}; }
  std::span<const float> GetSamples() const { return {samples_.data(), size_.GetArea()}; }
  float& operator()(int row, int column) { return samples_[GetIndex(row, column)]; }
  const float& operator()(int row, int column) const { return samples_[GetIndex(row, column)]; }

 private:
  size_t GetIndex(int row, int column) const {
    return Size{row, size_.column_count}.GetArea() + column;
  }

  Size size_;
  std::vector<float> samples_;
};

// The photometry of a display and its angular resolution. Luminances are in cd/m².
struct ViewingConditions {
  enum class TransferFunction { kSrgb, kGamma, kPq, kLinear };

  double pixels_per_degree = 32;
  // The luminance of the maximum code, or the reference white for images in absolute luminance.
  double white_luminance = 100;
  double black_luminance = 0;
  double peak_luminance = 1e30;  // Absolute luminance is clamped to this maximum.
  TransferFunction transfer_function = TransferFunction::kSrgb;
  // The exponent of `TransferFunction::kGamma`. The other transfer functions ignore it.
  double gamma = 2.2;

  // Returns the luminance in cd/m² for a normalized `code` in [0, 1].
  double DecodeLuminance(double code) const;

  auto operator<=>(const ViewingConditions&) const = default;
};

// Code values as stored in an image file. Images are kept in memory in this compact form.
struct EncodedImage {
  Size size;
  int channel_count = 1;  // 1 for grayscale, 3 for interleaved RGB.
  // The maximum integer code, which is displayed as white.
  int white_code = 255;
  std::variant<std::vector<uint8_t>, std::vector<uint16_t>, std::vector<float>> codes;
  // Negative float samples are clamped to zero on loading. This is the minimum before clamping, or
  // 0 if no sample was negative.
  float min_unclamped_value = 0;

  using SampleSpan =
      std::variant<std::span<const uint8_t>, std::span<const uint16_t>, std::span<const float>>;
  // If set, replaces `codes`. The memory must outlive this image.
  std::optional<SampleSpan> borrowed_samples;

  SampleSpan GetSamples() const {
    return borrowed_samples
               ? *borrowed_samples
               : std::visit(
                     [](const auto& owned_codes) { return SampleSpan(std::span(owned_codes)); },
                     codes);
  }
  std::string_view GetBytes() const {
    return std::visit(
        [](auto samples) {
          return std::string_view(reinterpret_cast<const char*>(samples.data()),
                                  samples.size_bytes());
        },
        GetSamples());
  }
  // Returns true if the samples are floats, which hold luminance in cd/m² instead of code values.
  bool IsAbsoluteLuminance() const {
    return std::holds_alternative<std::span<const float>>(GetSamples());
  }
};

struct SamplingGrid {
  Size size;
  double pixels_per_degree;
};

class Tensor;

// An image with its viewing conditions. It is a non-owning view of either code values or a
// luminance tensor in cd/m², such as a stimulus whose contrast is being solved for. Exactly one
// pointer is non-null.
struct CalibratedImage {
  CalibratedImage(const EncodedImage& image, ViewingConditions conditions)
      : encoded_image(&image), viewing(conditions) {}
  CalibratedImage(const Tensor& luminance_tensor, ViewingConditions conditions)
      : luminance(&luminance_tensor), viewing(conditions) {}

  const EncodedImage* encoded_image = nullptr;
  const Tensor* luminance = nullptr;
  ViewingConditions viewing;
};

// A pattern on a uniform background. At contrast c, the luminance is
// background_luminance · (1 + c · pattern).
// The fixation point is the sample at (row_count / 2, column_count / 2).
struct Stimulus {
  FloatImage pattern;
  double pixels_per_degree = 0;
  double background_luminance = 0;  // In cd/m².
};

}  // namespace visfit
