#pragma once

#include "visfit/core/config_table.h"
#include "visfit/core/image.h"
#include "visfit/core/parameters.h"
#include "visfit/core/tape.h"

namespace visfit {

// The relative probability of a saccade as a function of its displacement. It reads the option
// `kernel`.
class StepKernel {
 public:
  StepKernel(ConfigTable& config, ParameterSet& parameters);

  // Returns the kernel for all offsets of up to `extent` - 1 cells, each `cell_width` pixels wide.
  // The value at zero offset is 1.
  Tensor ComputeKernel(Tape& tape, Size extent, double cell_width, const ParameterValues& p) const;

 private:
  using TabulateFunction = Tensor (*)(Tape&, Size, double, std::vector<Dual>);

  TabulateFunction tabulate_ = nullptr;
  std::vector<ParameterId> parameters_;  // The aspect ratio, then the shape parameters.
};

}  // namespace visfit
