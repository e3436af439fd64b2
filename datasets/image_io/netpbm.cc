// Decodes formats that consist of raw samples after at most a short header. stb_image also reads
// PGM and PPM, but ignores the white level and the byte order of 16-bit samples.
#include <algorithm>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <cmath>
#include <sstream>

#include "datasets/image_io/decoders.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

// Returns the start of `payload`. Throws InputError if it is shorter than `byte_count`.
const unsigned char* RequireBytes(std::string_view payload, size_t byte_count) {
  if (payload.size() < byte_count)
    throw InputError("truncated image data: expected {} bytes, got {}", byte_count, payload.size());
  return reinterpret_cast<const unsigned char*>(payload.data());
}

// Reads PFM samples. Rows are stored bottom-up, and a negative `scale` indicates little-endian byte
// order.
std::vector<float> ReadFloatSamples(std::string_view payload, const EncodedImage& image,
                                    double scale) {
  const size_t row_sample_count =
      static_cast<size_t>(image.size.column_count) * image.channel_count;
  const unsigned char* const data =
      RequireBytes(payload, 4 * row_sample_count * image.size.row_count);
  std::vector<float> samples(row_sample_count * image.size.row_count);
  for (size_t i = 0; i < samples.size(); ++i) {
    const uint32_t bits = scale < 0 ? boost::endian::load_little_u32(data + 4 * i)
                                    : boost::endian::load_big_u32(data + 4 * i);
    samples[samples.size() - (i / row_sample_count + 1) * row_sample_count + i % row_sample_count] =
        std::bit_cast<float>(bits);
  }
  return samples;
}

std::vector<uint16_t> ReadBigEndianUint16Samples(std::string_view payload, size_t sample_count) {
  const unsigned char* const data = RequireBytes(payload, 2 * sample_count);
  std::vector<uint16_t> codes(sample_count);
  for (size_t i = 0; i < sample_count; ++i) codes[i] = boost::endian::load_big_u16(data + 2 * i);
  return codes;
}

std::vector<uint16_t> ReadAsciiSamples(std::string_view payload, size_t sample_count) {
  RequireBytes(payload, sample_count);
  std::istringstream text{std::string(payload)};
  std::vector<uint16_t> codes(sample_count);
  for (uint16_t& code : codes) {
    if (!(text >> code)) throw InputError("truncated or damaged image data");
  }
  return codes;
}

}  // namespace

EncodedImage DecodeNetpbm(std::string_view file_bytes) {
  constexpr size_t kMaxHeaderLength = 4096;
  std::istringstream header(std::string(file_bytes.substr(2, kMaxHeaderLength)));
  const auto read_header_field = [&]<typename Number>(Number number) {
    while ((header >> std::ws).peek() == '#') header.ignore(kMaxHeaderLength, '\n');
    if (!(header >> number)) throw InputError("damaged Netpbm header");
    return number;
  };
  // The digit or letter after "P": 2 and 3 are ASCII, 5 and 6 binary, and f and F floating-point
  // samples. The first of each pair is grayscale, and the second RGB.
  const char format_code = file_bytes[1];
  EncodedImage image{.channel_count =
                         format_code == '2' || format_code == '5' || format_code == 'f' ? 1 : 3};
  image.size.column_count = read_header_field(0);
  image.size.row_count = read_header_field(0);
  // In a PFM header, this field is instead the scale, whose sign gives the byte order.
  const double white_level = read_header_field(0.0);
  ValidateImageSize(image.size.row_count, image.size.column_count);
  const std::string_view payload =
      file_bytes.substr(header.eof() ? file_bytes.size() : static_cast<size_t>(header.tellg()) + 3);
  if (format_code == 'f' || format_code == 'F') {
    image.codes = ReadFloatSamples(payload, image, white_level);
    return image;
  }
  if (white_level < 1 || white_level > 65535 || white_level != std::round(white_level))
    throw InputError(
        "damaged Netpbm header: the white level must be an integer in [1, 65535], got {}",
        white_level);
  image.white_code = static_cast<int>(white_level);
  const size_t sample_count = image.size.GetArea() * image.channel_count;
  if (format_code < '5' || white_level > 255) {
    image.codes = format_code < '5' ? ReadAsciiSamples(payload, sample_count)
                                    : ReadBigEndianUint16Samples(payload, sample_count);
  } else {
    image.codes = std::vector(RequireBytes(payload, sample_count),
                              RequireBytes(payload, sample_count) + sample_count);
  }
  const auto exceeds_white_level = [&](const auto& codes) {
    return std::ranges::max(codes) > white_level;
  };
  if ((white_level != 255 || format_code < '5') && std::visit(exceeds_white_level, image.codes))
    throw InputError("a sample is above the white level of {}", white_level);
  if (const auto* const uint16_codes = std::get_if<std::vector<uint16_t>>(&image.codes);
      uint16_codes != nullptr && white_level <= 255)
    image.codes = std::vector<uint8_t>(uint16_codes->begin(), uint16_codes->end());
  return image;
}

EncodedImage DecodeVanHateren(std::string_view file_bytes) {
  constexpr Size kSize{1024, 1536};
  if (file_bytes.size() != 2 * kSize.GetArea())
    throw InputError("the file has {} bytes, but a van Hateren image has {}", file_bytes.size(),
                     2 * kSize.GetArea());
  const std::vector<uint16_t> codes = ReadBigEndianUint16Samples(file_bytes, kSize.GetArea());
  return {.size = kSize, .codes = std::vector<float>(codes.begin(), codes.end())};
}

}  // namespace visfit
