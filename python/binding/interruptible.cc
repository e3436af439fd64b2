#include "python/binding/interruptible.h"

#include <future>

#include "python/binding/python_model.h"
#include "visfit/core/executor.h"

namespace visfit {

namespace py = pybind11;

py::object RunWithSignalHandling(const std::function<void(const std::stop_token&)>& task) {
  std::stop_source stop_source;
  std::future<void> task_future = std::async(std::launch::async, [&] {
    // Keeps one Python thread state for this thread, so that each model call does not create a new
    // one.
    const py::gil_scoped_acquire thread_state;
    const py::gil_scoped_release gil_release;
    task(stop_source.get_token());
  });
  const auto wait_for_task = [&] {
    const py::gil_scoped_release gil_release;
    return task_future.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  py::object signal_exception = py::none();
  while (!wait_for_task()) {
    if (PyErr_CheckSignals() == 0) continue;
    signal_exception = py::error_already_set().value();
    if (!stop_source.request_stop()) InterruptPythonModels();
  }
  try {
    task_future.get();
  } catch (const CancelledError&) {
    return signal_exception;
  }
  return signal_exception;
}

}  // namespace visfit
