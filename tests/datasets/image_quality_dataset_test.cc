#include "datasets/quality/image_quality_dataset.h"

#include "tests/support/helpers.h"

namespace visfit {
namespace {

TEST(ImageQualityDataset, ReadsTidLayoutCaseInsensitively) {
  const TemporaryDirectory directory;
  for (const auto* name : {"reference_images/i01.bmp", "reference_images/I02.BMP",
                           "distorted_images/I01_07_1.BMP", "distorted_images/i02_08_3.bmp"}) {
    directory.WriteFile(name, "");
  }
  directory.WriteFile("mos_with_names.txt", "5.5 i01_07_1.bmp\r\n3.25 I02_08_3.bmp\r\n");
  const ImageQualityDataset full_dataset = ReadImageQualityDataset(directory / "", {});
  ASSERT_EQ(full_dataset.pairs.size(), 2);
  EXPECT_TRUE(full_dataset.is_higher_better);
  EXPECT_EQ(full_dataset.pairs[0].reference_path, directory / "reference_images/i01.bmp");
  EXPECT_EQ(full_dataset.pairs[0].distorted_path, directory / "distorted_images/I01_07_1.BMP");
  const ImageQualityDataset filtered_dataset = ReadImageQualityDataset(
      directory / "",
      {Formula("reference == 2 and type == 8 and level == 3", Formula::Type::kCondition)});
  ASSERT_EQ(filtered_dataset.pairs.size(), 1);
  EXPECT_EQ(filtered_dataset.pairs[0].name, "i02_08_3");
  EXPECT_EQ(filtered_dataset.pairs[0].score, 3.25);
}

TEST(ImageQualityDataset, ResolvesPathsRelativeToTable) {
  const TemporaryDirectory directory;
  for (const auto* name : {"set/r.png", "set/a/1.png", "set/b/1.png"})
    directory.WriteFile(name, "");
  const auto read_dataset = [&](const std::string& text) {
    return ReadImageQualityDataset(directory.WriteFile("set/t.csv", text), {});
  };
  const ImageQualityDataset dataset =
      read_dataset("reference,distorted,dmos\nr.png,a\\1.png,10\nr.png,b/1.png,20\n");
  EXPECT_FALSE(dataset.is_higher_better);
  EXPECT_EQ(dataset.pairs[0].distorted_path, directory / "set/a/1.png");
  EXPECT_EQ(dataset.pairs[1].name, "b/1.png");
  EXPECT_INPUT_ERROR(read_dataset("reference,distorted,mos\nr.png,c.png,1\n"),
                     "t.csv:2: " + directory / "set/c.png does not exist");
  EXPECT_INPUT_ERROR(read_dataset("reference,distorted,score\nr.png,r.png,1\n"),
                     "one column must be 'mos'");
}

TEST(ImageQualityDataset, RejectsFileNameWithSeveralCaseInsensitiveMatches) {
  const TemporaryDirectory directory;
  for (const auto* name : {"r.png", "A.png", "a.PNG"}) directory.WriteFile(name, "");
  EXPECT_INPUT_ERROR(
      ReadImageQualityDataset(
          directory.WriteFile("t.csv", "reference,distorted,mos\nr.png,a.png,1\n"), {}),
      "a.png is ambiguous; these files differ from it only in case: A.png, a.PNG");
}

}  // namespace
}  // namespace visfit
