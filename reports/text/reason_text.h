#pragma once

#include <string>

#include "visfit/studies/evidence.h"

namespace visfit {

// Returns `reason` as a lowercase clause without a final period. A reason that concerns one
// objective starts with that objective's label if `includes_objective_label` is true.
std::string FormatReason(const Reason& reason, bool includes_objective_label);

}  // namespace visfit
