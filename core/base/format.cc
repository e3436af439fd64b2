#include "visfit/core/format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace visfit {

std::string FormatShortest(double value) {
  const double magnitude = std::abs(value);
  const bool is_fixed = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e16);
  std::array<char, 32> buffer{};
  return {buffer.data(),
          std::to_chars(buffer.data(), buffer.data() + buffer.size(), value,
                        is_fixed ? std::chars_format::fixed : std::chars_format::scientific)
              .ptr};
}

std::string internal::FormatArguments(std::string_view format, std::format_args arguments) {
  return std::vformat(format, arguments);
}

}  // namespace visfit

using visfit::internal::FormatDouble;

std::format_parse_context::iterator std::formatter<FormatDouble>::parse(
    std::format_parse_context& context) {
  has_specification_ = context.begin() != context.end() && *context.begin() != '}';
  return formatter_.parse(context);
}

std::format_context::iterator std::formatter<FormatDouble>::format(
    FormatDouble number, std::format_context& context) const {
  if (has_specification_) return formatter_.format(number.value, context);
  return std::ranges::copy(visfit::FormatShortest(number.value), context.out()).out;
}
