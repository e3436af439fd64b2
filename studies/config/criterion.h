#pragma once

#include <string>

#include "visfit/core/formula.h"

namespace visfit {

// An acceptance criterion: a condition on the statistics of an objective.
struct Criterion {
  std::string text;  // As written in the study file.
  Formula formula;   // With named criteria expanded.
};

// Parses `text` and expands its named criteria. If `accepts_short_names` is true, their short names
// are expanded too. Throws InputError if `text` is not a valid condition.
Criterion ParseCriterion(const std::string& text, bool accepts_short_names = false);

// Returns whether `text` is a condition rather than a numeric formula: it contains a comparison
// operator or a named criterion outside the arguments of `if`.
bool IsCondition(const std::string& text);

}  // namespace visfit
