#include "visfit/cli/command_line.h"

#include <nlohmann/json.hpp>
#include <numeric>
#include <sstream>

#include "datasets/image_io/image_file.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/studies/study_result.h"

namespace visfit {
namespace {

using testing::HasSubstr;

class CommandLineTest : public testing::Test {
 protected:
  CommandLineTest() {
    // Writes scores.csv, the references r<scene>.png and the distorted d<scene>_<level>.png.
    directory_.WriteQualityDataset(/*scene_count=*/5, /*noise_level_count=*/3);
    directory_.WriteFile("s.toml",
                         MakeModelToml("ssim") +
                             MakeOpinionScoresToml("scores.csv", "accept = ['spearman >= 0.5']"));
    std::filesystem::current_path(directory_ / "");
  }
  ~CommandLineTest() override { std::filesystem::current_path(original_working_directory_); }

  int RunCommand(const std::vector<std::string>& tokens) {
    output_stream_.str("");
    error_stream_.str("");
    return RunCommandLine(tokens, {.output_stream = output_stream_, .error_stream = error_stream_});
  }

  void ExpectInputError(const std::vector<std::string>& tokens,
                        const std::string& expected_message) {
    EXPECT_EQ(RunCommand(tokens), 2);
    EXPECT_THAT(error_stream_.str(), HasSubstr(expected_message));
    EXPECT_EQ(output_stream_.str(), "");
  }

