// Tests the typed requests that the command line and the Python binding share.
#include "cli/run/run_request.h"

#include "cli/run/predict_request.h"
#include "cli/run/wavelet_request.h"
#include "core/config/toml_file.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/studies/study_result.h"

namespace visfit {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
namespace fs = std::filesystem;

class RunRequestTest : public testing::Test {
 protected:
  RunRequestTest() {
    directory_.WriteQualityDataset(5, 3);
    directory_.WriteFile("s.toml", study_text_);
    request_.study = fs::path(directory_ / "s.toml");
  }

  void ExpectInputError(const std::string& expected_message) const {
    EXPECT_THAT([&] { ExecuteRunRequest(request_, {}); },
                ThrowsMessage<InputError>(HasSubstr(expected_message)));
  }

  TemporaryDirectory directory_;
  std::string study_text_ = MakeModelToml("psnr") + MakeOpinionScoresToml("scores.csv");
  RunRequest request_{.is_quiet = true};
};

TEST_F(RunRequestTest, InMemoryStudyMatchesStudyFileWithoutParsingItsText) {
  const RunResponse expected_response = ExecuteRunRequest(request_, {});
  request_.study = InMemoryStudy{ParseToml(study_text_, "study"), "not TOML"};
  request_.data_directories = {directory_ / ""};
  const RunResponse actual_response = ExecuteRunRequest(request_, {});
  EXPECT_EQ(actual_response.result.fits[0].cost, expected_response.result.fits[0].cost);
  EXPECT_EQ(actual_response.result.study_text, "not TOML");
  EXPECT_FALSE(actual_response.written_files);
}

TEST_F(RunRequestTest, ResumeOfFinishedRunReturnsStoredResult) {
  request_.output_path = directory_ / "run";
  const FitResult expected_fit = ExecuteRunRequest(request_, {}).result.fits[0];
  ASSERT_FALSE(expected_fit.verdict.reasons.empty());
  request_.resume = true;
  ExecuteRunRequest(request_, {});
  const FitResult actual_fit = ReadResult(directory_ / "run.h5").fits[0];
  EXPECT_EQ(actual_fit.optimization.elapsed_seconds, expected_fit.optimization.elapsed_seconds);
  EXPECT_EQ(actual_fit.verdict.reasons, expected_fit.verdict.reasons);
}

TEST_F(RunRequestTest, StopBeforeLoadingWritesNoResult) {
  std::stop_source stop_source;
  stop_source.request_stop();
  request_.execution.stop_token = stop_source.get_token();
  request_.output_path = directory_ / "run";
  EXPECT_EQ(ExecuteRunRequest(request_, {}).result.state, RunState::kUnfinished);
  EXPECT_FALSE(fs::exists(directory_ / "run.h5"));
}

TEST_F(RunRequestTest, RejectsInvalidOptions) {
  request_.resume = true;
  ExpectInputError("'resume' requires the 'out' path");
  request_.seed = -1;
  ExpectInputError("--seed must be in [0, inf), got -1");
  request_.execution.thread_count = 0;
  ExpectInputError("--threads must be in [1, 1024], got 0");
}

TEST(PredictRequestTest, RejectsPixelsPerDegreeOutOfRange) {
  const PredictRequest request{.pixels_per_degree = 1};
  EXPECT_THAT([&] { LoadPredictionInputs(request, {}); },
              ThrowsMessage<InputError>("--pixels-per-degree must be in [2, 2000], got 1"));
}

TEST(WaveletRequestTest, RejectsBitDepthOutOfRange) {
  const WaveletRequest request{.bit_depths = {4, 17}};
  EXPECT_THAT([&] { ExecuteWaveletRequest(request, {}); },
              ThrowsMessage<InputError>("--bits must be in [1, 16], got 17"));
}

TEST(WaveletRequest, RejectsInvalidFixation) {
  WaveletRequest request;
  request.fixation_position = {1, kNaN};
  EXPECT_INPUT_ERROR(ExecuteWaveletRequest(request, {}), "--fixation must be in (-inf, inf)");
  request.fixation_position = {1};
  EXPECT_INPUT_ERROR(ExecuteWaveletRequest(request, {}), "--fixation requires two numbers");
}

}  // namespace
}  // namespace visfit
