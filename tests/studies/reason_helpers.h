#pragma once

#include <ostream>
#include <stdexcept>
#include <string>
#include <variant>

#include "visfit/studies/evidence.h"

namespace visfit {

// Returns the first reason of type `Alternative`. Throws, which fails the test, if there is none.
template <typename Alternative>
Alternative GetReason(const Verdict& verdict) {
  for (const Reason& candidate : verdict.typed_reasons) {
    if (const auto* const matching_reason = std::get_if<Alternative>(&candidate))
      return *matching_reason;
  }
  throw std::logic_error("the verdict has no reason " +
                         std::string(GetEnumName(Alternative::kCode)));
}

// GoogleTest prints values through this function.
inline void PrintTo(ReasonCode code, std::ostream* stream) { *stream << GetEnumName(code); }

}  // namespace visfit
