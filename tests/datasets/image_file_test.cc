#include "datasets/image_io/image_file.h"

#include "tests/support/helpers.h"

namespace visfit {
namespace {

using Bytes = std::vector<uint8_t>;
using namespace std::string_literals;

class ImageFileTest : public testing::Test {
 protected:
  template <typename Contents>
  EncodedImage WriteAndReadImage(const std::string& name, const Contents& contents) {
    return ReadImage(directory_.WriteFile(name, contents)).pixels;
  }

  TemporaryDirectory directory_;
};

TEST_F(ImageFileTest, LosslessFormatsPreserveSamples) {
  const EncodedImage image = MakeTestImage({13, 21}, 1);
  for (const auto* name : {"a.png", "a.bmp"}) {
    const EncodedImage decoded_image = WriteAndReadImage(name, image);
    EXPECT_EQ(decoded_image.size, image.size);
    EXPECT_EQ(decoded_image.codes, image.codes);
  }
  EXPECT_THAT(std::get<Bytes>(WriteAndReadImage("a.jpg", MakeUniformImage({9, 9}, 77)).codes),
              testing::Each(77));
}

TEST_F(ImageFileTest, DecodesBmpForAnyWidthAndRowOrder) {
  ForEachSimdTarget([&] {
    for (const int column_count : {1, 2, 15, 16, 35}) {
      const EncodedImage image = MakeTestImage({2, column_count}, 1);
      EXPECT_EQ(WriteAndReadImage("a.bmp", image).codes, image.codes);
      Bytes flipped_codes = std::get<Bytes>(image.codes);
      std::ranges::rotate(flipped_codes, flipped_codes.begin() + 3L * column_count);
      // Bytes 22 to 25 hold the height. A height of -2 marks the rows as top-down.
      const std::string top_down_bmp =
          directory_.ReadContents("a.bmp").replace(22, 4, "\xFE\xFF\xFF\xFF");
      EXPECT_EQ(std::get<Bytes>(WriteAndReadImage("b.bmp", top_down_bmp).codes), flipped_codes);
    }
  });
}

TEST_F(ImageFileTest, NetpbmPreservesWhiteLevelAndByteOrder) {
  const EncodedImage ten_bit_image =
      WriteAndReadImage("a.pgm", "P5\n# a note\n2 1\n1023\n\x01\x02\x00\x0A"s);
  EXPECT_EQ(ten_bit_image.white_code, 1023);
  EXPECT_THAT(std::get<std::vector<uint16_t>>(ten_bit_image.codes), testing::ElementsAre(258, 10));
  EXPECT_THAT(std::get<Bytes>(WriteAndReadImage("a.ppm", "P6 1 1 255\n\n\x20\x03"s).codes),
              testing::ElementsAre(10, 32, 3));
  EXPECT_THAT(std::get<Bytes>(WriteAndReadImage("a.pgm", "P2 2 1 255\n7 200\n"s).codes),
              testing::ElementsAre(7, 200));
  EXPECT_INPUT_ERROR(WriteAndReadImage("a.pgm", "P5 1 1 100\n\x7F"s), "above the white level");
}

TEST_F(ImageFileTest, CompositesAlphaOverGray) {
  EXPECT_THAT(
      std::get<Bytes>(WriteAndReadImage(
                          "a.png", EncodedImage{{1, 2}, 4, 255, Bytes{1, 2, 3, 255, 4, 5, 6, 255}})
                          .codes),
      testing::ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(
      std::get<Bytes>(
          WriteAndReadImage("a.png", EncodedImage{{1, 2}, 2, 255, Bytes{9, 0, 228, 51}}).codes),
      testing::ElementsAre(128, 148));
}

TEST_F(ImageFileTest, RejectsTruncatedFileAndReportsPath) {
  for (const auto* name : {"a.png", "a.bmp", "a.jpg"})
    directory_.WriteFile(name, MakeTestImage({16, 20}, 2));
  directory_.WriteFile("a.pgm", "P5 20 16 255\n" + std::string(320, 'x'));
  for (const std::string name : {"a.png", "a.bmp", "a.jpg", "a.pgm"}) {
    const std::string file_bytes = directory_.ReadContents(name);
    for (size_t length = 0; length < file_bytes.size();
         length += length + 40 < file_bytes.size() ? 7 : 1) {
      SCOPED_TRACE(name + " at " + std::to_string(length));
      EXPECT_INPUT_ERROR(WriteAndReadImage("cut", file_bytes.substr(0, length)), "cut: ");
    }
  }
}

TEST_F(ImageFileTest, RejectsMissingUnknownAndOversizedFiles) {
  EXPECT_INPUT_ERROR(ReadImage(directory_ / "absent.png"), "absent.png: cannot be read");
  EXPECT_INPUT_ERROR(WriteAndReadImage("a.png", "text"s), "not a PNG, BMP");
  EXPECT_INPUT_ERROR(WriteAndReadImage("a.pgm", "P5 100000 100000 255\n"s), "the limit is");
}

}  // namespace
}  // namespace visfit
