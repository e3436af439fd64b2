// Tests the TIFF and floating-point image formats, and the conversion of codes to luminance.
#include <ImfRgbaFile.h>
#include <tiffio.h>

#include <cmath>

#include "datasets/image_io/image_file.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

constexpr Size kSize{19, 21};

// Writes strips of 4 rows, or tiles of 16 × 16 pixels if `is_tiled`. Returns `path`.
template <typename Sample>
std::string WriteTiff(const std::string& path, const std::vector<Sample>& samples,
                      int channel_count, bool is_tiled) {
  TIFF* const tiff = TIFFOpen(path.c_str(), "wb");
  TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, kSize.column_count);
  TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, kSize.row_count);
  TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, channel_count);
  TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * sizeof(Sample)));
  TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
               std::is_integral_v<Sample> ? SAMPLEFORMAT_UINT : SAMPLEFORMAT_IEEEFP);
  TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC,
               channel_count == 1 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
  TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_LZW);
  const int block_width = is_tiled ? 16 : kSize.column_count;
  const int block_height = is_tiled ? 16 : 4;
  TIFFSetField(tiff, is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, block_height);
  if (is_tiled) TIFFSetField(tiff, TIFFTAG_TILEWIDTH, block_width);
  for (int top = 0, block_index = 0; top < kSize.row_count; top += block_height) {
    for (int left = 0; left < kSize.column_count; left += block_width) {
      std::vector<Sample> block(Size{block_height, block_width}.GetArea() * channel_count);
      for (int y = 0; y < std::min(block_height, kSize.row_count - top); ++y)
        std::copy_n(&samples[((top + y) * kSize.column_count + left) * channel_count],
                    std::min(block_width, kSize.column_count - left) * channel_count,
                    &block[y * block_width * channel_count]);
      (is_tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip)(tiff, block_index++, block.data(),
                                                                std::ssize(block) * sizeof(Sample));
    }
  }
  TIFFClose(tiff);
  return path;
}

template <typename Sample>
void ExpectTiffRoundTrip(int channel_count, bool is_tiled) {
  const TemporaryDirectory directory;
  std::vector<Sample> samples(kSize.GetArea() * channel_count);
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = static_cast<Sample>(i * 37);
  EXPECT_EQ(
      std::get<std::vector<Sample>>(
          ReadImage(WriteTiff(directory / "a.tif", samples, channel_count, is_tiled)).pixels.codes),
      samples);
  EXPECT_INPUT_ERROR(
      ReadImage(directory.WriteFile("cut.tif", directory.ReadContents("a.tif").substr(0, 300))),
      "cut.tif: ");
}

TEST(ImageFormats, TiffPreservesSamples) {
  for (const bool is_tiled : {false, true}) {
    ExpectTiffRoundTrip<uint8_t>(3, is_tiled);
    ExpectTiffRoundTrip<uint16_t>(1, is_tiled);
    ExpectTiffRoundTrip<float>(3, is_tiled);
  }
}

TEST(ImageFormats, DecodesFloatSamplesAsLuminance) {
  const TemporaryDirectory directory;
  const auto read_luminances = [](const std::string& path) {
    return std::get<std::vector<float>>(ReadImage(path).pixels.codes);
  };
  EXPECT_THAT(
      read_luminances(directory.WriteFile("a.pfm", "Pf\n1 2\n-1.0\n\0\0\x80\x3F\0\0\x7A\x44"s)),
      ElementsAre(1000, 1));
  EXPECT_THAT(read_luminances(directory.WriteFile("b.pfm", "Pf\n1 1\n1.0\n\x44\x7A\0\0"s)),
              ElementsAre(1000));
  EXPECT_INPUT_ERROR(read_luminances(directory.WriteFile("c.pfm", "Pf\n1 1\n1.0\n\x7F\xC0\0\0"s)),
                     "a luminance sample must be finite");
  {
    const std::array<Imf::Rgba, 2> pixels = {Imf::Rgba(1, 2, 3), Imf::Rgba(4000, 0.5, 0)};
    Imf::RgbaOutputFile file((directory / "a.exr").c_str(), 2, 1, Imf::WRITE_RGB);
    file.setFrameBuffer(pixels.data(), 1, 2);
    file.writePixels(1);
  }
  EXPECT_THAT(read_luminances(directory / "a.exr"), ElementsAre(1, 2, 3, 4000, 0.5, 0));
  const std::string file_bytes = directory.ReadContents("a.exr");
  EXPECT_INPUT_ERROR(
      read_luminances(directory.WriteFile("cut.exr", file_bytes.substr(0, file_bytes.size() - 5))),
      "truncated");
  EXPECT_EQ(
      read_luminances(directory.WriteFile("imk.iml", "\x01\x02"s + std::string(3145726, '\0')))[0],
      258);
  EXPECT_INPUT_ERROR(read_luminances(directory.WriteFile("imk.iml", "\x01\x02"s)), "has 2 bytes");
}

