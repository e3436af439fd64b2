#include "cli/run/interruption_guard.h"

#include <atomic>

namespace visfit {
namespace {

std::atomic<std::stop_source*> active_stop_source = nullptr;

void RequestStop(int /*signal_number*/) {
  if (std::stop_source* const stop_source = active_stop_source) stop_source->request_stop();
}

}  // namespace

InterruptionGuard::InterruptionGuard(std::stop_source& stop_source) {
  active_stop_source = &stop_source;
  struct sigaction action{};
  action.sa_handler = RequestStop;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, &previous_sigint_action_);
  sigaction(SIGTERM, &action, &previous_sigterm_action_);
}

InterruptionGuard::~InterruptionGuard() {
  sigaction(SIGINT, &previous_sigint_action_, nullptr);
  sigaction(SIGTERM, &previous_sigterm_action_, nullptr);
  active_stop_source = nullptr;
}

}  // namespace visfit
