#include "datasets/gaze/fixations.h"
#include "datasets/psychophysics/threshold_data.h"
#include "datasets/psychophysics/trial_data.h"
#include "datasets/quality/image_quality_dataset.h"
#include "datasets/table/table_file.h"
#include "tests/support/helpers.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Returns "LINE COLUMN" for each dropped row.
std::vector<std::string> FormatDroppedRows(const Table& table) {
  std::vector<std::string> descriptions;
  for (const DroppedRow& row : table.GetDroppedRows())
    descriptions.push_back(StrFormat("{} {}", row.line_number, row.column_name));
  return descriptions;
}

class MissingValuesTest : public testing::Test {
 protected:
  Table ReadTableFromText(std::string_view text, const RowFilter& filter) const {
    std::vector<FileChecksum> checksums;
    return ReadTable(directory_.WriteFile("t.csv", text), {{"x", "y"}}, filter, checksums);
  }

  TemporaryDirectory directory_;
};

TEST_F(MissingValuesTest, DropsRowsOnlyForDeclaredColumns) {
  const Table table =
      ReadTableFromText("x,y,unused\n1,2,\n,7,1\n2,4,NA\n4,NaN,1\n3,6,1\n",
                        {.expressions = {"log(y)"}, .input_columns = {"x", "absent"}});
  EXPECT_THAT(table.GetNumericColumn("x"), ElementsAre(1, 2, 3));
  EXPECT_THAT(
      FormatDroppedRows(table.SelectRows(std::vector<size_t>{0}).AddColumns({{"z", {"1"}}})),
      ElementsAre("3 x", "5 y"));
  EXPECT_INPUT_ERROR(table.SelectRows(std::vector<size_t>{0, 2}).GetNumericColumn("unused"),
                     "t.csv:2: 'unused' has no value");
}

TEST_F(MissingValuesTest, MissingValueMarkersDependOnColumnUse) {
  const auto* const text = "x,y\n1,1\nNA,2\n,3\n2,4\n3,5\n";
  EXPECT_THAT(FormatDroppedRows(ReadTableFromText(text, {.input_columns = {"x"}})),
              ElementsAre("3 x", "4 x"));
  EXPECT_THAT(FormatDroppedRows(ReadTableFromText(text, {.grouping_columns = {"x"}})),
              ElementsAre("4 x"));
  EXPECT_THAT(FormatDroppedRows(ReadTableFromText(text, {.compared_columns = {"x"}})), IsEmpty());
}

TEST_F(MissingValuesTest, AppliesConditionBeforeDeclaredColumns) {
  const auto* const text = "x,y\n,1\n1,\n2,\n3,\n4,1\n5,2\n";
  const auto make_filter = [](const std::string& condition) {
    return RowFilter{.condition = Formula(condition, Formula::Type::kCondition),
                     .expressions = {"y"}};
  };
  EXPECT_THAT(FormatDroppedRows(ReadTableFromText(text, make_filter("x >= 3"))),
              ElementsAre("2 x", "5 y"));
  EXPECT_INPUT_ERROR(ReadTableFromText(text, make_filter("x >= 1")), "no value in 3 of the 5 rows");
}

TEST_F(MissingValuesTest, ThresholdReaderDeclaresInferredColumnsButNotOverriddenOnes) {
  const std::string path = directory_.WriteFile(
      "d.csv",
      "sf,luminance,threshold,se,subject\n1,,0.1,0.01,A\n,1,0.1,0.01,A\n2,1,NaN,0.01,A\n"
      "3,1,0.1,-,A\n4,1,0.1,0.01,\n5,1,0.1,0.01,NA\n");
  const ThresholdData data =
      ReadThresholds(path, DataSearchPath({""}), {.input_columns = {"frequency", "luminance"}},
                     {.conditions = {.value_sources = {{"luminance", 30.0}}}});
  EXPECT_THAT(data.conditions.table.GetNumericColumn("frequency"), ElementsAre(1, 5));
  EXPECT_THAT(FormatDroppedRows(data.conditions.table),
              ElementsAre("3 sf", "4 threshold", "5 se", "6 subject"));
}

TEST_F(MissingValuesTest, TrialReaderDropsRowsBeforePooling) {
  const TrialData data = ReadTrials(
      directory_.WriteFile("d.csv", "level,correct\n1,yes\n1,NA\n1,no\n,yes\n2,yes\n"), {}, {});
  EXPECT_THAT(data.trial_counts, ElementsAre(2, 1));
  EXPECT_THAT(FormatDroppedRows(data.conditions.table), ElementsAre("3 correct", "5 level"));
}

TEST_F(MissingValuesTest, UnscoredImagePairsAreNeverDropped) {
  directory_.WriteFile("a.png", MakeUniformImage({8, 8}, 0));
  const std::string path = directory_.WriteFile(
      "d.csv", "reference,distorted,mos\na.png,a.png,1\na.png,,2\na.png,a.png,3\n");
  EXPECT_THAT(FormatDroppedRows(ReadImageQualityDataset(path, {}).table),
              ElementsAre("3 distorted"));
  EXPECT_INPUT_ERROR(ReadUnscoredImagePairs(path), "d.csv:3: 'distorted' has no value");
}

TEST_F(MissingValuesTest, ScanpathNeedsGroupLevelOnlyInItsFirstRow) {
  directory_.WriteFile("a.png", MakeUniformImage({32, 32}, 0));
  const std::string path = directory_.WriteFile(
      "d.csv",
      "image,index,x,y,task\na,1,5,5,\na,2,9,20,search\na,3,20,9,\na,4,NaN,9,\na,5,25,9,\n");
  ConfigTable config;
  const GazeData data =
      ReadFixations(path, {.grouping_columns = {"task"}}, ReadGazeSettings(config),
                    DataSearchPath({""}), GetSerialExecutor());
  EXPECT_THAT(FormatDroppedRows(data.table), ElementsAre("2 task", "5 x"));
  EXPECT_EQ(data.scanpaths.at(0).saccade_count, 1);
}

}  // namespace
}  // namespace visfit
