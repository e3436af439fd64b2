#include "visfit/core/input_error.h"

#include <cmath>

namespace visfit {

double CheckInRange(std::string_view location, std::string_view key, double value,
                    const ValueRange& range, std::string_view advice) {
  const bool is_min_open = range.is_min_open || std::isinf(range.min);
  const bool is_max_open = range.is_max_open || std::isinf(range.max);
  if ((is_min_open ? value > range.min : value >= range.min) &&
      (is_max_open ? value < range.max : value <= range.max))
    return value;
  throw InputError("{}{}{} must be in {}{}, {}{}, got {}{}{}", location,
                   location.empty() ? "" : ": ", key, is_min_open ? '(' : '[', range.min, range.max,
                   is_max_open ? ')' : ']', value, advice.empty() ? "" : "; ", advice);
}

}  // namespace visfit
