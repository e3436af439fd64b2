#include "visfit/core/executor.h"

#include "tests/support/helpers.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

class ExecutorContract : public testing::TestWithParam<int> {
 protected:
  std::unique_ptr<Executor> executor_ = MakeThreadedExecutor(GetParam());
};

TEST_P(ExecutorContract, PreservesResultOrderInNestedCalls) {
  const std::vector<size_t> results = ParallelMap(*executor_, "outer", 50, [&](size_t outer_index) {
    return ParallelMap(*executor_, "inner", 3,
                       [=](size_t inner_index) { return 10 * outer_index + inner_index; })[2];
  });
  ASSERT_EQ(results.size(), 50);
  for (size_t i = 0; i < 50; ++i) EXPECT_EQ(results[i], 10 * i + 2);
  EXPECT_TRUE(executor_->RunTasks("empty", 0, nullptr).empty());
}

TEST_P(ExecutorContract, RethrowsExceptionOfLowestTaskIndex) {
  const auto task = [](size_t index) {
    if (index >= 7) throw InputError("task {}", index);
    return std::monostate();
  };
  EXPECT_EQ(CaptureInputError([&] { ParallelMap(*executor_, "failing", 100, task); }), "task 7");
}

TEST_P(ExecutorContract, ReturnsTypedResultsFromBlocks) {
  struct TaskResult {
    std::string name;
    std::optional<Dual> value;
  };
  const auto task = [](size_t index) {
    TaskResult result{std::to_string(index)};
    if (index % 2 == 1) result.value = Dual::MakeVariable(0.5, static_cast<int>(index), 3);
    return result;
  };
  const std::vector<TaskResult> results = ParallelMapInBlocks(*executor_, "blocks", 2500, task);
  ASSERT_EQ(results.size(), 2500);
  for (int i = 0; i < 2500; ++i) {
    EXPECT_EQ(results[i].name, std::to_string(i));
    EXPECT_EQ(results[i].value.has_value(), i % 2 == 1);
    EXPECT_EQ(results[i].value.value_or(Dual()).GetDerivative(i), i % 2 == 1 ? 3 : 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Threads, ExecutorContract, testing::Values(1, 4));

}  // namespace
}  // namespace visfit
