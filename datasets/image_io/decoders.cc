// Decodes JPEG with libjpeg-turbo, which reproduces the pixels on which the quality databases were
// rated, and PNG and BMP with stb_image.
#include "datasets/image_io/decoders.h"

#include <stb_image.h>
#include <turbojpeg.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cmath>
#include <limits>
#include <memory>

#include "core/tensor/kernels/pixel_codes.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

const unsigned char* GetBytePointer(std::string_view file_bytes) {
  return reinterpret_cast<const unsigned char*>(file_bytes.data());
}

// An input stream for stb_image that detects truncation. stb_image treats missing bytes as zeros,
// so the only sign of truncation is a read past the end.
struct StbSource {
  std::string_view remaining_bytes;
  bool has_read_past_end = false;

  static int ReadBytes(void* self, char* buffer, int byte_count) {
    auto& source = *static_cast<StbSource*>(self);
    source.has_read_past_end = source.has_read_past_end || source.remaining_bytes.empty();
    const size_t copied_byte_count = source.remaining_bytes.copy(buffer, byte_count);
    source.remaining_bytes.remove_prefix(copied_byte_count);
    return static_cast<int>(copied_byte_count);
  }

  static void SkipBytes(void* self, int byte_count) {
    std::string_view& remaining_bytes = static_cast<StbSource*>(self)->remaining_bytes;
    remaining_bytes.remove_prefix(std::min<size_t>(byte_count, remaining_bytes.size()));
  }

  static int IsAtEnd(void* self) {
    return static_cast<StbSource*>(self)->remaining_bytes.empty() ? 1 : 0;
  }
};

constexpr stbi_io_callbacks kStbCallbacks = {StbSource::ReadBytes, StbSource::SkipBytes,
                                             StbSource::IsAtEnd};

template <typename Code, typename LoadFunction>
EncodedImage DecodeWithStb(std::string_view file_bytes, LoadFunction load_image) {
  StbSource source{file_bytes};
  Size size;
  int channel_count = 0;
  const std::unique_ptr<Code, decltype(&stbi_image_free)> decoded_samples(
      load_image(&kStbCallbacks, &source, &size.column_count, &size.row_count, &channel_count, 0),
      stbi_image_free);
  if (source.has_read_past_end || (!decoded_samples && source.remaining_bytes.empty())) {
    throw InputError("truncated or damaged image data");
  }
  if (!decoded_samples) throw InputError("damaged image (decoder: {})", stbi_failure_reason());
  return {
      size, channel_count, std::numeric_limits<Code>::max(),
      std::vector(decoded_samples.get(), decoded_samples.get() + size.GetArea() * channel_count)};
}

// Returns true for an uncompressed 24-bit BMP, the format of the quality databases. It has a fast
// path, because stb_image takes longer to decode it than simple metrics such as PSNR take to score
// it. Byte 14 is the size of the info header, and bytes 28 to 33 are the bit depth and the
// compression method.
bool IsUncompressedRgbBmp(std::string_view file_bytes) {
  using namespace std::string_view_literals;
  return file_bytes.starts_with("BM") && file_bytes.size() > 54 && file_bytes[14] == 40 &&
         file_bytes.substr(28, 6) == "\x18\0\0\0\0\0"sv;
}

// The rows of the file are in BGR order and padded to four bytes. They are stored bottom-up unless
// the height in `size` is negative.
EncodedImage DecodeUncompressedRgbBmp(std::string_view file_bytes, Size size) {
  const int row_count = std::abs(size.row_count);
  const size_t row_byte_count = 3 * static_cast<size_t>(size.column_count);
  const size_t stride = (row_byte_count + 3) / 4 * 4;
  const size_t data_offset = boost::endian::load_little_u32(GetBytePointer(file_bytes) + 10);
  if (data_offset + (row_count - 1) * stride + row_byte_count > file_bytes.size())
    throw InputError("truncated or damaged image data");
  std::vector<uint8_t> codes(row_count * row_byte_count);
  for (int row = 0; row < row_count; ++row)
    kernels::GetPixelCodeKernels().SwapRedAndBlue(
        size.column_count,
        GetBytePointer(file_bytes) + data_offset +
            (size.row_count < 0 ? row : row_count - 1 - row) * stride,
        &codes[row * row_byte_count]);
  return {{row_count, size.column_count}, 3, 255, std::move(codes)};
}

}  // namespace

EncodedImage DecodeJpeg(std::string_view file_bytes) {
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  const auto check_status = [&](int status) {
    if (status != 0)
      throw InputError("truncated or damaged JPEG (decoder: {})", tjGetErrorStr2(decoder.get()));
  };
  Size size;
  int subsampling = 0;
  int color_space = 0;
  check_status(tjDecompressHeader3(decoder.get(), GetBytePointer(file_bytes), file_bytes.size(),
                                   &size.column_count, &size.row_count, &subsampling,
                                   &color_space));
  ValidateImageSize(size.row_count, size.column_count);
  const int channel_count = color_space == TJCS_GRAY ? 1 : 3;
  std::vector<uint8_t> codes(size.GetArea() * channel_count);
  check_status(tjDecompress2(decoder.get(), GetBytePointer(file_bytes), file_bytes.size(),
                             codes.data(), size.column_count, 0, size.row_count,
                             channel_count == 1 ? TJPF_GRAY : TJPF_RGB,
                             TJFLAG_ACCURATEDCT | TJFLAG_STOPONWARNING));
  return {size, channel_count, 255, std::move(codes)};
}

EncodedImage DecodePngOrBmp(std::string_view file_bytes) {
  const int byte_count = static_cast<int>(file_bytes.size());
  Size size;
  if (stbi_info_from_memory(GetBytePointer(file_bytes), byte_count, &size.column_count,
                            &size.row_count, nullptr) == 0) {
    throw InputError("truncated or damaged image header, or unsupported compressed BMP");
  }
  // A top-down BMP has a negative height.
  ValidateImageSize(std::abs(int64_t{size.row_count}), size.column_count);
  if (IsUncompressedRgbBmp(file_bytes)) return DecodeUncompressedRgbBmp(file_bytes, size);
  if (stbi_is_16_bit_from_memory(GetBytePointer(file_bytes), byte_count) != 0) {
    return DecodeWithStb<uint16_t>(file_bytes, stbi_load_16_from_callbacks);
  }
  return DecodeWithStb<uint8_t>(file_bytes, stbi_load_from_callbacks);
}

}  // namespace visfit
