#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

namespace visfit {

// The names of an enumeration's values in study files and stored results. Specialize it as a
// std::array in the order of the enumerators, which must count up from 0:
//
//   template <>
//   inline constexpr std::array kEnumNames<Outcome> = {"accepted", "refuted", "inconclusive"};
template <typename Enum>
inline constexpr std::nullptr_t kEnumNames = nullptr;

template <typename Enum>
concept NamedEnum = std::is_enum_v<Enum> && !std::is_null_pointer_v<decltype(kEnumNames<Enum>)>;

template <NamedEnum Enum>
constexpr std::string_view GetEnumName(Enum value) {
  return kEnumNames<Enum>.at(std::to_underlying(value));
}

// Returns the enumerator whose name is exactly `name`, if there is one.
template <NamedEnum Enum>
constexpr std::optional<Enum> ParseEnum(std::string_view name) {
  const auto matching_name = std::ranges::find(kEnumNames<Enum>, name);
  if (matching_name == kEnumNames<Enum>.end()) return std::nullopt;
  return static_cast<Enum>(matching_name - kEnumNames<Enum>.begin());
}

}  // namespace visfit
