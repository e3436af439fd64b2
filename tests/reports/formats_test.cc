// Tests the report formats, in part with the external programs that read them. A test is skipped if
// its program is not installed.
#include <cstdlib>
#include <regex>

#include "core/io/output_file.h"
#include "reports/figures/figure_files.h"
#include "studies/result/result_merging.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/files.h"
#include "visfit/core/format.h"
#include "visfit/reports/report_format.h"
#include "visfit/studies/study_result.h"

namespace visfit {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr auto kInjectionText =
    "=1+<script>document.write('pwned')</script> 5% a_b #&$ {x} \\end{document} | σ² 中 <a "
    "href='x'>";

std::string FormatReport(const std::string& format, const StudyResult& result) {
  return MakeBuiltinReportFormats().GetEntry(format).format_result(result);
}

int64_t CountOccurrences(const std::string& text, const std::string& substring) {
  int64_t count = 0;
  for (size_t offset = text.find(substring); offset != std::string::npos;
       offset = text.find(substring, offset + 1))
    ++count;
  return count;
}

class ReportFormatTest : public testing::Test {
 protected:
  // Returns a result with every series type, and with `kInjectionText` in every user-defined name.
  StudyResult MakeSampleResult() const {
    std::string table = "x,y,cell\n";
    for (int k = 0; k < 12; ++k)
      table += StrFormat("{},{},\"{}\"\n", k / 2, k + k % 3, k % 2 == 0 ? "b" : kInjectionText);
    const std::string label = StrFormat("label = '''{} '''\n", kInjectionText);
    return RunExplorations(
        StrFormat("title = '''{} '''\n", kInjectionText) +
        MakeModelToml("formula", label +
                                     "formula = 'a + b * x'\nparameters = { a = { min = -9, max = "
                                     "9, per = 'cell' }, b = { min = 0, max = 4 } }") +
        MakeCurveToml(directory_.WriteFile("t.csv", table), label + "accept = ['rmse < 2']") +
        MakeExploreToml("bootstrap", "draws = 20") +
        MakeExploreToml("sweep", "parameters = 'a'\npoints = 5") +
        MakeExploreToml("sensitivity", "points = 16"));
  }
  // Runs `command` in `directory_`, with its standard output in the file "out" and its standard
  // error in "err". Returns whether it succeeded.
  bool RunShellCommand(const std::string& command) const {
    // NOLINTNEXTLINE(bugprone-command-processor): the commands are the tests' own.
    return std::system(StrFormat("cd '{}' && ({}) >out 2>err", directory_ / "", command).c_str()) ==
           0;
  }

  TemporaryDirectory directory_;
};

TEST_F(ReportFormatTest, HtmlRendersAllFiguresWithoutErrorsOrNetworkRequests) {
  if (!RunShellCommand("command -v chromium")) GTEST_SKIP() << "needs chromium";
  for (const StudyResult& result :
       {MakeSampleResult(), RunFit(MakeModelToml("ssim") + MakeModelToml("psnr") +
                                   MakeOpinionScoresToml(directory_.WriteQualityDataset(4, 3)))}) {
    const std::string page = FormatReport("html", result);
    // The browser logs every request that this content security policy blocks.
    const std::string policy =
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'unsafe-inline' "
        "'unsafe-eval' data: blob:\">";
    directory_.WriteFile("page.html", std::string(page).insert(page.find("<title>"), policy) +
                                          "<script>console.log('loaded')</script>");
    ASSERT_TRUE(RunShellCommand(
        "chromium --headless --no-sandbox --disable-gpu --disable-background-networking "
        "--user-data-dir=profile --enable-logging=stderr --virtual-time-budget=60000 "
        "--dump-dom page.html"));
    const std::string log = directory_.ReadContents("err");
    EXPECT_EQ(CountOccurrences(log, ":CONSOLE"), 1) << log;
    EXPECT_THAT(log, HasSubstr("\"loaded\""));
    const std::string rendered_dom = directory_.ReadContents("out");
    const std::string body = rendered_dom.substr(0, rendered_dom.find("plotly.js, copyright"));
    EXPECT_GT(CountOccurrences(page, "data-chart=\""), 5);
    EXPECT_EQ(CountOccurrences(body, "class=\"cartesianlayer\""),
              CountOccurrences(page, "data-chart=\""));
    EXPECT_EQ(CountOccurrences(body, "<a "), CountOccurrences(body, "<a href='x'"));
    EXPECT_EQ(CountOccurrences(body, "</script>pwned"), 0);
  }
}

TEST_F(ReportFormatTest, ExportsFiguresAtSingleColumnWidth) {
  if (!RunShellCommand("command -v chromium")) GTEST_SKIP() << "needs chromium";
  const StudyResult result =
      RunFit(MakeFormulaToml("b * x", "b.start = 1") +
             MakeCurveToml(directory_.WriteFile("t.csv", "x,y\n1,2\n2,5\n6,9\n")));
  const size_t figure_count = WriteFigures(result, directory_ / "figures", RequireWritable);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(directory_ / "figures"), {}),
            3 * figure_count);
  EXPECT_THAT(directory_.ReadContents("figures/01-formula-t.svg"), HasSubstr("width=\"336\""));
  EXPECT_THAT(directory_.ReadContents("figures/01-formula-t.csv"),
              HasSubstr("\n,points,2,5,,,,line 3\n"));
  const std::string pdf = directory_.ReadContents("figures/01-formula-t.pdf");
  EXPECT_EQ(CountOccurrences(pdf, "/MediaBox [0 0 252"), 1);
}

