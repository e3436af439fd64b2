#include "reports/console/progress_line.h"
#include "reports/document/formatting.h"
#include "reports/document/methods_paragraph.h"
#include "tests/support/helpers.h"
#include "visfit/reports/report_format.h"

namespace visfit {
namespace {

using testing::HasSubstr;
using testing::Not;

StudyResult MakeResultWithText(const std::string& text) {
  const ObjectiveResult objective{.label = text, .fit_statistics = {.rows = {{text, 1, 2}}}};
  return {.command_line = text,
          .study_text = text,
          .title = text,
          .fits = {{.label = text,
                    .parameters = {{.name = text}},
                    .objectives = {objective},
                    .verdict = {.reasons = {text}}}}};
}

TEST(HtmlReport, EscapesUserText) {
  const std::string page = MakeBuiltinReportFormats().GetEntry("html").format_result(
      MakeResultWithText("\"'></script><blink>{{title}}"));
  EXPECT_EQ(page.find("<blink>"), std::string::npos);
  EXPECT_NE(page.find("<h1>&quot;&apos;&gt;&lt;/script&gt;&lt;blink&gt;{{title}}</h1>"),
            std::string::npos);
  EXPECT_NE(page.find(R"(<meta name="generator" content="visfit)"), std::string::npos);
  EXPECT_NE(page.find("plotly.js, copyright Plotly"), std::string::npos);
}

TEST(TextReport, HasNoControlCharacters) {
  EXPECT_THAT(
      MakeBuiltinReportFormats().GetEntry("text").format_result(MakeResultWithText("a\x1b[2Jb")),
      Not(HasSubstr("\x1b")));
}

TEST(FormatNumber, RoundsToSignificantDigitsAndKeepsIntegerPart) {
  EXPECT_EQ(FormatNumber(0.63334), "0.6333");
  EXPECT_EQ(FormatNumber(30000), "30000");
  EXPECT_EQ(FormatNumber(123.4, 2), "123");
  EXPECT_EQ(FormatNumber(kNaN), "-");
}

TEST(FormatModelSettings, ShowsOptionsNamedLikeKeysOfOtherTables) {
  FitResult fit;
  fit.model_name = "m";
  fit.settings = {{"name", "m"}, {"label", "x"}, {"method", "a"}, {"kind", "b"}, {"source", "c"}};
  EXPECT_EQ(FormatModelSettings(fit), "m, method = a, kind = b, source = c");
}

TEST(FormatObjectiveSettings, HidesOnlyObjectiveKeys) {
  ObjectiveResult objective;
  objective.settings = {{"kind", "a"}, {"role", "fit"}, {"source", "b"}, {"method", "c"}};
  EXPECT_EQ(FormatObjectiveSettings(objective), "method = c");
}

TEST(FormatExplorationSettings, HidesOnlyExplorationKeys) {
  ExplorationResult exploration;
  exploration.settings = {{"method", "a"}, {"max_hours", "1"}, {"kind", "b"}};
  EXPECT_EQ(FormatExplorationSettings(exploration), "kind = b");
}

TEST(FormatMethodsParagraph, OmitsDisplayClauseWithoutDisplaySetting) {
  FitResult fit = MakeResultWithText("a").fits[0];
  fit.objectives[0].settings = {{"pixels_per_degree", "30"}};
  EXPECT_THAT(FormatMethodsParagraph(fit, "1"), HasSubstr("at 30 pixels per degree)"));
}

TEST(ToTextTable, RemovesNaNColumnAndKeepsHyphenColumn) {
  ResultTable table;
  table.AddRow({{"a", 1.0}, {"b", kNaN}, {"c", kNaN}, {"sign", "-"}});
  EXPECT_EQ(ToTextTable(table), (TextTable{{"a", "b", "sign"}, {"1", "-", "-"}}));
}

TEST(ProgressLine, FormatsRemainingTime) {
  EXPECT_EQ(FormatProgress({"fitting DN", 3, 147.845, 0.2, /*may_end_early=*/true}, 50),
            "fitting DN: evaluation 3, cost 147.845, at most 3 min 20 s left");
  EXPECT_EQ(FormatProgress({.activity = "reading", .completed_fraction = 0.5}, 2),
            "reading, about 2.0 s left");
}

}  // namespace
}  // namespace visfit
