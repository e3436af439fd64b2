
#include "datasets/image_io/image_file.h"
#include "datasets/psychophysics/threshold_data.h"
#include "datasets/stimuli/modelfest_stimuli.h"
#include "tests/support/helpers.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

using Bytes = std::vector<uint8_t>;

TEST(ModelFest, GeneratedStimuliMatchFilesWithinOneGrayLevel) {
  REQUIRE_DATA(directory, "modelfest/stimuli");
  for (int stimulus_number = 1; stimulus_number <= kModelFestStimulusCount; ++stimulus_number) {
    if (!IsGeneratedModelFestStimulus(stimulus_number)) continue;
    const Bytes generated_codes = std::get<Bytes>(GenerateModelFestStimulus(stimulus_number).codes);
    const Bytes stored_codes = std::get<Bytes>(
        ReadImage(directory / StrFormat("{:02}.pgm", stimulus_number)).pixels.codes);
    ASSERT_EQ(generated_codes.size(), stored_codes.size());
    for (size_t i = 0; i < stored_codes.size(); ++i)
      ASSERT_NEAR(generated_codes[i], stored_codes[i], 1) << "stimulus " << stimulus_number;
  }
}

TEST(ModelFest, BuiltinThresholdsMatchObserverData) {
  REQUIRE_DATA(directory, "modelfest");
  const DataSearchPath empty_search_path({});
  const Table builtin_table =
      ReadThresholds("builtin:modelfest", empty_search_path, {}).conditions.table;
  const Table file_table =
      ReadThresholds(directory, DataSearchPath({""}),
                     {Formula("stimulus != 35 and stimulus != 43", Formula::Type::kCondition)})
          .conditions.table;
  EXPECT_EQ(builtin_table.GetNumericColumn("stimulus"), file_table.GetNumericColumn("stimulus"));
  EXPECT_THAT(
      builtin_table.GetNumericColumn("threshold_db"),
      testing::Pointwise(testing::DoubleNear(0.0051), file_table.GetNumericColumn("threshold_db")));
  // The observer offsets are averaged over 41 stimuli in one table, and over 43 in the other.
  EXPECT_THAT(
      builtin_table.GetNumericColumn("error_db"),
      testing::Pointwise(testing::DoubleNear(0.02), file_table.GetNumericColumn("error_db")));
}

TEST(ModelFest, ComputesMeansAndStandardErrorsAcrossObservers) {
  const TemporaryDirectory directory;
  // The first observer's threshold is 4 dB higher for the first stimulus, and equal to the second
  // observer's for all others.
  const auto format_row = [](std::string text, const std::string& first_value) {
    for (int i = 0; i < 4 * kModelFestStimulusCount; ++i)
      text += ", " + (i < 4 ? first_value : "2");
    return text + "\n";
  };
  const auto read_table = [&](const std::string& text) {
    return ReadThresholds(directory.WriteFile("d.csv", text), DataSearchPath({""}),
                          {Formula("stimulus == 1", Formula::Type::kCondition)})
        .conditions.table;
  };
  const Table table = read_table(format_row("a", "1.8") + format_row("b", "2"));
  EXPECT_NEAR(table.GetNumericColumn("threshold_db")[0], -38, 1e-12);
  EXPECT_NEAR(table.GetNumericColumn("error_db")[0], 2 * 42.0 / 43, 1e-12);
  EXPECT_INPUT_ERROR(
      read_table(format_row("a", "1.8") + format_row("b", "2") + format_row("Total", "3.8")),
      "d.csv:3: 'Total' is a summary");
}

}  // namespace
}  // namespace visfit