TEST_F(ReportFormatTest, LatexCompiles) {
  const std::string text = FormatReport("latex", MakeSampleResult());
  EXPECT_EQ(CountOccurrences(text, "\\end{document}"), 1);
  EXPECT_THAT(text, HasSubstr("5\\% a\\_b"));
  if (!RunShellCommand("command -v pdflatex")) GTEST_SKIP() << "needs pdflatex";
  directory_.WriteFile("report.tex", text);
  EXPECT_TRUE(RunShellCommand("pdflatex -halt-on-error -no-shell-escape report.tex </dev/null"))
      << directory_.ReadContents("out");
}

TEST_F(ReportFormatTest, CsvAndMarkdownEscapeUserText) {
  const StudyResult result = MakeSampleResult();
  const std::string csv = FormatReport("csv", result);
  EXPECT_THAT(csv, HasSubstr("\n'=1+<script>"));
  EXPECT_FALSE(std::regex_search(csv, std::regex("[\n,]\"?=")));
  const std::string markdown = FormatReport("markdown", result);
  EXPECT_THAT(markdown.substr(0, markdown.find("```")), Not(HasSubstr("<script")));
  EXPECT_THAT(markdown, HasSubstr("We fitted the model"));
}

TEST_F(ReportFormatTest, TomlExportReproducesCostAndParameterValues) {
  const std::string data_path =
      directory_.WriteFile("t.csv",
                           "x,y,cell,day\n1,2,a,1\n2,5,a,1\n3,7,a,1\n1,1,b "
                           "b,1\n2,3,b b,1\n4,5,b b,1\n1,2,a,2\n2,4,a,2\n3,9,a,2\n");
  const std::string model_toml = MakeFormulaToml(
      "if(f == 'up', g, -g) * x^n + h + k",
      "g = { min = 0.1, max = 9, scale = 'log', per = 'cell', unit = 'a \"b\"' }\nn = "
      "{ min = 1, max = 3, integer = true }\n"
      "f.choices = ['down', 'up']\nh.tie = 'g / 10'\nk.prior = { mean = 0, sd = 1 }");
  for (const std::string& study_toml :
       {model_toml + MakeCurveToml(data_path, "accept = ['rmse < 1']"),
        model_toml + MakeCurveToml(data_path, "each = 'day'"),
        MakeModelToml("csf", "csf = 'DoG'") + MakeModelToml("csf") +
            MakeThresholdsToml(
                "conditions = { frequency = 'x' }\nresponse = 'y / 100'\ncluster = 'none'",
                data_path)}) {
    const StudyResult fitted_result = RunFit(study_toml + "[optimizer]\nmax_evaluations = 300\n");
    const StudyResult reevaluated_result = RunEvaluation(FormatReport("toml", fitted_result));
    ASSERT_EQ(reevaluated_result.fits.size(), fitted_result.fits.size());
    for (size_t k = 0; k < fitted_result.fits.size(); ++k) {
      EXPECT_DOUBLE_EQ(reevaluated_result.fits[k].cost, fitted_result.fits[k].cost);
      EXPECT_EQ(reevaluated_result.fits[k].GetParameterValues(),
                fitted_result.fits[k].GetParameterValues());
    }
  }
}

TEST_F(ReportFormatTest, MergedResultReportsModelComparison) {
  const std::string objective_toml = MakeCurveToml(
      directory_.WriteFile("t.csv", SimulateCurveCsv(20, [](double x) { return x * x; }, 1)));
  StudyResult merged_result =
      MergeResults({RunFit(MakeFormulaToml("b * x", "b.start = 1") + objective_toml),
                    RunFit(MakeFormulaToml("b * x^2", "b.start = 1") + objective_toml)},
                   {"line", "square"});
  FormatResultText(merged_result);
  ASSERT_EQ(merged_result.comparisons.size(), 1);
  EXPECT_THAT(merged_result.comparisons[0].conclusion, HasSubstr("same data in separate runs"));
  EXPECT_GT(merged_result.comparisons[0].aic_difference, 50);
  EXPECT_THAT(FormatReport("markdown", merged_result),
              testing::AllOf(HasSubstr("Model comparison"), HasSubstr("| formula (square) |"),
                             HasSubstr("b * x^2")));
  EXPECT_INPUT_ERROR(FormatReport("toml", merged_result), "needs exactly one result, got 2");
}

TEST_F(ReportFormatTest, FormatVersion1FixtureIsReadableByVisfitAndH5py) {
  const std::string path = VISFIT_SOURCE_DIRECTORY "/tests/fixtures/format-1.h5";
  const StudyResult result = ReadResult(path);
  EXPECT_TRUE(FormatReport("csv", result) ==
              ReadFile(VISFIT_SOURCE_DIRECTORY "/tests/fixtures/format-1.csv", 1 << 20));
  EXPECT_EQ(result.fits[0].explorations[0].tables[0].columns[0].strings[0], "b");
  EXPECT_EQ(result.fits[0].objectives[0].charts[0].series[1].y.size(), 8);
  if (!RunShellCommand("/usr/bin/python3 -c 'import h5py'")) GTEST_SKIP() << "needs h5py";
  // Runs the h5py example from docs/results.md.
  const std::string manual = ReadFile(VISFIT_SOURCE_DIRECTORY "/docs/results.md", 1 << 20);
  const size_t example_offset = manual.find("import h5py");
  directory_.WriteFile("read.py", manual.substr(example_offset, manual.find("```", example_offset) -
                                                                    example_offset));
  std::filesystem::copy(path, directory_ / "result.h5");
  ASSERT_TRUE(RunShellCommand("/usr/bin/python3 read.py")) << directory_.ReadContents("err");
  EXPECT_THAT(directory_.ReadContents("out"),
              HasSubstr(StrFormat("b {}", result.fits[0].parameters[1].value)));
}

}  // namespace
}  // namespace visfit
