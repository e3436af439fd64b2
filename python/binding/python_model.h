#pragma once

#include <pybind11/pybind11.h>

#include "visfit/models/model.h"

namespace visfit {

// Returns a factory for `model`, a visfit.Model that must outlive the factory and every model that
// it makes. The caller must hold the GIL.
ModelFactory MakePythonModelFactory(pybind11::handle model);

// Raises KeyboardInterrupt in every thread that is executing a Python model. The caller must hold
// the GIL.
void InterruptPythonModels();

}  // namespace visfit
