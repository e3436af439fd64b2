#pragma once

#include <limits>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "visfit/core/format.h"

namespace visfit {

// An error in the user's input. The message names the file, line or field, the value and the
// violated rule. Numerical failure is never an exception: it is a NaN or a returned status.
class InputError : public std::runtime_error {
 public:
  template <typename... Arguments>
  explicit InputError(std::format_string<const Arguments&...> format, const Arguments&... arguments)
      : std::runtime_error(StrFormat(format, arguments...)) {}
};

// Returns the result of `action`. Prefixes `context` to the message of any InputError that it
// throws.
template <typename Action>
auto WithErrorContext(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError("{}: {}", context, error.what());
  }
}

// An interval of finite numbers. An infinite end is always open.
struct ValueRange {
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
  bool is_min_open = false;
  bool is_max_open = false;
};

inline constexpr ValueRange kPositiveRange = {.min = 0, .is_min_open = true};
inline constexpr ValueRange kNonNegativeRange = {.min = 0};

// Returns `value` if it is in `range`. Otherwise throws an InputError with the message
// "<location>: <key> must be in <range>, got <value>". An empty `location` is omitted. Any `advice`
// follows after a semicolon.
double CheckInRange(std::string_view location, std::string_view key, double value,
                    const ValueRange& range, std::string_view advice = "");

}  // namespace visfit
