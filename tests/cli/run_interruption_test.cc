// Tests interrupted and resumed runs by starting the visfit executable as a child process.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/format.h"
#include "visfit/reports/report_format.h"
#include "visfit/studies/study_result.h"

namespace visfit {
namespace {

using testing::HasSubstr;
namespace fs = std::filesystem;

class RunInterruptionTest : public testing::Test {
 protected:
  RunInterruptionTest() {
    directory_.WriteQualityDataset(4, 3, {64, 64});
    directory_.WriteFile("s.toml",
                         MakeModelToml("cascade") + MakeOpinionScoresToml("scores.csv") +
                             "[optimizer]\nmax_gradients = 12\n" +
                             MakeExploreToml("sweep", "parameter = 'csf.high'\npoints = 12"));
  }

  // Starts `visfit explore` with a file size limit of `max_file_bytes`, and returns its process ID.
  // Its standard error is redirected to the file `err`.
  pid_t StartProcess(const std::string& extra_arguments,
                     rlim_t max_file_bytes = RLIM_INFINITY) const {
    const std::string command = StrFormat("cd '{}' && exec '{}' explore s.toml --quiet {} 2>err",
                                          directory_ / "", VISFIT_PROGRAM, extra_arguments);
    const pid_t child_pid = fork();
    if (child_pid != 0) return child_pid;
    const rlimit limit{max_file_bytes, max_file_bytes};
    if (max_file_bytes != RLIM_INFINITY) setrlimit(RLIMIT_FSIZE, &limit);
    _exit(execl("/bin/sh", "sh", "-c", command.c_str(), nullptr));
  }
  // Returns the exit status of the process, or -1 if a signal terminated it.
  static int WaitForExit(pid_t child_pid) {
    int status = 0;
    waitpid(child_pid, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }
  // Starts a run, sends it `signal_number` once its checkpoint has `checkpoint_bytes` bytes, and
  // returns the result of `WaitForExit`. Returns 0 if the run ends before that.
  int RunUntilSignal(const std::string& extra_arguments, uintmax_t checkpoint_bytes,
                     int signal_number) const {
    const pid_t child_pid = StartProcess(extra_arguments);
    for (std::error_code file_error;
         fs::file_size(directory_ / "s.checkpoint", file_error) < checkpoint_bytes || file_error;) {
      if (waitpid(child_pid, nullptr, WNOHANG) != 0) return 0;
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    kill(child_pid, signal_number);
    return WaitForExit(child_pid);
  }

  nlohmann::json ReadResultWithoutTimings() const {
    nlohmann::json flattened_json =
        nlohmann::json::parse(MakeBuiltinReportFormats().GetEntry("json").format_result(
                                  ReadResult(directory_ / "s.h5")))
            .flatten();
    for (auto item = flattened_json.begin(); item != flattened_json.end(); ++item) {
      if (item.key().ends_with("seconds")) *item = 0;
    }
    return flattened_json;
  }

  TemporaryDirectory directory_;
};

TEST_F(RunInterruptionTest, ResumeAfterKillReproducesUninterruptedResult) {
  ASSERT_EQ(WaitForExit(StartProcess("")), 0);
  const nlohmann::json expected_result = ReadResultWithoutTimings();
  EXPECT_EQ(RunUntilSignal("", 3000, SIGKILL), -1);
  for (const uintmax_t checkpoint_bytes : {9000, 20000}) {
    EXPECT_EQ(RunUntilSignal("--resume", checkpoint_bytes, SIGKILL), -1);
    EXPECT_TRUE(ReadResultWithoutTimings() == expected_result);
    // Truncation simulates a kill in the middle of writing a record.
    fs::resize_file(directory_ / "s.checkpoint", fs::file_size(directory_ / "s.checkpoint") - 13);
  }
  fs::remove(directory_ / "s.h5");
  ASSERT_EQ(WaitForExit(StartProcess("--resume --threads 3")), 0);
  EXPECT_TRUE(ReadResultWithoutTimings() == expected_result);
  EXPECT_FALSE(fs::exists(directory_ / "s.checkpoint"));
}

TEST_F(RunInterruptionTest, InterruptSavesBestResultAsUnfinished) {
  EXPECT_EQ(RunUntilSignal("", 12000, SIGINT), 1);
  EXPECT_THAT(directory_.ReadContents("err"), HasSubstr("--resume"));
  const StudyResult interrupted_result = ReadResult(directory_ / "s.h5");
  EXPECT_EQ(interrupted_result.state, RunState::kUnfinished);
  EXPECT_EQ(interrupted_result.fits[0].verdict.model_outcome, Outcome::kInconclusive);
  EXPECT_EQ(interrupted_result.fits[0].cost,
            interrupted_result.fits[0].optimization.trace.back().cost);
  ASSERT_EQ(WaitForExit(StartProcess("--resume")), 0);
  EXPECT_LT(ReadResult(directory_ / "s.h5").fits[0].cost, interrupted_result.fits[0].cost);
  // An unfinished result must not replace a finished one.
  EXPECT_EQ(RunUntilSignal("", 12000, SIGTERM), 1);
  EXPECT_EQ(ReadResult(directory_ / "s.h5").state, RunState::kFinished);
  EXPECT_EQ(ReadResult(directory_ / "s.unfinished.h5").state, RunState::kUnfinished);
}

TEST_F(RunInterruptionTest, RejectsResumeAfterInputChange) {
  RunUntilSignal("", 3000, SIGKILL);
  const auto expect_resume_error = [&](const std::string& extra_arguments,
                                       const std::string& changed_input) {
    EXPECT_EQ(WaitForExit(StartProcess("--resume " + extra_arguments)), 2);
    EXPECT_THAT(directory_.ReadContents("err"), HasSubstr(changed_input + " has changed"));
  };
  expect_resume_error("--seed 5", "the seed");
  directory_.WriteFile("d1_2.png", MakeTestImage({64, 64}, 1, 1));
  expect_resume_error("", "d1_2.png");
  directory_.WriteFile("s.toml", directory_.ReadContents("s.toml") + "refit = true\n");
  expect_resume_error("", "the study");
}

TEST_F(RunInterruptionTest, WriteFailurePreservesPreviousResult) {
  ASSERT_EQ(WaitForExit(StartProcess("")), 0);
  const std::string previous_contents = directory_.ReadContents("s.h5");
  for (const rlim_t max_file_bytes : {2000, 150000, 2000000}) {
    EXPECT_EQ(WaitForExit(StartProcess("--seed 2", max_file_bytes)), 1);
    EXPECT_THAT(directory_.ReadContents("err"), HasSubstr("cannot be written: File too large"));
    EXPECT_TRUE(directory_.ReadContents("s.h5") == previous_contents);
  }
}

}  // namespace
}  // namespace visfit
