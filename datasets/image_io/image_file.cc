#include "datasets/image_io/image_file.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/text.h"
#include "core/io/directory.h"
#include "datasets/image_io/decoders.h"
#include "datasets/io/in_memory_data_source.h"
#include "visfit/core/files.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

using namespace std::string_view_literals;

constexpr uintmax_t kMaxImageByteCount = uintmax_t{1} << 30;

EncodedImage DecodeImage(std::string_view contents, const std::string& extension) {
  const auto has_signature = [&](std::initializer_list<std::string_view> signatures) {
    return std::ranges::any_of(
        signatures, [&](std::string_view signature) { return contents.starts_with(signature); });
  };
  if (extension == ".iml" || extension == ".imc") return DecodeVanHateren(contents);
  if (has_signature({"\xFF\xD8"})) return DecodeJpeg(contents);
  if (has_signature({"\x89PNG", "BM"})) return DecodePngOrBmp(contents);
  if (has_signature({"P2", "P3", "P5", "P6", "Pf", "PF"})) return DecodeNetpbm(contents);
  if (has_signature({"II*", "II+", "MM\0"sv})) return DecodeTiff(contents);
  if (has_signature({"v/1\x01"})) return DecodeOpenExr(contents);
  throw InputError(
      "the file is {}",
      contents.empty() ? "empty" : "not a PNG, BMP, JPEG, TIFF, PGM, PPM, PFM or OpenEXR image");
}

// Removes the alpha channel. Integer codes are composited over mid-gray, the standard surround in
// image quality experiments. The alpha of floating-point samples is ignored.
template <typename Code>
void CompositeOverGray(std::vector<Code>& codes, const EncodedImage& pixels) {
  const size_t color_channel_count = pixels.channel_count - 1;
  const double gray_code = std::ceil(pixels.white_code / 2.0);
  for (size_t pixel = 0; pixel < pixels.size.GetArea(); ++pixel) {
    const double alpha = codes[pixel * pixels.channel_count + color_channel_count] /
                         static_cast<double>(pixels.white_code);
    for (size_t c = 0; c < color_channel_count; ++c) {
      const Code code = codes[pixel * pixels.channel_count + c];
      codes[pixel * color_channel_count + c] =
          std::is_integral_v<Code>
              ? static_cast<Code>(std::lround(std::lerp(gray_code, code, alpha)))
              : code;
    }
  }
  codes.resize(pixels.size.GetArea() * color_channel_count);
}

// Removes any alpha channel, and clamps negative floating-point samples to zero. Throws InputError
// for a sample that is not finite.
EncodedImage NormalizePixels(EncodedImage pixels) {
  if (pixels.channel_count % 2 == 0) {
    std::visit([&](auto& codes) { CompositeOverGray(codes, pixels); }, pixels.codes);
    --pixels.channel_count;
  }
  if (auto* const samples = std::get_if<std::vector<float>>(&pixels.codes)) {
    for (float& sample : *samples) {
      if (!std::isfinite(sample))
        throw InputError("a luminance sample must be finite, got {}", sample);
      pixels.min_unclamped_value = std::min(pixels.min_unclamped_value, sample);
      sample = std::max(sample, 0.0F);
    }
  }
  return pixels;
}

}  // namespace

void ValidateImageSize(int64_t row_count, int64_t column_count) {
  if (row_count < 1 || column_count < 1 || row_count > kMaxPixelCount / column_count)
    throw InputError("the image is {} x {}; it must not be empty, and the limit is {} pixels",
                     column_count, row_count, kMaxPixelCount);
}

ImageFile MakeImageFile(EncodedImage pixels) {
  ValidateImageSize(pixels.size.row_count, pixels.size.column_count);
  const auto normalize_if_needed = [&]<typename Code>(std::span<const Code> codes) {
    if (pixels.channel_count % 2 == 1 &&
        (std::is_integral_v<Code> || std::ranges::all_of(codes, [](float sample) {
           return sample >= 0 && std::isfinite(sample);
         })))
      return;
    pixels.codes = std::vector(codes.begin(), codes.end());
    pixels.borrowed_samples.reset();
    pixels = NormalizePixels(std::move(pixels));
  };
  std::visit(normalize_if_needed, pixels.GetSamples());
  const uint32_t crc32 = ComputeCrc32(pixels.GetBytes());
  return {std::move(pixels), crc32};
}

ImageFile ReadImage(const std::filesystem::path& path) {
  if (const auto in_memory_image = FindInMemoryImage(path)) return *in_memory_image;
  const std::string contents = ReadFile(path, kMaxImageByteCount);
  return {WithErrorContext(path.string(),
                           [&] {
                             return NormalizePixels(
                                 DecodeImage(contents, ToLowercase(path.extension().string())));
                           }),
          ComputeCrc32(contents)};
}

std::vector<std::string> GetImageExtensions() {
  return {".png", ".bmp", ".jpg", ".jpeg", ".tif", ".tiff",
          ".pgm", ".ppm", ".pfm", ".exr",  ".iml", ".imc"};
}

std::vector<std::filesystem::path> ListImageFiles(const std::filesystem::path& path) {
  if (!std::filesystem::is_directory(path)) return {path};
  std::vector<std::filesystem::path> image_paths = ListFiles(path, GetImageExtensions());
  if (image_paths.empty())
    throw InputError("{} has no images: no file has one of the extensions {}", path.string(),
                     JoinStrings(GetImageExtensions()));
  return image_paths;
}

FloatImage ConvertToContrastImage(const EncodedImage& pixels) {
  if (pixels.channel_count != 1)
    throw InputError("a stimulus must be a grayscale image, got {} channels", pixels.channel_count);
  const auto convert_codes = [&](const auto& codes) {
    const double background_code =
        pixels.IsAbsoluteLuminance()
            ? std::accumulate(codes.begin(), codes.end(), 1e-30) / static_cast<double>(codes.size())
            : std::ceil(pixels.white_code / 2.0);
    const double amplitude =
        pixels.IsAbsoluteLuminance() ? background_code : pixels.white_code - background_code;
    return FloatImage::FromFunction(pixels.size, [&](int row, int column) {
      return (codes[Size{row, pixels.size.column_count}.GetArea() + column] - background_code) /
             amplitude;
    });
  };
  return std::visit(convert_codes, pixels.GetSamples());
}

}  // namespace visfit
