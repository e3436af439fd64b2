#pragma once

#include <csignal>
#include <stop_token>

namespace visfit {

// Handles SIGINT and SIGTERM during its lifetime. The first delivery of each signal only requests a
// stop, and a second terminates the process. The destructor restores the previous handlers. At most
// one guard may exist at a time.
class InterruptionGuard {
 public:
  // `stop_source` must outlive the guard. Its tokens must be polled, and have no
  // `std::stop_callback`: the stop is requested from a signal handler, which is safe only while
  // `request_stop` is a lock-free update.
  explicit InterruptionGuard(std::stop_source& stop_source);
  InterruptionGuard(const InterruptionGuard&) = delete;
  InterruptionGuard& operator=(const InterruptionGuard&) = delete;
  ~InterruptionGuard();

 private:
  struct sigaction previous_sigint_action_{};
  struct sigaction previous_sigterm_action_{};
};

}  // namespace visfit
