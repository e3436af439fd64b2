#include <cmath>
#include <fstream>

#include "core/image/motion/flow_file.h"
#include "datasets/motion/frame_sequence.h"
#include "datasets/motion/video_catalog.h"
#include "objectives/motion/pursuit_readout.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/cli/command_line.h"
#include "visfit/core/files.h"
#include "visfit/core/format.h"
#include "visfit/reports/report_format.h"

namespace visfit {
namespace {

using ::testing::HasSubstr;

std::string MakeMotionObjectiveConfig(const std::string& extra_config) {
  return "[[objective]]\nkind = 'motion'\n" + extra_config + "\n";
}
std::string MakeCustomVideoConfig(const std::string& keys) {
  return "[[objective.movie]]\nname = 'custom'\n" + keys + "\n";
}

std::string EncodeUniformFlow(Size size, float flow_x, float flow_y) {
  const std::array header = {size.column_count, size.row_count};
  std::string bytes = "PIEH" + std::string(reinterpret_cast<const char*>(header.data()), 8);
  const std::array flow_vector = {flow_x, flow_y};
  for (size_t k = 0; k < size.GetArea(); ++k)
    bytes.append(reinterpret_cast<const char*>(flow_vector.data()), 8);
  return bytes;
}

// The expected values were computed independently of visfit, in double precision.
TEST(Motion, GradientModelsMatchReferenceAngles) {
  const std::vector<std::string> statistic_names = {
      "pole2.final",   "pole3.final", "pole3_toothed.final", "pole3.early", "diamond2.early",
      "diamond2.late", "bar1.early",  "bar1.late",           "bar2.early",  "bar4.early"};
  for (const auto& [model, expected_angles] :
       std::vector<std::pair<std::string, std::vector<double>>>{
           {MakeModelToml("lucas-kanade"),
            {14.5, 22.2, 8.6, 22.4, 29.5, 29.4, 24.7, 24.5, 7.6, 4.0}},
           {MakeModelToml("horn-schunck"), {9.2, 14.6, 8.7, 14.6, 33, 33, 33, 33, 18, 6}},
           {MakeModelToml("weiss", "accumulates = true"),
            {17.9, 25.9, 7.5, 15.3, 31.6, 6.2, 42.7, 32.4, 39.5, 33.6}}}) {
    const StudyResult result = RunEvaluation(
        model +
        MakeMotionObjectiveConfig(
            "movies = ['pole2', 'pole3', 'pole3_toothed', 'diamond2', 'bar1', 'bar2', 'bar4']"));
    for (size_t k = 0; k < statistic_names.size(); ++k)
      EXPECT_NEAR(GetFirstObjectiveStatistic(result, statistic_names[k]), expected_angles[k], 2)
          << model << statistic_names[k];
  }
}

TEST(Motion, GradientModelsMatchMiddleburyErrors) {
  REQUIRE_DATA(directory, "motion/middlebury");
  for (const auto& [model, expected_errors] :
       std::vector<std::pair<std::string, std::array<double, 4>>>{
           {"lucas-kanade", {0.395, 0.581, 1.176, 2.190}},
           {"horn-schunck", {0.484, 1.263, 1.670, 2.631}}}) {
    const StudyResult result =
        RunEvaluation(MakeModelToml(model) + MakeObjectiveToml("true-flow", directory.string()));
    for (size_t k = 0; const char* pair_name : {"RubberWhale", "Dimetrodon", "Grove2", "Venus"})
      EXPECT_NEAR(GetFirstObjectiveStatistic(result, pair_name) / expected_errors.at(k++), 1, 0.05)
          << model << pair_name;
  }
}

TEST(Motion, AccumulatingWeissModelSatisfiesExpectedCriteria) {
  const StudyResult result = RunEvaluation(
      MakeModelToml("weiss", "accumulates = true") +
      MakeMotionObjectiveConfig(
          "accept = ['B4', 'D2', 'D3', 'D4', 'D5', 'L2', 'B1_strict', 'type1_unbiased']"));
  std::vector<bool> is_satisfied;
  for (const CriterionResult& criterion : result.fits[0].verdict.criteria)
    is_satisfied.push_back(criterion.margin >= 0);
  EXPECT_EQ(is_satisfied, (std::vector{true, true, true, true, false, false, false, true}));
}

TEST(Motion, ExampleParametrizationPassesAllFourObjectives) {
  const StudyResult result =
      RunEvaluation(ReadTextFile(GetExamplePath("motion-fit.toml"), 1 << 20));
  EXPECT_EQ(result.fits[0].verdict.parametrization_outcome, Outcome::kAccepted);
  EXPECT_EQ(result.fits[0].verdict.criteria.size(), 9);
  // This margin lets the example's feasibility search meet its target at the initial point.
  for (const CriterionResult& criterion : result.fits[0].verdict.criteria)
    EXPECT_GE(criterion.margin, 0.05) << criterion.criterion_text;
  EXPECT_THAT(MakeBuiltinReportFormats().GetEntry("text").format_result(result),
              ::testing::ContainsRegex("surround +pass +pass +pass +pass"));
}

TEST(Motion, AllModelsEstimateFilledDiamondDirection) {
  for (const char* model : {"lucas-kanade", "horn-schunck", "weiss", "simoncelli-heeger",
                            "bayerl-neumann", "tlapale"}) {
    for (const double direction : {30, 200}) {
      const StudyResult result = RunEvaluation(
          MakeModelToml(model) + MakeMotionObjectiveConfig("") +
          MakeCustomVideoConfig(StrFormat("family = 'tdiams'\nfilled = true\nbreadth = 8\nlength = "
                                          "8\nfield = 12.9\nduration = 0.22\ndirection = {}",
                                          direction)));
      EXPECT_LT(std::abs(GetFirstObjectiveStatistic(result, "custom.early")), 12)
          << model << direction;
    }
  }
}

TEST(Motion, SweepReportsRequestedVideoStatistics) {
  const StudyResult result =
      RunExplorations(MakeModelToml("weiss") + MakeMotionObjectiveConfig("label = 'm'") +
                      MakeCustomVideoConfig("family = 'dbars'\nfield = 12") +
                      "[[explore]]\nmethod = 'sweep'\nparameter = 'prior'\npoints = "
                      "2\nstatistics = ['custom.worst', 'm.bar4.early']\n");
  EXPECT_THAT(result.fits[0].explorations[0].findings,
              ::testing::Contains(HasSubstr("ranges from")).Times(::testing::Ge(2)));
  EXPECT_THAT(result.fits[0].explorations[0].findings,
              ::testing::Each(::testing::Not(HasSubstr("undefined"))));
}

TEST(SpeedObserver, RejectsNegativeSpeeds) {
  const TemporaryDirectory directory;
  const std::string data_path =
      directory.WriteFile("t.csv",
                          "ref_speed,ref_contrast,test_speed,test_contrast,test_"
                          "faster\n1,0.5,1,0.5,1\n-1,0.5,-2,0.5,1\n");
  EXPECT_INPUT_ERROR(
      RunEvaluation(MakeModelToml("speed-observer") + MakeObjectiveToml("speed-trials", data_path)),
      "t.csv:3: ref_speed must be in [0, inf), got -1");
}

TEST(Motion, RecoversExponentialDecayParameters) {
  std::vector<double> times;
  std::vector<double> errors;
  for (int k = 0; k < 50; ++k) {
    times.push_back(10.0 * k);
    errors.push_back(k < 3 ? 5.0 * k : 30 * std::exp(-(k - 3) / 9.0) + 2);
  }
  const ExponentialDecay decay = FitExponentialDecay(times, errors);
  EXPECT_NEAR(decay.amplitude, 30, 1e-3);
  EXPECT_NEAR(decay.tau, 90, 1e-2);
  EXPECT_NEAR(decay.offset, 2, 1e-3);
  EXPECT_TRUE(std::isnan(FitExponentialDecay(times, std::vector(50, 7.0)).tau));
}

TEST(Motion, RoundTripsExportedFramesAndReadsFlowFiles) {
  const TemporaryDirectory directory;
  const std::string bar_config =
      MakeMotionObjectiveConfig("") +
      MakeCustomVideoConfig("family = 'dbars'\nfield = 12\nduration = 0.14");
  const std::string study_path =
      directory.WriteFile("study.toml", MakeModelToml("lucas-kanade") + bar_config);
  ASSERT_EQ(RunCommandLine({"movies", study_path, "--out", directory / "movies"}), 0);
  EXPECT_THAT(directory.ReadContents("movies/movies.csv"), HasSubstr("custom,15,96,96,8,100"));
  EXPECT_EQ(RunCommandLine({"movies", study_path, "--out", directory / "movies"}), 2);
  const std::string frames_config = MakeCustomVideoConfig(
      StrFormat("frames = '{}'\npositive = 'clockwise'", directory / "movies/custom"));
  EXPECT_NEAR(
      GetFirstObjectiveStatistic(RunEvaluation(MakeModelToml("lucas-kanade") +
                                               MakeMotionObjectiveConfig("") + frames_config),
                                 "custom.early"),
      GetFirstObjectiveStatistic(RunEvaluation(MakeModelToml("lucas-kanade") + bar_config),
                                 "custom.early"),
      0.1);

  // File numbers without leading zeros sort numerically, and downward flow is clockwise.
  std::filesystem::create_directories(directory / "flows/custom");
  const std::string flow_files_config =
      MakeModelToml("flow-files", StrFormat("folder = '{}'", directory / "flows")) + bar_config;
  for (int k = 0; k < 14; ++k) {
    EXPECT_INPUT_ERROR(RunEvaluation(flow_files_config), "need 14");
    directory.WriteFile(StrFormat("flows/custom/flow{}.flo", k),
                        EncodeUniformFlow({96, 96}, 1, k < 5 ? 1 : 0));
  }
  EXPECT_NEAR(GetFirstObjectiveStatistic(RunEvaluation(flow_files_config), "custom.early"), 45,
              1e-6);
  directory.WriteFile("flows/custom/flow3.flo", EncodeUniformFlow({96, 96}, 1, 1).substr(0, 999));
  EXPECT_INPUT_ERROR(RunEvaluation(flow_files_config), "flow3.flo: the header declares 96 × 96");
}

TEST(Motion, RejectsInvalidVideoConfigs) {
  const auto make_study = [](const std::string& keys) {
    return MakeModelToml("weiss") + MakeMotionObjectiveConfig("") + MakeCustomVideoConfig(keys);
  };
  EXPECT_INPUT_ERROR(RunEvaluation(make_study("family = 'sgrats'\nframes_per_second = 16")),
                     "temporal_frequency must be in (0, 8), got 10");
  EXPECT_INPUT_ERROR(RunEvaluation(make_study("family = 'dbars'\ndiameter = 3")), "diameter");
  EXPECT_INPUT_ERROR(RunEvaluation(make_study("family = 'dbars'\nfield = 1e6")),
                     "the side length in pixels must be in [8, 4096]");
  EXPECT_INPUT_ERROR(RunEvaluation(make_study("speed = 3")),
                     "exactly one of 'family' and 'frames'");
  EXPECT_INPUT_ERROR(
      RunEvaluation(MakeModelToml("weiss") + MakeMotionObjectiveConfig("movies = 'bar3'")),
      "unknown movie 'bar3'");
}

TEST(Motion, TrueFlowRejectsNegativeBlur) {
  EXPECT_INPUT_ERROR(RunEvaluation(MakeModelToml("lucas-kanade") +
                                   MakeObjectiveToml("true-flow", "pairs", "blur = -1")),
                     "blur must be in [0, inf), got -1");
}

// The traces are generated by the readout itself, with a known prior, latency and gain.
TEST(Pursuit, RecoversParametersFromSimulatedTraces) {
  const std::string video_config = MakeCustomVideoConfig(
      "family = 'tdiams'\nlength = 8\nbreadth = 2\nfield = 12\nduration = 0.3");
  ConfigTable config("", {{"accumulates", "", true}});
  ParameterSet parameters;
  const auto model = MakeBuiltinModels().GetEntry("weiss").make_model(config, parameters);
  const MotionStimulus stimulus = ReadVideoSpec({"",
                                                 {{"name", "", std::string("custom")},
                                                  {"family", "", std::string("tdiams")},
                                                  {"length", "", 8.0},
                                                  {"breadth", "", 2.0},
                                                  {"field", "", 12.0},
                                                  {"duration", "", 0.3}}})
                                      .load_stimulus(DataSearchPath({}));
  const std::vector<double> mean_flow =
      ComputeMeanFlow(*model->GetCapability<OpticalFlowModel>(), stimulus.video, {{4.0}, 0});
  const PursuitIntegrator pursuit(std::vector<Dual>(mean_flow.begin(), mean_flow.end()), 100, 50);
  std::string velocity_csv = "Stimulus;Time (s);vx;vy\n";
  std::string direction_csv = "movie,time,direction\n";
  for (int time_ms = 0; time_ms < 380; time_ms += 4) {
    const PursuitIntegrator::Velocity eye_velocity = pursuit.ComputeVelocity(time_ms - 95);
    velocity_csv += StrFormat("custom;{};{};{}\n", time_ms / 1000.0,
                              0.9 * eye_velocity[0].GetValue(), 0.9 * eye_velocity[1].GetValue());
    if (time_ms > 110)
      direction_csv += StrFormat("custom,{},{}\n", time_ms,
                                 360 + ComputeDirectionError(0, eye_velocity).GetValue());
  }
  const TemporaryDirectory directory;
  const auto fit_table = [&](const std::string& table) {
    return RunFit(MakeModelToml("weiss", "accumulates = true") +
                  MakeObjectiveToml("pursuit", directory.WriteFile("eye.csv", table)) +
                  video_config)
        .fits[0];
  };
  for (const std::string& table : {velocity_csv, direction_csv}) {
    const FitResult result = fit_table(table);
    EXPECT_NEAR(GetParameterResult(result, "prior").value, 4, 0.02);
    EXPECT_NEAR(GetParameterResult(result, "latency").value, 95, 0.2);
    if (table == velocity_csv) {
      EXPECT_NEAR(GetParameterResult(result, "gain").value, 0.9, 0.005);
    }
  }
  EXPECT_INPUT_ERROR(fit_table("movie,time,vx\ncustom,0.1,1\ncustom,0.2,2\n"), "'time_unit'");
  EXPECT_INPUT_ERROR(fit_table("movie,time_ms,vx\ncustom,0.1,1\ncustom,0.2,2\n"),
                     "shorter than the pursuit latency");
  EXPECT_INPUT_ERROR(fit_table("movie,time,vx\ncustom,100,1\ncustom,2000,2\n"), "ends at 300");
}

TEST(SpeedObserver, MatchesReferenceLikelihoods) {
  REQUIRE_DATA(trials_path, "motion/speed/trials.csv");
  const StudyResult result = RunFit(ReadTextFile(GetExamplePath("speed-prior.toml"), 1 << 20));
  // The expected values were computed with SciPy. The last three need several starts per condition.
  const std::vector<double> expected_log_likelihoods = {-3559.86, -3829.79, -576.30,  -3414.69,
                                                        -3517.90, -525.08,  -3330.67, -3506.17,
                                                        -524.68,  -3188.10, -3352.89, -492.41};
  ASSERT_EQ(result.fits.size(), expected_log_likelihoods.size());
  for (size_t k = 0; k < expected_log_likelihoods.size(); ++k)
    EXPECT_NEAR(result.fits[k].objectives[0].fit_statistics["log_likelihood"],
                expected_log_likelihoods[k], 0.05)
        << result.fits[k].FormatTitle();
  for (const ModelComparison& comparison : result.comparisons) {
    if (comparison.first_label == "no prior" && comparison.second_label == "slow prior") {
      EXPECT_EQ(comparison.preferred_label, "slow prior");
    }
  }
  EXPECT_EQ(GetParameterResult(result.fits[3], "prior.slope").state, ParameterState::kFree);
  EXPECT_EQ(GetParameterResult(result.fits[5], "prior.slope").typed_note.precision,
            ParameterNote::Precision::kNotDetermined);
}

}  // namespace
}  // namespace visfit
