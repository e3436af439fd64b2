#pragma once

#include <functional>
#include <string>
#include <vector>

#include "visfit/core/config_table.h"
#include "visfit/models/capabilities.h"

namespace visfit {

// The product of a gain and a function of spatial frequency.
struct ContrastSensitivityFunction {
  ParameterId gain;
  // Returns the frequency response on a grid, excluding the gain, for use with
  // `ApplyFourierFilter`.
  std::function<Tensor(Tape&, SamplingGrid, const ParameterValues&)> make_filter;
  // Returns a predictor of the sensitivity at each row's `frequency`, including the gain.
  std::function<std::unique_ptr<BatchPredictor>(const Columns&)> make_predictor;
};

// Returns the names of the nine forms of Watson and Ahumada (2005, Journal of Vision 5(9)),
// best-fitting first.
std::vector<std::string> GetCsfFormNames();

// Reads the option `csf`, and declares the parameters of the selected form.
ContrastSensitivityFunction DeclareCsf(ConfigTable& config, ParameterSet& parameters);

}  // namespace visfit
