#include "datasets/table/table_file.h"
#include "tests/support/helpers.h"

namespace visfit {
namespace {

using testing::ElementsAre;

Table ParseTableText(std::string_view text) {
  const TemporaryDirectory directory;
  std::vector<FileChecksum> checksums;
  return ReadTable(directory.WriteFile("t.csv", text), {{"name", "score"}}, {}, checksums);
}

std::vector<std::string> SelectNames(const std::string& condition) {
  return ParseTableText("name,score,type\na,1,jpeg\nb,2,blur\nc,3,JPEG\n")
      .FilterRows(Formula(condition, Formula::Type::kCondition))
      .GetStringColumn("name");
}

TEST(Table, PreservesFactorLevelsAfterSelectingRowsAndAddingColumns) {
  const Table table = ParseTableText("name,score\na,1.0\nb,2\na,1\nb,1e0\nb,2\n");
  EXPECT_THAT(table.GetFactorLevels("score"), ElementsAre("1.0", "2", "1.0", "1.0", "2"));
  EXPECT_THAT(table.ComputeGroupIndices({{"name", "score"}}), ElementsAre(0, 1, 0, 2, 1));
  const Table resampled_table =
      table.SelectRows({{4, 4, 3, 0, 1}}).AddColumns({{"draw", {"1", "2", "3", "4", "5"}}});
  EXPECT_THAT(resampled_table.ComputeGroupIndices({{"score"}}), ElementsAre(0, 0, 1, 1, 0));
  EXPECT_THAT(resampled_table.GetNumericColumn("draw"), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_EQ(resampled_table.GetLineNumber(2), 5);
}

TEST(Table, ParsesCommonCsvDialects) {
  for (const auto* text :
       {"name,score\na,1.5\nb,-2\n", "\xEF\xBB\xBFname,score\r\na,1.5\r\nb,-2",
        "name,score\ra,1.5\rb,-2\r", "Name;SCORE\na;1,5\nb;-2\n", "name;score\na;1,500\nb;-2\n",
        "name\tscore\na\t1.5\nb\t−2\n", "name   score\n a  1.5\nb \t -2\n",
        "\"name\" , \"score\"\n\"a\",\"1,5\"\n b , -2e0 \n",
        "Each name and score\n\nname,score,,\n,,\na,+1.5,,\n\n# a note\nb,-2\n,,\n",
        "sep=;\n;score;name\n0;1.5;a\n1;-2;b\n",
        "name,note,score\na,\"two\nlines, \"\"quoted\"\"\",1.5\nb,,-2\n"}) {
    SCOPED_TRACE(text);
    const Table table = ParseTableText(text);
    EXPECT_THAT(table.GetStringColumn("name"), ElementsAre("a", "b"));
    EXPECT_THAT(table.GetNumericColumn("score"), ElementsAre(1.5, -2));
  }
}

TEST(Table, ReportsSourceLocationOfParseErrors) {
  EXPECT_INPUT_ERROR(ParseTableText("name,score\n\na,1\nb,high\n").GetNumericColumn("score"),
                     "t.csv:4: 'score' is 'high', which is not a number");
  EXPECT_INPUT_ERROR(ParseTableText("name,score\na,NaN\n").GetNumericColumn("score"), "t.csv:2:");
  EXPECT_INPUT_ERROR(ParseTableText("name,score\na\n").GetNumericColumn("score"),
                     "t.csv:2: 'score' has no value");
  EXPECT_INPUT_ERROR(ParseTableText("name,score\na,1,5\n"), "t.csv:2: the row has 3 cells");
  EXPECT_INPUT_ERROR(ParseTableText("name,score\na,\"1,234\"\n").GetNumericColumn("score"),
                     "may mark decimals or thousands");
  EXPECT_INPUT_ERROR(ParseTableText("name;score\na;1,5\nb;1.234\n").GetNumericColumn("score"),
                     "may mark decimals or thousands");
  EXPECT_INPUT_ERROR(ParseTableText("name,score,note\na,1,\"open\nb,2,x\n"),
                     "t.csv:2: a quote is not closed");
  EXPECT_INPUT_ERROR(ParseTableText("name,scores\na,1\n"),
                     "no column 'score'; did you mean 'scores'?");
  EXPECT_INPUT_ERROR(ParseTableText("name,score,score\na,1,2\n").GetNumericColumn("score"),
                     "2 columns are named 'score'");
  EXPECT_INPUT_ERROR(ParseTableText("name,score\n"), "no rows");
  EXPECT_INPUT_ERROR(ParseTableText(""), "empty");
  EXPECT_INPUT_ERROR(ParseTableText(std::string("\xFF\xFEn\0a\0", 6)), "not UTF-8");
}

TEST(Table, FiltersRowsByNumericAndStringConditions) {
  EXPECT_THAT(SelectNames("score >= 2"), ElementsAre("b", "c"));
  EXPECT_THAT(SelectNames("type == 'jpeg'"), ElementsAre("a", "c"));
  EXPECT_THAT(SelectNames("type != \"jpeg\" or score < 2"), ElementsAre("a", "b"));
  EXPECT_INPUT_ERROR(SelectNames("score > 3"), "is false in every row");
  EXPECT_INPUT_ERROR(SelectNames("type != 'jpg'"), "column 'type' has no cell equal to 'jpg'");
  EXPECT_INPUT_ERROR(SelectNames("log(score - 2) > 0"), "t.csv:2:");
}

}  // namespace
}  // namespace visfit
