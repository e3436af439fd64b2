#pragma once

#include <format>
#include <string>
#include <string_view>

namespace visfit {

// Returns the shortest text that parses back to `value`. It has an exponent only if 0 < |`value`| <
// 1e-4 or |`value`| >= 1e16, whereas std::format writes 100000 as 1e+05. Stored settings depend on
// this form.
std::string FormatShortest(double value);

namespace internal {

// A double that the replacement field `{}` writes with FormatShortest().
struct FormatDouble {
  double value;
};

template <typename Value>
decltype(auto) WrapFormatArgument(const Value& value) {
  if constexpr (std::is_same_v<Value, double>) {
    return FormatDouble{value};
  } else {
    return value;
  }
}

std::string FormatArguments(std::string_view format, std::format_args arguments);

}  // namespace internal

// Like std::format, but `{}` writes a double with FormatShortest(). The formatting code is compiled
// once, which saves about three seconds of compile time for each source file that calls it.
template <typename... Arguments>
std::string StrFormat(std::format_string<const Arguments&...> format,
                      const Arguments&... arguments) {
  return [&](const auto&... wrapped_arguments) {
    return internal::FormatArguments(format.get(), std::make_format_args(wrapped_arguments...));
  }(internal::WrapFormatArgument(arguments)...);
}

}  // namespace visfit

template <>
struct std::formatter<visfit::internal::FormatDouble> {
  std::format_parse_context::iterator parse(std::format_parse_context& context);
  std::format_context::iterator format(visfit::internal::FormatDouble number,
                                       std::format_context& context) const;

 private:
  std::formatter<double> formatter_;
  bool has_specification_ = false;
};
