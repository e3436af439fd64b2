#pragma once

#include <pybind11/pybind11.h>

#include <sstream>

namespace visfit {

// A stream buffer that writes its text to sys.stderr at each flush, from any thread. If a write
// fails, for example on a closed pipe, that text is discarded.
class PythonStderrBuffer final : public std::stringbuf {
  int sync() override {
    const pybind11::gil_scoped_acquire gil;
    try {
      const pybind11::object stream = pybind11::module_::import("sys").attr("stderr");
      stream.attr("write")(pybind11::bytes(str()).attr("decode")("utf-8", "replace"));
      stream.attr("flush")();
    } catch (const pybind11::error_already_set&) {
    }
    str("");
    return 0;
  }
};

}  // namespace visfit