  std::filesystem::path original_working_directory_ = std::filesystem::current_path();
  TemporaryDirectory directory_;
  std::ostringstream output_stream_;
  std::ostringstream error_stream_;
};

TEST_F(CommandLineTest, FitWritesResultReportAndSummary) {
  ASSERT_EQ(RunCommand({"fit", "s.toml", "--seed", "7", "--data-dir", "it's"}), 0);
  EXPECT_THAT(output_stream_.str(), HasSubstr("This parametrization is accepted"));
  EXPECT_THAT(error_stream_.str(), HasSubstr("fitting ssim"));
  EXPECT_EQ(ReadResult("s.h5").seed, 7);
  EXPECT_EQ(ReadResult("s.h5").command_line, R"(visfit fit s.toml --seed 7 --data-dir 'it'\''s')");
  EXPECT_NE(directory_.ReadContents("s.html").find("data-chart="), std::string::npos);
  ASSERT_EQ(RunCommand({"fit", "s.toml", "--quiet"}), 0);
  EXPECT_EQ(output_stream_.str() + error_stream_.str(), "");
}

TEST_F(CommandLineTest, JsonOutputMatchesDocumentedSchema) {
  ASSERT_EQ(RunCommand({"fit", "s.toml", "--json", "--out", "deep/r"}), 0);
  const nlohmann::json json = nlohmann::json::parse(output_stream_.str());
  const nlohmann::json& fit = json.at("fits").at(0);
  EXPECT_EQ(json["format"], 1);
  EXPECT_EQ(fit["model"], "ssim");
  EXPECT_GT(fit["cost"], 0);
  EXPECT_EQ(fit["parameters"]["k1"]["state"], "fixed");
  EXPECT_TRUE(fit["parameters"]["k1"].at("error").is_null());
  EXPECT_GT(fit["parameters"]["power"]["value"], 0);
  EXPECT_EQ(fit["objectives"][0]["statistics"]["count"].dump(), "15");
  EXPECT_EQ(fit["objectives"][0]["rows"][1]["name"], "d0_2");
  EXPECT_GT(fit["objectives"][0]["rows"][1]["distance"], 0);
  EXPECT_EQ(fit["verdict"]["parametrization"], "accepted");
  EXPECT_EQ(fit["search"]["optimizer"], "multistart");
  ASSERT_EQ(RunCommand({"report", "deep/r.h5", "--format", "json"}), 0);
  EXPECT_EQ(nlohmann::json::parse(output_stream_.str()), json);
  ASSERT_EQ(RunCommand({"evaluate", "s.toml", "--from", "deep/r.h5", "--gradient", "--json"}), 0);
  const nlohmann::json reevaluated_fit = nlohmann::json::parse(output_stream_.str())["fits"][0];
  EXPECT_NEAR(reevaluated_fit["cost"], fit["cost"], 1e-5);
  EXPECT_NE(reevaluated_fit["parameters"]["k2"].at("gradient"), 0);
}

TEST_F(CommandLineTest, DoesNotOverwriteWithoutForce) {
  ASSERT_EQ(RunCommand({"fit", "s.toml"}), 0);
  ASSERT_EQ(RunCommand({"evaluate", "s.toml"}), 0);
  EXPECT_EQ(ReadResult("s.h5").action, StudyAction::kFit);
  EXPECT_EQ(ReadResult("s-evaluation.h5").action, StudyAction::kEvaluate);
  directory_.WriteFile("other/s.toml",
                       MakeModelToml("psnr") + MakeOpinionScoresToml("../scores.csv"));
  ExpectInputError({"fit", "other/s.toml"}, "s.h5 is the result of another study");
  directory_.WriteFile("index.html", "unrelated");
  ExpectInputError({"fit", "s.toml", "--out", "index"}, "index.html exists, and is not a report");
  ExpectInputError({"fit", "s.toml", "--out", "index.html/r"}, "cannot be written");
  ASSERT_EQ(RunCommand({"fit", "other/s.toml", "--force"}), 0);
  EXPECT_EQ(ReadResult("s.h5").fits[0].model_name, "psnr");
}

TEST_F(CommandLineTest, FallsBackFromStudyDirectoryToDataDirectories) {
  directory_.WriteFile("other/s.toml", MakeModelToml("psnr") + MakeOpinionScoresToml("scores.csv"));
  ExpectInputError({"fit", "other/s.toml"},
                   "other/s.toml:6: the data 'scores.csv' are not in other");
  EXPECT_EQ(RunCommand({"fit", "other/s.toml", "--data-dir", "absent", "--data-dir", "."}), 0);
}

TEST_F(CommandLineTest, InvalidInputExitsWithStatusTwoAndWritesNoResult) {
  ExpectInputError({}, "a command is missing");
  ExpectInputError({"fitt"}, "did you mean 'fit'?");
  ExpectInputError({"fit"}, "a study file, or --model and --data, is required");
  ExpectInputError({"fit", "absent.toml"}, "absent.toml: cannot be read");
  ExpectInputError({"fit", "s.toml", "stray"}, "unexpected argument 'stray'");
  ExpectInputError({"fit", "s.toml", "--model", "psnr", "--data", "scores.csv"},
                   "a study cannot be combined with --model and --data");
  ExpectInputError({"fit", "s.toml", "--thread", "1"}, "did you mean '--threads'?");
  ExpectInputError({"fit", "s.toml", "--threads=-1"}, "--threads must be in [1, 1024], got -1");
  directory_.WriteFile("s.toml",
                       MakeModelToml("cascade", "[model.parameters]\n'csf.loss' = { start = 2 }") +
                           MakeOpinionScoresToml("scores.csv"));
  ExpectInputError({"fit", "s.toml"},
                   "s.toml:4: the start of 'csf.loss' must be in [0.01, 0.99], got 2");
  std::filesystem::remove("d1_1.png");
  ExpectInputError({"fit", "s.toml"}, "scores.csv:5: d1_1.png does not exist");
  EXPECT_FALSE(std::filesystem::exists("s.h5"));
}

TEST_F(CommandLineTest, GeneratesStudyFromModelAndData) {
  directory_.WriteFile("csf.csv",
                       "frequency,threshold\n1,0.02\n2,0.01\n4,0.005\n8,0.01\n16,0.05\n24,0.2\n");
  directory_.WriteFile("dipper.csv", "pedestal,threshold\n0,0.02\n0.02,0.01\n0.2,0.05\n");
  directory_.WriteFile("trials.csv", "level,correct,trials\n1,5,10\n2,7,10\n4,10,10\n");
  directory_.WriteFile("line.csv", "time,rate\n1,2\n2,5\n3,7\n");
  for (const auto& [model, data, expected_kind] :
       {std::tuple("psnr", "scores.csv", "opinion-scores"),
        {"csf", "csf.csv", "thresholds"},
        {"transducer", "dipper.csv", "masking"},
        {"sigmoid", "trials.csv", "psychometric"},
        {"formula", "line.csv", "curve"}}) {
    ASSERT_EQ(RunCommand({"evaluate", "--model", model, "--data", data, "--json"}), 0)
        << error_stream_.str();
    const nlohmann::json direct_fit = nlohmann::json::parse(output_stream_.str())["fits"][0];
    EXPECT_EQ(direct_fit["objectives"][0]["kind"], expected_kind);
    ASSERT_EQ(RunCommand(
                  {"init", "--model", model, "--data", data, "--out", "deep/generated", "--force"}),
              0);
    ASSERT_EQ(RunCommand({"evaluate", "deep/generated.toml", "--json"}), 0) << error_stream_.str();
    EXPECT_EQ(nlohmann::json::parse(output_stream_.str())["fits"][0]["cost"], direct_fit["cost"]);
  }
  ExpectInputError({"init", "--out", "s.toml"}, "s.toml exists");
  ExpectInputError({"fit", "--model", "psnr"}, "must be given together");
  ExpectInputError({"fit", "--model", "csf", "--data", "scores.csv", "--out", "other"},
                   "does not give; these models do");
}

TEST_F(CommandLineTest, MatchesLibraryFitAndReportsViewingConditions) {
  ASSERT_EQ(RunCommand({"fit", "s.toml"}), 0);
  const FitResult stored_fit = ReadResult("s.h5").fits[0];
  EXPECT_EQ(stored_fit.GetParameterValues(),
            RunFit(directory_.ReadContents("s.toml")).fits[0].GetParameterValues());
  ASSERT_EQ(RunCommand({"report", "s.h5", "--format", "markdown"}), 0);
  EXPECT_THAT(output_stream_.str(), HasSubstr("32 pixels per degree on a display with srgb"));
}

TEST_F(CommandLineTest, ListPrintsDeclaredOptionsAndParameters) {
  ASSERT_EQ(RunCommand({"list"}), 0);
  for (const auto* name : {"cascade", "opinion-scores", "l-bfgs", "builtin:modelfest"})
    EXPECT_THAT(output_stream_.str(), HasSubstr(name));
  ASSERT_EQ(RunCommand({"list", "cascade"}), 0);
  EXPECT_THAT(output_stream_.str(),
              testing::ContainsRegex("csf.high +positive +7.28 +1 to 100 +c/deg"));
  ASSERT_EQ(RunCommand({"list", "opinion-scores"}), 0);
  EXPECT_THAT(output_stream_.str(), testing::ContainsRegex("pixels_per_degree +32"));
  ExpectInputError({"list", "casade"}, "did you mean 'cascade'?");
}

TEST_F(CommandLineTest, PredictReproducesFittedPredictions) {
  directory_.WriteFile(
      "c.toml", MakeModelToml("cascade", "parameters.'csf.low'.tie = 'power * 3'") +
                    MakeModelToml("ssim") +
                    MakeOpinionScoresToml(
                        "scores.csv", "pixels_per_degree = 20\ndisplay = 'gamma'\ngamma = 1.8") +
                    "[optimizer]\nmax_gradients = 3");
  ASSERT_EQ(RunCommand({"fit", "c.toml", "--quiet"}), 0);
  ASSERT_EQ(RunCommand({"report", "c.h5", "--format", "toml", "--out", "fitted.toml"}), 0);
  const StudyResult result = ReadResult("c.h5");
  for (const auto* model_path : {"c.h5", "fitted.toml"}) {
    ASSERT_EQ(RunCommand({"predict", model_path, "scores.csv", "--json"}), 0)
        << error_stream_.str();
    const nlohmann::json predictions = nlohmann::json::parse(output_stream_.str())["predictions"];
    ASSERT_EQ(predictions.size(), 30);
    for (size_t i = 0; i < predictions.size(); ++i) {
      const Prediction& row = result.fits[i / 15].objectives[0].fit_statistics.rows[i % 15];
      EXPECT_NEAR(predictions[i]["distance"], row.distance, 1e-5 * row.distance);
      EXPECT_NEAR(predictions[i]["score"], row.predicted, 1e-4);
    }
  }
  directory_.WriteFile("pairs.csv", "Reference;Distorted\r\nr0.png;r0.png\r\n");
  ASSERT_EQ(RunCommand({"predict", "c.h5", "pairs.csv", "--model", "ssim"}), 0)
      << error_stream_.str();
  EXPECT_THAT(output_stream_.str(), HasSubstr("ssim,r0.png,r0.png,0,"));
  ExpectInputError({"predict", "c.h5", "r0.png", "d0_1.png", "--map", "m.png"},
                   "select one with --model");
  ExpectInputError({"predict", "c.h5", "scores.csv", "--model", "sim"}, "did you mean 'ssim'");
}

TEST_F(CommandLineTest, PredictWithDefaultModelLocalizesDistortionInMap) {
  const Size size = {96, 128};
  EncodedImage distorted = MakeTestImage(size, 1);
  directory_.WriteFile("a.png", distorted);
  for (int row = 16; row < 32; ++row)
    std::fill_n(&std::get<0>(distorted.codes)[Size{row, 3 * size.column_count}.GetArea() + 270], 48,
                row % 4 < 2 ? 40 : 220);
  directory_.WriteFile("b.png", distorted);
  ASSERT_EQ(RunCommand({"predict", "a.png", "b.png", "--json", "--map", "m.pfm"}), 0)
      << error_stream_.str();
  const nlohmann::json prediction = nlohmann::json::parse(output_stream_.str())["predictions"][0];
  EXPECT_EQ(prediction["quantity"], "MOS");
  const EncodedImage map = ReadImage("m.pfm").pixels;
  ASSERT_EQ(map.size, size);
  const std::vector<float>& local_distances = std::get<2>(map.codes);
  const auto peak_index = std::ranges::max_element(local_distances) - local_distances.begin();
  EXPECT_NEAR(static_cast<int>(peak_index / size.column_count), 24, 10);
  EXPECT_NEAR(static_cast<int>(peak_index % size.column_count), 98, 10);
  EXPECT_NEAR(std::sqrt(std::inner_product(local_distances.begin(), local_distances.end(),
                                           local_distances.begin(), 0.0) /
                        static_cast<double>(local_distances.size())),
              prediction["distance"], 1e-4);

  ASSERT_EQ(RunCommand({"predict", "scores.csv", "--map", "maps"}), 0) << error_stream_.str();
  EXPECT_EQ(ReadImage("maps/d4_3-map.png").pixels.channel_count, 3);
  ExpectInputError({"predict", "a.png", "b.png", "--map", "a.png"}, "--force");
  ExpectInputError({"predict", "a.png", "r0.png"}, "differs from that of its reference");
  ExpectInputError({"predict", "a.png", "none.png"}, "none.png");
  ExpectInputError({"predict"}, "requires a reference and a distorted image");
  ExpectInputError({"predict", GetExamplePath("modelfest.toml"), "a.png", "b.png"},
                   "does not provide a distance");
}

}  // namespace
}  // namespace visfit
