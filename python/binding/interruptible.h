#pragma once

#include <pybind11/pybind11.h>

#include <functional>
#include <stop_token>

namespace visfit {

// Runs `task` on a worker thread without the GIL, while the calling thread polls Python's signal
// handlers. The first Ctrl-C requests a stop on the token that is passed to `task`, and a second
// also raises KeyboardInterrupt in running Python models. Returns the exception that a signal
// handler raised, for the caller to raise, or None. Rethrows exceptions of `task`, except
// `CancelledError`.
pybind11::object RunWithSignalHandling(const std::function<void(const std::stop_token&)>& task);

}  // namespace visfit
