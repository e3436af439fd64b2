#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "visfit/core/dual.h"

namespace visfit {

// Helpers of Serialize() and Deserialize(), which convert the result of a task to and from doubles,
// the form in which results pass between MPI ranks and into checkpoints.
namespace internal {

// Calls `visit` with each member of an aggregate, a pair or a tuple.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wc++26-extensions"
template <typename Value, typename Visitor>
void ForEachMember(Value& value, const Visitor& visit) {
  auto& [... members] = value;
  (visit(members), ...);
}
#pragma GCC diagnostic pop

template <typename Value>
concept Optional = std::is_same_v<Value, std::optional<typename Value::value_type>>;

}  // namespace internal

// Appends `value` to `buffer`. It may be a number (an integer up to 2^53), an enumeration or a
// Dual, or an optional, vector, string, array, tuple or aggregate of such values.
template <typename Value>
void Serialize(const Value& value, std::vector<double>& buffer) {
  if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
    buffer.push_back(static_cast<double>(value));
  } else if constexpr (std::is_same_v<Value, Dual>) {
    Serialize(value.GetValue(), buffer);
    Serialize(value.GetPartials(), buffer);
  } else if constexpr (internal::Optional<Value>) {
    Serialize(value.has_value(), buffer);
    if (value) Serialize(*value, buffer);
  } else if constexpr (std::ranges::sized_range<Value>) {
    Serialize(std::ranges::size(value), buffer);
    for (const std::ranges::range_value_t<Value>& element : value) Serialize(element, buffer);
  } else {
    internal::ForEachMember(value, [&](const auto& member) { Serialize(member, buffer); });
  }
}

// Returns the value that Serialize() wrote at the start of `buffer`, and removes it from `buffer`.
template <typename Value>
Value Deserialize(std::span<const double>& buffer) {
  Value value{};
  if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
    value = static_cast<Value>(buffer.front());
    buffer = buffer.subspan(1);
  } else if constexpr (std::is_same_v<Value, Dual>) {
    const auto number = Deserialize<double>(buffer);
    value = Dual(number, Deserialize<std::vector<Dual::Partial>>(buffer));
  } else if constexpr (internal::Optional<Value>) {
    if (Deserialize<bool>(buffer)) value = Deserialize<typename Value::value_type>(buffer);
  } else if constexpr (std::ranges::sized_range<Value>) {
    const auto element_count = Deserialize<size_t>(buffer);
    if constexpr (requires { value.resize(element_count); }) value.resize(element_count);
    for (auto&& element : value) element = Deserialize<std::ranges::range_value_t<Value>>(buffer);
  } else {
    internal::ForEachMember(
        value, [&]<typename Member>(Member& member) { member = Deserialize<Member>(buffer); });
  }
  return value;
}

// Runs all parallel work. A task is identified by its index, loads the data that it needs, and has
// no effect but its result, so it can run in another process or be replayed from a checkpoint.
// Callers reduce the results in index order, which makes them independent of the worker count.
// Call ParallelMap() rather than RunTasks().
class Executor {
 public:
  using SerializedResult = std::vector<double>;
  using Task = std::function<SerializedResult(int index)>;

  virtual ~Executor() = default;

  // Returns the results of tasks 0 to `task_count` - 1. `checkpoint_key` names this kind of work in
  // a checkpoint. A task may run tasks itself. If tasks throw, the exception with the lowest index
  // is rethrown.
  virtual std::vector<SerializedResult> RunTasks(std::string_view checkpoint_key, int task_count,
                                                 const Task& task) const = 0;

  // Returns the number of processes that share the tasks.
  virtual int GetProcessCount() const { return 1; }
};

// The exception that unwinds the running tasks after a stop was requested.
struct CancelledError : std::runtime_error {
  CancelledError() : std::runtime_error("the run was interrupted") {}
};

// Returns an executor that runs tasks in order on the calling thread.
const Executor& GetSerialExecutor();

// Returns an executor with `thread_count` threads. A `thread_count` of 0 selects one thread for
// each core.
std::unique_ptr<Executor> MakeThreadedExecutor(int thread_count);

// Returns `task(index)` for each index below `task_count`. The task returns any type that
// Serialize() accepts, or std::monostate if it has no result.
template <typename Task, typename Result = std::invoke_result_t<const Task&, size_t>>
std::vector<Result> ParallelMap(const Executor& executor, std::string_view checkpoint_key,
                                size_t task_count, const Task& task) {
  if constexpr (std::is_same_v<Result, Executor::SerializedResult>) {
    return executor.RunTasks(checkpoint_key, static_cast<int>(task_count), std::cref(task));
  } else {
    const auto serialize_result = [&](size_t index) {
      Executor::SerializedResult buffer;
      Serialize(task(index), buffer);
      return buffer;
    };
    std::vector<Result> results;
    results.reserve(task_count);
    for (auto& buffer : ParallelMap(executor, checkpoint_key, task_count, serialize_result)) {
      const Executor::SerializedResult released_buffer = std::move(buffer);
      std::span<const double> remaining_buffer = released_buffer;
      results.push_back(Deserialize<Result>(remaining_buffer));
    }
    return results;
  }
}

// Like ParallelMap(), but schedules at most 1024 blocks of consecutive tasks. Use it for many short
// tasks, whose individual scheduling would dominate the run time.
template <typename Task, typename Result = std::invoke_result_t<const Task&, size_t>>
std::vector<Result> ParallelMapInBlocks(const Executor& executor, std::string_view checkpoint_key,
                                        size_t task_count, const Task& task) {
  constexpr size_t kMaxBlockCount = 1024;
  const size_t block_count = std::min(task_count, kMaxBlockCount);
  const auto run_block = [&](size_t block_index) {
    Executor::SerializedResult buffer;
    for (size_t index = block_index * task_count / block_count;
         index < (block_index + 1) * task_count / block_count; ++index) {
      Serialize(task(index), buffer);
    }
    return buffer;
  };
  std::vector<Result> results;
  results.reserve(task_count);
  size_t read_block_count = 0;
  for (auto& buffer : ParallelMap(executor, checkpoint_key, block_count, run_block)) {
    const Executor::SerializedResult released_buffer = std::move(buffer);
    std::span<const double> remaining_buffer = released_buffer;
    for (++read_block_count; results.size() < read_block_count * task_count / block_count;)
      results.push_back(Deserialize<Result>(remaining_buffer));
  }
  return results;
}

}  // namespace visfit
