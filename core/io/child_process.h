#pragma once

#include <sys/types.h>

#include <expected>
#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/io/file_descriptor.h"

namespace visfit {

struct RequestFailure {
  // `kExit` also covers an output line of more than 1 GiB.
  enum class Kind { kExit, kTimeout, kUnrequestedResponse };

  Kind kind;
  std::string description;  // Continues "the program ...", as in "exited with status 3".
};

// The outcome of a program that has run to completion.
struct ProgramOutput {
  bool is_success = false;       // True if the exit status was 0.
  std::string exit_description;  // Continues "the program ...", as in "exited with status 3".
  std::string standard_output;
  std::string standard_error;
};

// A child process that exchanges lines on its standard input and output. Its standard error is
// relayed through this process, so that a closed pipe on our standard error cannot send it SIGPIPE.
// It is killed if visfit terminates.
class ChildProcess {
 public:
  using LinePredicate = std::function<bool(std::string_view)>;

  // Starts `command` without a shell. A name without a slash is looked up in PATH. Throws
  // InputError.
  ChildProcess(std::vector<std::string> command, const std::filesystem::path& working_directory);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Kills the process and all processes that it has started.
  ~ChildProcess();

  // Sends `request` as one line, and returns the next line for which `is_response` holds. Other
  // lines are copied to standard error. Returns a failure if the process exits, responds before the
  // request is sent completely, or exceeds `timeout_seconds`. After a stop is requested through
  // `stop_token`, it waits for at most `grace_period_seconds` more, and then throws CancelledError.
  std::expected<std::string, RequestFailure> SendRequest(std::string request,
                                                         const LinePredicate& is_response,
                                                         double timeout_seconds,
                                                         const std::stop_token& stop_token,
                                                         double grace_period_seconds);

  // Closes the standard input of the process, and copies its remaining output to standard error
  // until it exits or `timeout_seconds` have passed. Returns early with the first line for which
  // `is_response` holds, and otherwise returns nullopt.
  std::optional<std::string> WaitForExit(double timeout_seconds, const LinePredicate& is_response);

  // Closes the standard input of the process, waits until it exits, and returns its output, none of
  // which is relayed.
  ProgramOutput CollectOutput();

  bool HasClosedOutput() const { return !output_.read_end.IsOpen(); }

 private:
  struct Pipe {
    Pipe();

    FileDescriptor read_end;
    FileDescriptor write_end;
  };

  // Appends the available output to `buffer_`, or a line break at the end of the output. Returns
  // whether `buffer_` grew.
  bool ReadOutput();
  // Returns the available standard error of the process, which may be empty.
  std::string ReadErrors();
  // Copies the available standard error of the process to ours. Returns whether there was any.
  bool RelayErrors();
  // Removes complete lines from `buffer_` up to the first response, and returns that response.
  // Copies the other lines to standard error.
  std::optional<std::string> ExtractResponse(const LinePredicate& is_response);
  // Returns how the process ended, without its output, or nullopt while it runs.
  std::optional<ProgramOutput> PollExit() const;

  // Both ends of `input_` stay open, so that writing to a process that has exited raises no
  // SIGPIPE.
  Pipe input_;
  Pipe output_;
  Pipe errors_;
  // Nothing is written to this pipe. When it closes, the kernel kills the process group.
  Pipe parent_monitor_;
  pid_t process_id_ = 0;
  std::string buffer_;
  // The length of the prefix of `buffer_` that is known to have no line break.
  size_t scanned_byte_count_ = 0;
};

}  // namespace visfit
