#include <tiffio.h>

#include <algorithm>
#include <memory>

#include "datasets/image_io/decoders.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

// An in-memory input stream for libtiff's client callbacks.
struct MemorySource {
  std::string_view bytes;
  size_t position = 0;

  static MemorySource& FromHandle(thandle_t self) { return *static_cast<MemorySource*>(self); }
  static tmsize_t ReadBytes(thandle_t self, void* buffer, tmsize_t byte_count) {
    MemorySource& source = FromHandle(self);
    const size_t copied_byte_count = source.bytes.copy(
        static_cast<char*>(buffer), byte_count, std::min(source.position, source.bytes.size()));
    source.position += copied_byte_count;
    return static_cast<tmsize_t>(copied_byte_count);
  }
  static toff_t SeekToOffset(thandle_t self, toff_t offset, int whence) {
    MemorySource& source = FromHandle(self);
    return source.position =
               offset + (whence == SEEK_CUR ? source.position
                                            : (whence == SEEK_END ? source.bytes.size() : 0));
  }
};

void CheckTiffResult(bool is_success) {
  if (!is_success) throw InputError("truncated or damaged TIFF");
}

template <typename T>
T GetTiffField(TIFF* tiff, ttag_t tag) {
  T value = 0;
  TIFFGetFieldDefaulted(tiff, tag, &value);
  return value;
}

// Returns the interleaved samples of a TIFF that is stored in strips or tiles, with interleaved or
// planar channels.
template <typename Sample>
std::vector<Sample> ReadSamples(TIFF* tiff, const EncodedImage& image) {
  const bool is_tiled = TIFFIsTiled(tiff) != 0;
  const uint32_t row_count = image.size.row_count;
  const uint32_t column_count = image.size.column_count;
  const uint32_t block_width =
      is_tiled ? GetTiffField<uint32_t>(tiff, TIFFTAG_TILEWIDTH) : column_count;
  const uint32_t block_height =
      is_tiled ? GetTiffField<uint32_t>(tiff, TIFFTAG_TILELENGTH)
               : std::min(GetTiffField<uint32_t>(tiff, TIFFTAG_ROWSPERSTRIP), row_count);
  ValidateImageSize(block_height, block_width);
  const size_t interleaved_channel_count =
      GetTiffField<uint16_t>(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG
          ? image.channel_count
          : 1;
  std::vector<Sample> samples(image.size.GetArea() * image.channel_count);
  std::vector<Sample> block(interleaved_channel_count * block_width * block_height);
  for (uint16_t plane = 0; plane < image.channel_count / interleaved_channel_count; ++plane) {
    for (uint32_t top = 0; top < row_count; top += block_height) {
      for (uint32_t left = 0; left < column_count; left += block_width) {
        const auto block_byte_count = static_cast<tmsize_t>(block.size() * sizeof(Sample));
        CheckTiffResult((is_tiled
                             ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane),
                                                   block.data(), block_byte_count)
                             : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane),
                                                    block.data(), block_byte_count)) > 0);
        for (size_t y = 0; y < std::min(block_height, row_count - top); ++y) {
          for (size_t x = 0; x < std::min(block_width, column_count - left); ++x)
            std::copy_n(
                &block[(y * block_width + x) * interleaved_channel_count],
                interleaved_channel_count,
                &samples[((top + y) * column_count + left + x) * image.channel_count + plane]);
        }
      }
    }
  }
  return samples;
}

// Decodes to 8-bit RGB. This handles palettes, bit depths below 8 and other color spaces.
EncodedImage ReadAsRgb(TIFF* tiff, Size size) {
  std::vector<uint32_t> packed_pixels(size.GetArea());
  CheckTiffResult(TIFFReadRGBAImageOriented(tiff, size.column_count, size.row_count,
                                            packed_pixels.data(), ORIENTATION_TOPLEFT, 1) != 0);
  std::vector<uint8_t> codes;
  codes.reserve(3 * packed_pixels.size());
  for (const uint32_t pixel : packed_pixels) {
    for (const int shift : {0, 8, 16}) codes.push_back(pixel >> shift);
  }
  return {size, 3, 255, std::move(codes)};
}

}  // namespace

EncodedImage DecodeTiff(std::string_view file_bytes) {
  // Returning 1 prevents libtiff from calling its process-wide handlers.
  const auto discard_message = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), discard_message, nullptr);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), discard_message, nullptr);
  MemorySource source{file_bytes};
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_handle(
      TIFFClientOpenExt(
          "", "rm", &source, MemorySource::ReadBytes, MemorySource::ReadBytes,
          MemorySource::SeekToOffset, [](thandle_t) { return 0; },
          [](thandle_t self) -> toff_t { return MemorySource::FromHandle(self).bytes.size(); },
          nullptr, nullptr, options.get()),
      TIFFClose);
  TIFF* const tiff = tiff_handle.get();
  CheckTiffResult(tiff != nullptr);
  const auto row_count = GetTiffField<uint32_t>(tiff, TIFFTAG_IMAGELENGTH);
  const auto column_count = GetTiffField<uint32_t>(tiff, TIFFTAG_IMAGEWIDTH);
  ValidateImageSize(row_count, column_count);
  EncodedImage image{{static_cast<int>(row_count), static_cast<int>(column_count)},
                     GetTiffField<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL)};
  const auto bits_per_sample = GetTiffField<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE);
  const auto sample_format = GetTiffField<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT);
  const bool is_gray_or_rgb =
      image.channel_count >= 1 && image.channel_count <= 4 &&
      GetTiffField<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC) ==
          (image.channel_count < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
  if (is_gray_or_rgb && sample_format == SAMPLEFORMAT_IEEEFP && bits_per_sample == 32) {
    image.codes = ReadSamples<float>(tiff, image);
  } else if (sample_format != SAMPLEFORMAT_UINT || bits_per_sample > (is_gray_or_rgb ? 16 : 8) ||
             (bits_per_sample > 8 && bits_per_sample < 16)) {
    throw InputError(
        "unsupported TIFF sample format with {} bits; use 8-bit unsigned integers or, for "
        "grayscale and RGB only, 16-bit unsigned integers or 32-bit floats",
        bits_per_sample);
  } else if (!is_gray_or_rgb || bits_per_sample < 8) {
    return ReadAsRgb(tiff, image.size);
  } else if (bits_per_sample == 8) {
    image.codes = ReadSamples<uint8_t>(tiff, image);
  } else {
    image = {image.size, image.channel_count, 65535, ReadSamples<uint16_t>(tiff, image)};
  }
  return image;
}

}  // namespace visfit
