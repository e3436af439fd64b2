// Structural analysis of a formula, for the selection of an optimizer. `is_variable` has one flag
// per symbol of the formula. A symbol whose flag is false is treated as a constant.
#pragma once

#include <vector>

#include "core/formula/functions.h"
#include "visfit/core/formula.h"

namespace visfit {

// Returns whether `formula` is an affine function of the flagged symbols.
bool IsLinearIn(const Formula& formula, const std::vector<bool>& is_variable);

// Returns whether `formula` may be discontinuous in the flagged symbols, which its derivatives do
// not reveal.
bool IsDiscontinuousIn(const Formula& formula, const std::vector<bool>& is_variable);

}  // namespace visfit