TEST(ImageFormats, IgnoresPngGammaChunk) {
  const TemporaryDirectory directory;
  const EncodedImage image = MakeTestImage({5, 7}, 1);
  directory.WriteFile("a.png", image);
  // Insert a gAMA chunk with gamma 1 after the IHDR chunk.
  const std::string png_with_gamma =
      directory.ReadContents("a.png").insert(33, "\0\0\0\x04gAMA\0\x01\x86\xA0\x31\xE8\x96\x5F"s);
  EXPECT_EQ(ReadImage(directory.WriteFile("b.png", png_with_gamma)).pixels.codes, image.codes);
}

TEST(ViewingConditions, ConvertsCodesToLuminance) {
  using Transfer = ViewingConditions::TransferFunction;
  EXPECT_NEAR((ViewingConditions{32, 200, 2}.DecodeLuminance(0.5)), 2 + 198 * 0.214041, 1e-3);
  EXPECT_NEAR(
      (ViewingConditions{.transfer_function = Transfer::kGamma, .gamma = 2}.DecodeLuminance(0.5)),
      25, 1e-9);
  EXPECT_NEAR((ViewingConditions{.transfer_function = Transfer::kLinear}.DecodeLuminance(0.5)), 50,
              1e-9);
  const ViewingConditions pq{
      .black_luminance = 0.1, .peak_luminance = 4000, .transfer_function = Transfer::kPq};
  EXPECT_NEAR(pq.DecodeLuminance(0.5080784), 100, 1e-3);
  EXPECT_NEAR(pq.DecodeLuminance(0.7518271), 1000, 1e-2);
  EXPECT_EQ(pq.DecodeLuminance(1), 4000);
  EXPECT_EQ(pq.DecodeLuminance(0), 0.1);
}

TEST(ViewingConditions, MatchesFloatLuminanceInput) {
  const TemporaryDirectory directory;
  for (const int noise_amplitude : {0, 10, 30}) {
    const EncodedImage image = MakeTestImage(kSize, 1, noise_amplitude);
    directory.WriteFile(StrFormat("{}.png", noise_amplitude), image);
    std::vector<float> luminances;
    for (const uint8_t code : std::get<std::vector<uint8_t>>(image.codes))
      luminances.push_back(static_cast<float>(5 + 295 * std::pow(code / 255.0, 2.4)));
    WriteTiff(directory / StrFormat("{}.tif", noise_amplitude), luminances, /*channel_count=*/3,
              /*is_tiled=*/false);
  }
  const auto compute_distance = [&](const std::string& extension,
                                    const std::string& objective_toml) {
    const std::string table =
        StrFormat("reference,distorted,mos\n0.{0},10.{0},5\n0.{0},30.{0},2\n", extension);
    return RunEvaluation(MakeModelToml("cascade") +
                         MakeOpinionScoresToml(directory.WriteFile("t.csv", table), objective_toml))
        .fits[0]
        .objectives[0]
        .fit_statistics.rows[0]
        .distance;
  };
  EXPECT_NEAR(
      compute_distance(
          "png", "display = 'gamma'\ngamma = 2.4\npeak_luminance = 300\nblack_luminance = 5") /
          compute_distance("tif", "white_luminance = 300"),
      1, 1e-4);
  EXPECT_INPUT_ERROR(compute_distance("png", "gamma = 2"), "gamma requires display = 'gamma'");
}

}  // namespace
}  // namespace visfit
