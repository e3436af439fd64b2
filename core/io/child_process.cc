#include "core/io/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <iostream>
#include <utility>

#include "core/base/text.h"
#include "visfit/core/executor.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kChunkBytes = size_t{1} << 16;  // The default capacity of a pipe.
constexpr int kPollIntervalMilliseconds = 50;
// A process exits soon after the end of its output, so it is then polled more often.
constexpr int kExitPollIntervalMilliseconds = 1;

auto ComputeDeadline(double timeout_seconds) {
  return Clock::now() + std::chrono::duration<double>(timeout_seconds);
}

}  // namespace

ChildProcess::Pipe::Pipe() {
  std::array<int, 2> descriptors{};
  if (pipe2(descriptors.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "pipe");
  read_end = FileDescriptor(descriptors[0]);
  write_end = FileDescriptor(descriptors[1]);
}

// The process gets a separate process group, so that Ctrl-C reaches only visfit, which can then
// evaluate the best point before it kills the process.
ChildProcess::ChildProcess(std::vector<std::string> command,
                           const std::filesystem::path& working_directory) {
  if (!std::filesystem::is_directory(working_directory))
    throw InputError(
        "the program '{}' starts in the directory of its study, {}, which does not exist",
        command[0], working_directory.lexically_normal().string());
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(),
                         [](std::string& argument) { return argument.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input_.read_end.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_.write_end.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors_.write_end.get(), STDERR_FILENO);
  // With equal descriptors, this action clears FD_CLOEXEC.
  const int monitor_descriptor = parent_monitor_.read_end.get();
  posix_spawn_file_actions_adddup2(&actions, monitor_descriptor, monitor_descriptor);
  posix_spawn_file_actions_addchdir_np(&actions, working_directory.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error =
      posix_spawnp(&process_id_, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw InputError(
        "the program '{}' cannot be started: {}{}", command[0],
        std::generic_category().message(error),
        command[0].contains(' ') ? "; pass each argument as a separate list item" : "");
  // When the write end of `parent_monitor_` closes, the kernel sends SIGKILL to the process group.
  fcntl(monitor_descriptor, F_SETOWN, -process_id_);
  fcntl(monitor_descriptor, F_SETSIG, SIGKILL);
  fcntl(monitor_descriptor, F_SETFL, O_ASYNC);
  parent_monitor_.read_end = FileDescriptor();
  output_.write_end = FileDescriptor();
  errors_.write_end = FileDescriptor();
  fcntl(errors_.read_end.get(), F_SETFL, O_NONBLOCK);
  fcntl(input_.write_end.get(), F_SETFL, O_NONBLOCK);
  fcntl(output_.read_end.get(), F_SETFL, O_NONBLOCK);
}

ChildProcess::~ChildProcess() {
  kill(-process_id_, SIGKILL);
  waitpid(process_id_, nullptr, 0);
  RelayErrors();
}

std::string ChildProcess::ReadErrors() {
  std::array<char, kChunkBytes> chunk;
  const ssize_t byte_count = read(errors_.read_end.get(), chunk.data(), chunk.size());
  if (byte_count == 0) errors_.read_end = FileDescriptor();
  return byte_count > 0 ? std::string(chunk.data(), byte_count) : "";
}

bool ChildProcess::RelayErrors() {
  const std::string errors = ReadErrors();
  if (!errors.empty()) std::cerr << errors;
  return !errors.empty();
}

bool ChildProcess::ReadOutput() {
  std::array<char, kChunkBytes> chunk;
  const ssize_t byte_count = read(output_.read_end.get(), chunk.data(), chunk.size());
  if (byte_count > 0) buffer_.append(chunk.data(), byte_count);
  if (byte_count != 0) return byte_count > 0;
  // The last line of the output may lack its line break.
  output_.read_end = FileDescriptor();
  buffer_ += '\n';
  return true;
}

std::optional<std::string> ChildProcess::ExtractResponse(const LinePredicate& is_response) {
  for (size_t line_end_index = 0;
       (line_end_index = buffer_.find('\n', scanned_byte_count_)) != std::string::npos;) {
    std::string line(TrimWhitespace(std::string_view(buffer_).substr(0, line_end_index)));
    buffer_.erase(0, line_end_index + 1);
    scanned_byte_count_ = 0;
    if (is_response(line)) return line;
    if (!line.empty()) std::cerr << ReplaceControlCharacters(std::move(line)) + '\n';
  }
  scanned_byte_count_ = buffer_.size();
  return {};
}

// WNOWAIT keeps the process ID reserved until the destructor has killed the process group.
std::optional<ProgramOutput> ChildProcess::PollExit() const {
  siginfo_t status{};
  if (waitid(P_PID, process_id_, &status, WEXITED | WNOHANG | WNOWAIT) != 0)
    return ProgramOutput{/*is_success=*/false, "exited"};
  if (status.si_pid == 0) return {};
  if (status.si_code == CLD_EXITED)
    return ProgramOutput{status.si_status == 0,
                         StrFormat("exited with status {}", status.si_status)};
  return ProgramOutput{
      /*is_success=*/false,
      StrFormat("was terminated by signal {} ({})", status.si_status, strsignal(status.si_status))};
}

std::expected<std::string, RequestFailure> ChildProcess::SendRequest(
    std::string request, const LinePredicate& is_response, double timeout_seconds,
    const std::stop_token& stop_token, double grace_period_seconds) {
  using enum RequestFailure::Kind;
  constexpr size_t kMaxLineBytes = size_t{1} << 30;
  const auto deadline = ComputeDeadline(timeout_seconds);
  // `grace_deadline` is reset in each iteration until a stop is requested.
  auto grace_deadline = ComputeDeadline(grace_period_seconds);
  request += '\n';
  std::string_view unsent_bytes = request;
  for (bool is_first_pass = true;; is_first_pass = false) {
    if (!stop_token.stop_requested()) {
      grace_deadline = ComputeDeadline(grace_period_seconds);
    } else if (Clock::now() >= grace_deadline) {
      throw CancelledError();
    }
    // The exit is tested before the read, so that the output that precedes it is not missed.
    const std::optional<ProgramOutput> outcome = is_first_pass ? std::nullopt : PollExit();
    const bool has_output = ReadOutput();
    if (std::optional<std::string> response = ExtractResponse(is_response)) {
      if (unsent_bytes.empty()) return *std::move(response);
      return std::unexpected(
          RequestFailure{kUnrequestedResponse,
                         StrFormat("printed the response '{:.80}' without a request", *response)});
    }
    if (outcome && !has_output)
      return std::unexpected(RequestFailure{kExit, outcome->exit_description});
    if (buffer_.size() > kMaxLineBytes)
      return std::unexpected(RequestFailure{kExit, "printed a line of more than 1 GiB"});
    if (Clock::now() >= deadline)
      return std::unexpected(RequestFailure{
          kTimeout, StrFormat("did not respond within the timeout of {:g} s", timeout_seconds)});
    if (!unsent_bytes.empty())
      unsent_bytes.remove_prefix(std::max<ssize_t>(
          write(input_.write_end.get(), unsent_bytes.data(), unsent_bytes.size()), 0));
    std::array<pollfd, 3> events = {{{output_.read_end.get(), POLLIN, 0},
                                     {errors_.read_end.get(), POLLIN, 0},
                                     {input_.write_end.get(), POLLOUT, 0}}};
    poll(events.data(), unsent_bytes.empty() ? 2 : 3,
         output_.read_end.IsOpen() ? kPollIntervalMilliseconds : kExitPollIntervalMilliseconds);
    if (events[1].revents != 0) RelayErrors();
  }
}

std::optional<std::string> ChildProcess::WaitForExit(double timeout_seconds,
                                                     const LinePredicate& is_response) {
  input_.write_end = FileDescriptor();
  for (const auto deadline = ComputeDeadline(timeout_seconds); Clock::now() < deadline;) {
    const bool has_exited = PollExit().has_value();
    const bool has_output = ReadOutput();
    if (std::optional<std::string> response = ExtractResponse(is_response)) return response;
    if (RelayErrors() || has_output) continue;
    if (has_exited) break;
    poll(nullptr, 0, kExitPollIntervalMilliseconds);
  }
  return {};
}

// This function does not wait for the end of the output, because a subprocess may keep the pipes
// open.
ProgramOutput ChildProcess::CollectOutput() {
  input_.write_end = FileDescriptor();
  for (std::string all_errors;;) {
    std::optional<ProgramOutput> outcome = PollExit();
    const bool has_output = ReadOutput();
    const std::string errors = ReadErrors();
    all_errors += errors;
    if (has_output || !errors.empty()) continue;
    if (outcome) {
      // Removes the line break that `ReadOutput` appended.
      if (HasClosedOutput() && !buffer_.empty()) buffer_.pop_back();
      outcome->standard_output = std::exchange(buffer_, {});
      outcome->standard_error = std::move(all_errors);
      return *std::move(outcome);
    }
    std::array<pollfd, 2> events = {
        {{output_.read_end.get(), POLLIN, 0}, {errors_.read_end.get(), POLLIN, 0}}};
    poll(events.data(), events.size(),
         HasClosedOutput() ? kExitPollIntervalMilliseconds : kPollIntervalMilliseconds);
  }
}

}  // namespace visfit
