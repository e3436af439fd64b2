#include "datasets/image_io/thumbnails.h"

#include <algorithm>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <cmath>

#include "datasets/image_io/encoders.h"

namespace visfit {
namespace {

// Averages square blocks of pixels so that no side exceeds `max_side_length`, and returns the PNG
// file. `get_intensity(sample_index)` returns a value in [0, 1].
template <typename IntensityFunction>
std::string EncodeDownsampledPng(Size size, int channel_count, int max_side_length,
                                 const IntensityFunction& get_intensity) {
  const int block_size =
      (std::max(size.row_count, size.column_count) + max_side_length - 1) / max_side_length;
  const Size output_size{(size.row_count + block_size - 1) / block_size,
                         (size.column_count + block_size - 1) / block_size};
  const size_t row_sample_count = Size{size.column_count, channel_count}.GetArea();
  std::vector<uint8_t> codes;
  std::vector<float> column_sums;
  for (int top = 0; top < size.row_count; top += block_size) {
    const int block_height = std::min(block_size, size.row_count - top);
    column_sums.assign(row_sample_count, 0);
    for (int row = top; row < top + block_height; ++row) {
      for (size_t k = 0; k < row_sample_count; ++k)
        column_sums[k] += static_cast<float>(get_intensity(row * row_sample_count + k));
    }
    for (int left = 0; left < size.column_count; left += block_size) {
      const int block_width = std::min(block_size, size.column_count - left);
      for (int channel = 0; channel < channel_count; ++channel) {
        float sum = 0;
        for (int column = left; column < left + block_width; ++column)
          sum += column_sums[column * channel_count + channel];
        codes.push_back(static_cast<uint8_t>(std::clamp(
            255.5F * sum / static_cast<float>(block_width * block_height), 0.0F, 255.0F)));
      }
    }
  }
  return EncodePng(output_size, channel_count, codes);
}

std::string EncodeBase64(std::string png) {
  using namespace boost::archive::iterators;
  using Base64Iterator = base64_from_binary<transform_width<std::string::iterator, 6, 8>>;
  return std::string(Base64Iterator(png.begin()), Base64Iterator(png.end()))
      .append((3 - png.size() % 3) % 3, '=');
}

}  // namespace

std::string EncodeThumbnail(const EncodedImage& image, double white_luminance) {
  const auto encode_samples = [&]<typename Code>(std::span<const Code> codes) {
    return EncodeDownsampledPng(
        image.size, image.channel_count, /*max_side_length=*/144, [&](size_t sample_index) {
          if constexpr (std::is_integral_v<Code>) {
            return static_cast<float>(codes[sample_index]) / static_cast<float>(image.white_code);
          } else {
            return std::pow(codes[sample_index] / white_luminance, 1 / 2.2);
          }
        });
  };
  return EncodeBase64(std::visit(encode_samples, image.GetSamples()));
}

std::string EncodeThumbnail(const FloatImage& contrast_image) {
  const auto [min_value, max_value] = std::ranges::minmax(contrast_image.GetSamples());
  const double peak = std::max({-min_value, max_value, 1.0F});
  return EncodeBase64(
      EncodeDownsampledPng(contrast_image.size(), /*channel_count=*/1, /*max_side_length=*/256,
                           [&](size_t sample_index) {
                             return 0.5 + contrast_image.GetSamples()[sample_index] / (2 * peak);
                           }));
}

std::string EncodeThumbnail(const Video& video) {
  std::vector<std::string> frames(std::min(video.frame_count, 51));
  for (int frame_index = 0; std::string& png : frames) {
    const FloatImage frame = video.get_frame(frame_index++);
    png =
        EncodeDownsampledPng(video.size, /*channel_count=*/1, /*max_side_length=*/128,
                             [&](size_t sample_index) { return frame.GetSamples()[sample_index]; });
  }
  return EncodeBase64(
      EncodeAnimatedPng(frames, /*frame_duration_ms=*/video.frame_count > 2 ? 50 : 500));
}

}  // namespace visfit
