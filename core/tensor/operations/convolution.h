// Short one-dimensional filters with arbitrary taps. The input must be constant, or
// `std::logic_error` is thrown. Borders repeat the edge sample. The tap count is odd, the center
// tap weights the sample itself, and later taps weight later samples (the taps are not flipped).
#pragma once

#include <vector>

#include "visfit/core/tape.h"

namespace visfit {

Tensor ConvolveVertical(const Tensor& x, std::vector<float> taps);
Tensor ConvolveHorizontal(const Tensor& x, std::vector<float> taps);

}  // namespace visfit
