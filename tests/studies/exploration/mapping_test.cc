// Tests sweeps, acceptance regions and Sobol indices on problems with known solutions.
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>

#include "core/io/output_file.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/format.h"
#include "visfit/reports/report_format.h"
#include "visfit/studies/study_result.h"

namespace visfit {
namespace {

using Json = nlohmann::json;
using std::numbers::pi;
using ::testing::HasSubstr;

// Returns a study that minimizes `formula`. Each character of `parameter_names` is a parameter with
// bounds [-1, 1].
std::string MakeBoundedStudy(const std::string& formula, std::string_view parameter_names,
                             const std::string& criterion = "value <= 0") {
  std::string parameters_toml;
  for (const char name : parameter_names)
    parameters_toml += StrFormat("{} = {{ min = -1, max = 1 }}\n", name);
  return MakeFormulaToml(formula, parameters_toml) + kMinimizeToml +
         StrFormat("accept = ['{}']\n", criterion);
}

TEST(Sweep, ComputesStatisticsAndVerdictsOnGrid) {
  const Json result =
      RunFirstExploration(MakeBoundedStudy("a + 10 * b", "ab") +
                          MakeExploreToml("sweep",
                                          "parameters = ['b', 'a']\nfrom = [0, -2]\npoints = [2, "
                                          "4]\nstatistics = ['2 * value', 'value > 9']"));
  ASSERT_EQ(result["points"].size(), 8);
  for (int k = 0; const Json& point : result["points"]) {
    const int b = k / 4;
    const double value = k++ % 4 - 2 + 10 * b;
    EXPECT_NEAR(point["cost"], value, 1e-12);
    EXPECT_NEAR(point["statistics"]["2 * value"], 2 * value, 1e-12);
    EXPECT_EQ(point["verdict"], value <= 0 ? "accepted" : "refuted");
    EXPECT_EQ(point["regime"], value > 9 ? "value > 9" : "none");
  }
}

TEST(Sweep, FixesOrRefitsRemainingParameters) {
  const std::string study_text =
      MakeFormulaToml("(a - b)^2 + (a - 2)^2 + c", "a.start = 0\nb.start = 0\nc.fixed = 0") +
      kMinimizeToml;
  const std::string range_toml = "parameter = 'a'\nfrom = 0\nto = 4\npoints = 5\n";
  EXPECT_NEAR(
      RunFirstExploration(study_text + MakeExploreToml("sweep", range_toml))["points"][0]["cost"],
      8, 1e-5);
  const Json refitted_point = RunFirstExploration(
      study_text + MakeExploreToml("sweep", range_toml + "refit = true"))["points"][4];
  EXPECT_NEAR(refitted_point["cost"], 4, 1e-5);
  EXPECT_NEAR(refitted_point["parameters"]["b"], 4, 1e-3);
  EXPECT_NEAR(
      RunFirstExploration(
          study_text +
          MakeExploreToml("sweep", "parameter = 'c'\nfrom = -3\nto = 0"))["points"][0]["cost"],
      -3, 1e-5);
}

TEST(Sweep, MapsConditionsWithoutCriteria) {
  const Json result =
      RunFirstExploration(MakeModelToml("wilson-cowan") +
                          MakeExploreToml("sweep",
                                          "parameter = 'P'\nfrom = 0.25\nto = 2.25\npoints = "
                                          "3\nstatistics = ['oscillation', 'one_stable_state']"));
  EXPECT_EQ(result["points"][0]["regime"], "one_stable_state");
  EXPECT_EQ(result["points"][1]["regime"], "oscillation");
  EXPECT_EQ(result["points"][2]["regime"], "one_stable_state");
}

// The expected regimes come from simulation with LSODA in benchmarks/speed/dynamics.py.
TEST(Sweep, MatchesReferenceRegimesOfShuntingNetwork) {
  const Json result = RunFirstExploration(
      MakeModelToml("shunting-network", "parameters = { d_i.fixed = 8, sigma_e.fixed = 0.5 }") +
      MakeExploreToml(
          "sweep",
          "parameters = ['d_e', 'sigma_i']\nfrom = [2, 3]\nto = [8, 10]\npoints = 2\n"
          "statistics = ['one_stable_state', 'oscillation', 'winner_take_all', 'stores_pattern']"));
  for (size_t k = 0; const std::string regime :
                     {"one_stable_state", "one_stable_state", "stores_pattern", "stores_pattern"})
    EXPECT_EQ(result["points"][k++]["regime"], regime);
}

TEST(Sweep, FeasiblePointAcceptsModel) {
  const FitResult fit =
      RunExplorations(MakeBoundedStudy("a + b + c + 1", "abc") + MakeExploreToml("sweep")).fits[0];
  EXPECT_EQ(fit.verdict.parametrization_outcome, Outcome::kRefuted);
  EXPECT_EQ(fit.verdict.model_outcome, Outcome::kAccepted);
  EXPECT_NEAR(fit.explorations[0].tables[1].columns[2].numbers[0], 1.0 / 6, 0.005);
}

TEST(Sweep, FeasiblePointHasConsistentTiedValues) {
  const std::string study_text =
      MakeFormulaToml("b + 1", "a = { start = 1, min = -1, max = 1 }\nb.tie = '2 * a'") +
      kMinimizeToml + "accept = ['value <= 0']\n" + MakeExploreToml("sweep");
  const std::vector<Statistic> point = RunExplorations(study_text).fits[0].verdict.feasible_point;
  ASSERT_EQ(point.size(), 2);
  EXPECT_LE(point[0].value, -0.5);
  EXPECT_EQ(point[1].value, 2 * point[0].value);
}

TEST(Sweep, RejectsOversizedSweepWithTimeEstimate) {
  const std::string study_text = MakeModelToml("standard-observer") + MakeThresholdsToml();
  EXPECT_THAT(
      CaptureInputError([&] {
        RunFirstExploration(study_text +
                            MakeExploreToml("sweep", "parameters = ['f0', 'f1']\npoints = 1400"));
      }),
      testing::ContainsRegex("estimated [0-9]+ (h|days).*add max_hours = [0-9]+"));
  EXPECT_INPUT_ERROR(RunFirstExploration(MakeBoundedStudy("a + b", "ab") +
                                         MakeExploreToml("sweep", "points = 1e9")),
                     "lower 'points'");
}

TEST(Sweep, RejectsInvalidConfiguration) {
  const auto run_sweep = [](const std::string& extra_toml) {
    RunFirstExploration(
        MakeFormulaToml("a + b + c",
                        "a.start = 1\nb.tie = 'a'\nc = { min = 1, max = 2, scale = 'log' }") +
        kMinimizeToml + MakeExploreToml("sweep", extra_toml));
  };
  EXPECT_INPUT_ERROR(run_sweep("parameter = 'a'"), "'a' needs a range");
  EXPECT_INPUT_ERROR(run_sweep("parameter = 'b'"), "'b' is tied");
  EXPECT_INPUT_ERROR(run_sweep("parameter = 'c'\nfrom = 0"), "must be in (0, inf)");
  EXPECT_INPUT_ERROR(run_sweep("parameter = 'c'\nstatistic = 'valeu'"), "did you mean 'value'");
  EXPECT_INPUT_ERROR(run_sweep("parameter = 'c'\npoint = 3"), "unknown key 'point'");
  EXPECT_INPUT_ERROR(run_sweep("parameters = ['a', 'c']\nfrom = [1, 2, 3]"), "'from' has 3 values");
}

TEST(Region, FindsTwoComponentsAndVolumeInFourDimensions) {
  for (const double small_radius : {0.3, 0.04}) {
    const Json result = RunFirstExploration(
        MakeBoundedStudy(StrFormat("min((a - 0.4)^2 + b^2 + c^2 + d^2 - 0.25, (a + "
                                   "0.6)^2 + (b - 0.5)^2 + c^2 + d^2 - {})",
                                   small_radius * small_radius),
                         "abcd") +
        MakeExploreToml("region"));
    EXPECT_EQ(result["statistics"]["pieces"], 2);
    const double volume = pi * pi / 2 * (0.0625 + std::pow(small_radius, 4));
    EXPECT_NEAR(result["statistics"]["volume"], volume, 0.02 * volume);
    EXPECT_NEAR(result["statistics"]["share"], volume / 16,
                4 * result["statistics"]["share_error"].get<double>());
    EXPECT_NEAR(result["intervals"]["a"][0], -0.6 - small_radius, 0.005);
    EXPECT_NEAR(result["intervals"]["a"][1], 0.9, 0.005);
    const Json& smaller_component = result["ranges"].back();
    EXPECT_NEAR(smaller_component["share"], pi * pi / 32 * std::pow(small_radius, 4),
                3 * smaller_component["error"].get<double>());
    EXPECT_LT(smaller_component["error"], smaller_component["share"].get<double>() / 3);
  }
}

TEST(Region, MeasuresThinShellAndThinEllipsoid) {
  const Json shell_result =
      RunFirstExploration(MakeBoundedStudy("abs(sqrt(a^2 + b^2 + c^2) - 0.8) - 0.02", "abc") +
                          MakeExploreToml("region"));
  EXPECT_EQ(shell_result["statistics"]["pieces"], 1);
  EXPECT_NEAR(shell_result["statistics"]["volume"],
              4 * pi / 3 * (std::pow(0.82, 3) - std::pow(0.78, 3)), 0.015);
  const Json ellipsoid_result = RunFirstExploration(
      MakeBoundedStudy("(100 * (a - b))^2 + (30 * (b - c))^2 + (2 * c)^2 + (50 * (d + "
                       "e))^2 + (3 * e)^2 + (10 * f)^2 - 1",
                       "abcdef") +
      MakeExploreToml("region"));
  EXPECT_EQ(ellipsoid_result["statistics"]["pieces"], 1);
  EXPECT_NEAR(ellipsoid_result["statistics"]["volume"].get<double>() / (std::pow(pi, 3) / 6 / 9e6),
              1, 0.03);
  EXPECT_NEAR(ellipsoid_result["intervals"]["c"][1], 0.5, 0.01);
}

TEST(Region, SeparatesComponentsAcrossNarrowGap) {
  EXPECT_EQ(RunFirstExploration(MakeBoundedStudy("0.003 - abs(a + 0.3 * b)", "abc") +
                                MakeExploreToml("region"))["statistics"]["pieces"],
            2);
}

TEST(Region, ReportsActiveCriterionOnBoundary) {
  const Json result =
      RunFirstExploration(MakeBoundedStudy("a + 0 * b", "ab", "value >= -0.5', 'value <= 0.25") +
                          MakeExploreToml("region"));
  EXPECT_EQ(result["ranges"][0]["bounded_below_by"], "value >= -0.5");
  EXPECT_EQ(result["ranges"][0]["bounded_above_by"], "value <= 0.25");
  EXPECT_EQ(result["ranges"][1]["bounded_above_by"], "the box");
  for (const Json& point : result["boundary"])
    EXPECT_NEAR(point["parameters"]["a"], point["criterion"] == "value <= 0.25" ? 0.25 : -0.5,
                1e-3);
  EXPECT_GT(result["boundary"].size(), 50);
}

TEST(Region, HandlesEmptyRegionRefitAndMissingCriteria) {
  const Json empty_region =
      RunFirstExploration(MakeBoundedStudy("a^2 + b^2 + 1", "ab") + MakeExploreToml("region"));
  EXPECT_EQ(empty_region["statistics"]["pieces"], 0);
  EXPECT_LT(empty_region["statistics"]["least_piece"], 1e-3);
  const std::string valley_study = MakeBoundedStudy("100 * (a - b)^2 + a^2 - 0.25", "ab");
  EXPECT_NEAR(RunFirstExploration(
                  valley_study + MakeExploreToml("region", "parameter = 'a'"))["intervals"]["a"][1],
              0.5 / std::sqrt(101), 1e-4);
  EXPECT_NEAR(
      RunFirstExploration(
          valley_study +
          MakeExploreToml("region",
                          "parameter = 'a'\nrefit = true\npoints = 1000"))["intervals"]["a"][1],
      0.5, 1e-4);
  EXPECT_INPUT_ERROR(RunFirstExploration(MakeFormulaToml("a", "a = { min = 0, max = 1 }") +
                                         kMinimizeToml + MakeExploreToml("region")),
                     "needs criteria");
}

TEST(Sensitivity, MatchesIshigamiIndices) {
  const Json result = RunFirstExploration(
      MakeBoundedStudy("sin(pi * a) + 7 * sin(pi * b)^2 + 0.1 * (pi * c)^4 * sin(pi * a)", "abc") +
      MakeExploreToml("sensitivity"));
  for (size_t k = 0; const auto& [first_order_index, total_order_index] :
                     {std::pair(0.3139, 0.5576), {0.4424, 0.4424}, {0.0, 0.2437}}) {
    const Json& row = result["indices"][k++];
    EXPECT_NEAR(row["first"], first_order_index, 0.005);
    EXPECT_NEAR(row["total"], total_order_index, 0.005);
    EXPECT_TRUE(row["total_lower"] < total_order_index && row["total_upper"] > total_order_index);
  }
  EXPECT_THAT(RunFirstExploration(MakeBoundedStudy("0 * a", "a") +
                                  MakeExploreToml("sensitivity"))["findings"]
                  .dump(),
              HasSubstr("does not vary"));
}

TEST(Explorations, RoundTripThroughResultFile) {
  const TemporaryDirectory directory;
  const StudyResult result =
      RunExplorations(MakeBoundedStudy("a^2 + b^2 - 0.5", "ab") + MakeExploreToml("sweep") +
                      MakeExploreToml("region", "points = 500") + MakeExploreToml("profile"));
  WriteFileAtomically(directory / "result.h5", EncodeResult(result));
  for (const std::string format : {"json", "html"}) {
    const auto format_report = MakeBuiltinReportFormats().GetEntry(format).format_result;
    EXPECT_TRUE(format_report(ReadResult(directory / "result.h5")) == format_report(result))
        << format;
  }
}

}  // namespace
}  // namespace visfit
