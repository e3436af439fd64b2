#include "visfit/core/operations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "core/tensor/kernels/pixel_codes.h"
#include "core/tensor/pipeline.h"

namespace visfit {
namespace {

// For red, green and blue, a table of each code's contribution to an output sample.
using ChannelLookupTables = std::array<std::vector<float>, 3>;

// Returns cached tables of `weights` times the displayed luminance, or times the normalized code in
// [0, 1] if `viewing` is empty.
const ChannelLookupTables& GetChannelLookupTables(int white_code,
                                                  const std::optional<ViewingConditions>& viewing,
                                                  std::array<double, 3> weights) {
  static std::mutex mutex;
  static std::map<std::tuple<int, std::optional<ViewingConditions>, std::array<double, 3>>,
                  ChannelLookupTables>
      cache;
  const std::scoped_lock lock(mutex);
  const auto [cache_entry, is_new] = cache.try_emplace({white_code, viewing, weights});
  for (int code = 0; is_new && code <= white_code; ++code) {
    const double normalized_code = static_cast<double>(code) / white_code;
    for (size_t c = 0; c < 3; ++c)
      cache_entry->second[c].push_back(static_cast<float>(
          weights[c] * (viewing ? viewing->DecodeLuminance(normalized_code) : normalized_code)));
  }
  return cache_entry->second;
}

template <size_t kChannelCount, typename Code>
void DecodeIntegerCodes(const Code* codes, const ChannelLookupTables& tables, size_t pixel_count,
                        float* __restrict out) {
  constexpr size_t kChannelStride = kChannelCount == 3 ? 1 : 0;
  const auto& [red, green, blue] = tables;
#pragma GCC unroll 4
  for (size_t i = 0; i < pixel_count; ++i, codes += kChannelCount) {
    out[i] = red[codes[0]] + green[codes[kChannelStride]] + blue[codes[2 * kChannelStride]];
  }
}

// Writes the weighted sum of the channels of each pixel, after clamping them to the black and peak
// luminances of `viewing`.
void DecodeFloatSamples(const float* samples, int channel_count, const ViewingConditions& viewing,
                        std::array<double, 3> weights, std::span<float> out) {
  for (float& sample : out) {
    double sum = 0;
    for (int c = 0; c < 3; ++c)
      sum += weights[c] * std::clamp<double>(samples[c % channel_count], viewing.black_luminance,
                                             viewing.peak_luminance);
    sample = static_cast<float>(sum);
    samples += channel_count;
  }
}

// Returns `factor` times the sum of red, green and blue, weighted by `weights`. Integer codes are
// decoded to luminance with `viewing`, or normalized to [0, 1] if `viewing` is empty. Float samples
// are already luminance.
Tensor AddWeightedChannelStage(Tape& tape, const EncodedImage& image,
                               const std::optional<ViewingConditions>& viewing,
                               std::array<double, 3> weights, double factor) {
  for (double& weight : weights) weight *= factor;
  const auto kernel = [=, &image,
                       &tables = GetChannelLookupTables(image.white_code, viewing, weights)](
                          const StripContext& strip) {
    const size_t first_index =
        Size{strip.GetFirstRow(), strip.GetColumnCount()}.GetArea() * image.channel_count;
    const auto decode_strip = [&]<typename Code>(std::span<const Code> codes) {
      if constexpr (std::is_same_v<Code, uint8_t>) {
        if (!viewing)
          return kernels::GetPixelCodeKernels().ComputeWeightedChannelSum(
              strip.GetSampleCount(), image.channel_count, &codes[first_index],
              {tables[0][1], tables[1][1], tables[2][1]}, strip.GetOutput());
      }
      if constexpr (std::is_integral_v<Code>) {
        const auto decoder =
            image.channel_count == 3 ? DecodeIntegerCodes<3, Code> : DecodeIntegerCodes<1, Code>;
        decoder(&codes[first_index], tables, strip.GetSampleCount(), strip.GetOutput());
      } else {
        DecodeFloatSamples(&codes[first_index], image.channel_count,
                           viewing.value_or(ViewingConditions()), weights,
                           {strip.GetOutput(), strip.GetSampleCount()});
      }
    };
    std::visit(decode_strip, image.GetSamples());
  };
  return tape.AddStage({.size = image.size, .kernel = kernel})[0];
}

}  // namespace

Tensor ComputeLuminance(Tape& tape, const CalibratedImage& image, double unit_luminance) {
  if (image.luminance != nullptr) return 1 / unit_luminance * *image.luminance;
  return AddWeightedChannelStage(tape, *image.encoded_image, image.viewing,
                                 {0.2126, 0.7152, 0.0722}, 1 / unit_luminance);
}

// The weights are the Hunt-Pointer-Estévez matrix times the sRGB-to-XYZ matrix, with each row
// normalized to sum to 1.
TensorList ComputeConeExcitations(Tape& tape, const EncodedImage& image,
                                  const ViewingConditions& viewing, double unit_luminance) {
  return {
      AddWeightedChannelStage(tape, image, viewing, {0.3140, 0.6395, 0.0465}, 1 / unit_luminance),
      AddWeightedChannelStage(tape, image, viewing, {0.1554, 0.7579, 0.0867}, 1 / unit_luminance),
      AddWeightedChannelStage(tape, image, viewing, {0.0178, 0.1095, 0.8727}, 1 / unit_luminance)};
}

Tensor ComputeLuma(Tape& tape, const CalibratedImage& image) {
  // Absolute luminance is encoded with the power-law segment of the sRGB transfer function.
  if (image.luminance != nullptr || image.encoded_image->IsAbsoluteLuminance())
    return ComputeWeightedSum(
        {ComputePower(ComputeLuminance(tape, image, image.viewing.white_luminance), 1 / 2.4)},
        {255 * 1.055}, -255 * 0.055);
  return AddWeightedChannelStage(tape, *image.encoded_image, /*viewing=*/{}, {0.299, 0.587, 0.114},
                                 255);
}

TensorList ComputeRgbChannels(Tape& tape, const CalibratedImage& image) {
  if (image.luminance != nullptr || image.encoded_image->IsAbsoluteLuminance()) {
    const Tensor gray = 1.0 / 255 * ComputeLuma(tape, image);
    return {gray, gray, gray};
  }
  return {AddWeightedChannelStage(tape, *image.encoded_image, /*viewing=*/{}, {1, 0, 0}, 1),
          AddWeightedChannelStage(tape, *image.encoded_image, /*viewing=*/{}, {0, 1, 0}, 1),
          AddWeightedChannelStage(tape, *image.encoded_image, /*viewing=*/{}, {0, 0, 1}, 1)};
}

}  // namespace visfit
