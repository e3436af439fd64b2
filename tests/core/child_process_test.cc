#include "core/io/child_process.h"

#include "tests/support/helpers.h"
#include "visfit/core/executor.h"

namespace visfit {
namespace {

TEST(ChildProcess, CollectsOutputAndExitStatus) {
  const ProgramOutput output =
      ChildProcess({"sh", "-c", "printf out; printf error >&2; exit 3"}, ".").CollectOutput();
  EXPECT_FALSE(output.is_success);
  EXPECT_EQ(output.exit_description, "exited with status 3");
  EXPECT_EQ(output.standard_output, "out");
  EXPECT_EQ(output.standard_error, "error");
  EXPECT_TRUE(ChildProcess({"cat"}, ".").CollectOutput().is_success);
}

TEST(ChildProcess, WaitsForResponseOnlyDuringGracePeriodAfterStop) {
  std::stop_source stop_source;
  stop_source.request_stop();
  const auto send_request = [&](std::vector<std::string> command, double grace_period_seconds) {
    return ChildProcess(std::move(command), ".")
        .SendRequest(
            "request", [](std::string_view /*line*/) { return true; }, 60, stop_source.get_token(),
            grace_period_seconds)
        .value_or("");
  };
  EXPECT_EQ(send_request({"cat"}, 60), "request");
  EXPECT_THROW(send_request({"sleep", "60"}, 0.05), CancelledError);
}

}  // namespace
}  // namespace visfit
