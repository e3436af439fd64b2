#include "studies/execution/checkpoint.h"

#include "tests/support/helpers.h"

namespace visfit {
namespace {

constexpr CheckpointKey kKey = {7, 3, 1};
const std::vector<double> kRecordValues = {1.5, kInfinity};

class CheckpointTest : public testing::Test {
 protected:
  CheckpointTest() { Checkpoint(path_, explore_run_, {}).AppendRecord(kKey, kRecordValues); }

  std::optional<std::vector<double>> ResumeAndExtractRecord(const StudyResult& run) const {
    return Checkpoint(path_, run, {.should_resume = true}).ExtractRecord(kKey);
  }

  TemporaryDirectory directory_;
  std::string path_ = directory_ / "s.checkpoint";
  StudyResult explore_run_{.action = StudyAction::kExplore};
  StudyResult fit_run_{.action = StudyAction::kFit};
};

TEST_F(CheckpointTest, ReturnsStoredRecordsAndAllowsOneWriter) {
  Checkpoint resumed_checkpoint(path_, explore_run_, {.should_resume = true});
  EXPECT_EQ(resumed_checkpoint.ExtractRecord(kKey), kRecordValues);
  EXPECT_FALSE(resumed_checkpoint.ExtractRecord({7, 3, 2}));
  EXPECT_FALSE(resumed_checkpoint.ExtractRecord({7, 4, 1}));
  EXPECT_FALSE(resumed_checkpoint.ExtractRecord({8, 3, 1}));
  EXPECT_INPUT_ERROR(Checkpoint(path_, explore_run_, {}), "another run");
  EXPECT_INPUT_ERROR(Checkpoint(path_, fit_run_, {}), "another run");
}

TEST_F(CheckpointTest, RestartKeepsRecordsWithoutUsingThem) {
  EXPECT_FALSE(Checkpoint(path_, explore_run_, {}).ExtractRecord(kKey));
  EXPECT_EQ(ResumeAndExtractRecord(explore_run_), kRecordValues);
}

TEST_F(CheckpointTest, DifferentRunsCanEachBeResumed) {
  const std::string original_bytes = directory_.ReadContents("s.checkpoint");
  Checkpoint(path_, fit_run_, {}).AppendRecord(kKey, {{7.0}});
  EXPECT_EQ(ResumeAndExtractRecord(fit_run_), std::vector{7.0});
  Checkpoint(path_, fit_run_, {}).RemoveFiles();
  EXPECT_FALSE(Checkpoint::ExistsForRun(path_, fit_run_));
  EXPECT_EQ(directory_.ReadContents("s.checkpoint"), original_bytes);
  EXPECT_EQ(ResumeAndExtractRecord(explore_run_), kRecordValues);
}

TEST_F(CheckpointTest, ForceDiscardsADifferentRun) {
  Checkpoint(path_, fit_run_, {.can_overwrite = true}).RemoveFiles();
  EXPECT_TRUE(std::filesystem::is_empty(directory_ / ""));
}

TEST_F(CheckpointTest, RejectsResumingADifferentRun) {
  EXPECT_INPUT_ERROR(ResumeAndExtractRecord(fit_run_), "the command has changed");
}

TEST_F(CheckpointTest, PreservesNonCheckpointFile) {
  directory_.WriteFile("s.checkpoint", "weights of a network");
  Checkpoint(path_, fit_run_, {}).RemoveFiles();
  EXPECT_EQ(directory_.ReadContents("s.checkpoint"), "weights of a network");
}

}  // namespace
}  // namespace visfit
