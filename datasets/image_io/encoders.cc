#include "datasets/image_io/encoders.h"

#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <memory>

#include "visfit/core/files.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

// The layout, in bytes, of the PNG files written here: signature, IHDR chunk, one IDAT chunk, IEND
// chunk.
constexpr size_t kSignatureSize = 8;
constexpr size_t kDataChunkOffset = 33;
constexpr size_t kEndChunkSize = 12;

std::string EncodeBigEndian(uint32_t number, int byte_count = 4) {
  std::string encoded_bytes;
  while (byte_count-- > 0) encoded_bytes += static_cast<char>(number >> (8 * byte_count));
  return encoded_bytes;
}

// Adds the length and CRC to `type_and_data`, which starts with the four-letter chunk type.
std::string EncodeChunk(const std::string& type_and_data) {
  return EncodeBigEndian(type_and_data.size() - 4) + type_and_data +
         EncodeBigEndian(ComputeCrc32(type_and_data));
}

// Encodes a PNG with the Sub filter, which stores each byte minus the same byte of the pixel to its
// left. Existing PNG writers are not used because they compress slowly and do not support
// animation.
std::string EncodePngBytes(Size size, int channel_count, int bit_depth,
                           std::span<const uint8_t> bytes) {
  const size_t pixel_byte_count = channel_count * bit_depth / 8;
  const size_t row_byte_count = pixel_byte_count * size.column_count;
  // Each row starts with its filter type, which is 1 for Sub.
  std::vector<uint8_t> filtered_bytes((row_byte_count + 1) * size.row_count, 1);
  for (int row = 0; row < size.row_count; ++row) {
    const std::span<const uint8_t> row_bytes = bytes.subspan(row * row_byte_count, row_byte_count);
    std::transform(row_bytes.data() + pixel_byte_count, row_bytes.data() + row_byte_count,
                   row_bytes.data(),
                   std::copy_n(row_bytes.data(), pixel_byte_count,
                               &filtered_bytes[row * (row_byte_count + 1) + 1]),
                   std::minus());
  }
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  std::string compressed_bytes(
      libdeflate_zlib_compress_bound(compressor.get(), filtered_bytes.size()), 0);
  compressed_bytes.resize(libdeflate_zlib_compress(compressor.get(), filtered_bytes.data(),
                                                   filtered_bytes.size(), compressed_bytes.data(),
                                                   compressed_bytes.size()));
  // The PNG color types for 1 to 4 channels: gray, gray with alpha, RGB and RGBA.
  constexpr std::array<uint32_t, 4> kColorTypes = {0, 4, 2, 6};
  return "\x89PNG\r\n\x1a\n" +
         EncodeChunk("IHDR" + EncodeBigEndian(size.column_count) + EncodeBigEndian(size.row_count) +
                     EncodeBigEndian(bit_depth, 1) +
                     EncodeBigEndian(kColorTypes.at(channel_count - 1), 1) +
                     EncodeBigEndian(0, 3)) +
         EncodeChunk("IDAT" + compressed_bytes) + EncodeChunk("IEND");
}

}  // namespace

std::string EncodePng(Size size, int channel_count, std::span<const uint8_t> codes) {
  return EncodePngBytes(size, channel_count, 8, codes);
}

std::string EncodePng(const FloatImage& image) {
  std::vector<uint8_t> codes;
  for (const float sample : image.GetSamples()) {
    const auto code = std::lround(65535 * std::clamp<double>(sample, 0, 1));
    codes.insert(codes.end(), {static_cast<uint8_t>(code >> 8), static_cast<uint8_t>(code)});
  }
  return EncodePngBytes(image.size(), 1, 16, codes);
}

std::string EncodeAnimatedPng(std::span<const std::string> frames, int frame_duration_ms) {
  std::string png = frames[0].substr(0, kDataChunkOffset) +
                    EncodeChunk("acTL" + EncodeBigEndian(frames.size()) + EncodeBigEndian(0));
  for (uint32_t sequence_number = 0; const std::string& frame : frames) {
    const bool is_first_frame = sequence_number == 0;
    png += EncodeChunk("fcTL" + EncodeBigEndian(sequence_number++) +
                       frame.substr(kSignatureSize + 8, 8) + EncodeBigEndian(0) +
                       EncodeBigEndian(0) + EncodeBigEndian(frame_duration_ms, 2) +
                       EncodeBigEndian(1000, 2) + EncodeBigEndian(0, 2));
    png += EncodeChunk(
        (is_first_frame ? "IDAT" : "fdAT" + EncodeBigEndian(sequence_number++)) +
        frame.substr(kDataChunkOffset + 8, frame.size() - kDataChunkOffset - 12 - kEndChunkSize));
  }
  return png + EncodeChunk("IEND");
}

// PFM stores rows bottom-up.
std::string EncodePfm(const FloatImage& image) {
  const auto [row_count, column_count] = image.size();
  std::string bytes = StrFormat("Pf\n{} {}\n{}\n", column_count, row_count,
                                std::endian::native == std::endian::little ? "-1.0" : "1.0");
  for (int row = row_count - 1; row >= 0; --row)
    bytes.append(reinterpret_cast<const char*>(&image(row, 0)), column_count * sizeof(float));
  return bytes;
}

}  // namespace visfit
