#pragma once

#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "visfit/core/input_error.h"

namespace visfit {

struct FormulaToken {
  enum class Kind { kNumber, kName, kString, kOperator, kEnd };

  Kind kind;
  std::string_view text;  // Excludes quotes. Operators include "and", "or" and "not".
  // The byte offset in the formula.
  size_t position;
  // The value of a `kNumber` token.
  double number = 0;
};

// Returns the tokens of `formula`, of which the last is `kEnd`, or the first lexical error.
std::expected<std::vector<FormulaToken>, InputError> TryTokenizeFormula(std::string_view formula);
// Like `TryTokenizeFormula`, but throws the error.
std::vector<FormulaToken> TokenizeFormula(std::string_view formula);

// Returns an error that quotes `formula` around the byte offset `position`.
InputError MakeFormulaError(std::string_view formula, size_t position, std::string_view reason);

}  // namespace visfit
