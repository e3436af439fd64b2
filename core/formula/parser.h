#pragma once

#include <expected>
#include <string_view>
#include <vector>

#include "core/formula/functions.h"
#include "visfit/core/formula.h"
#include "visfit/core/input_error.h"

namespace visfit {

// Parses `text` into `symbols` and `nodes`. Equal symbols and common subexpressions share one node.
// Returns the first error, after which `symbols` and `nodes` are unspecified.
std::expected<void, InputError> ParseFormula(std::string_view text, Formula::Type type,
                                             std::vector<Formula::Symbol>& symbols,
                                             std::vector<Formula::Node>& nodes);

}  // namespace visfit
