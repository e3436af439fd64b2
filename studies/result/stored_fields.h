// Converts a struct to and from JSON by an explicit list of keys. The keys are the stored format,
// so they do not change when a member is renamed.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <tuple>

#include "visfit/core/enum_names.h"
#include "visfit/core/input_error.h"

// An enumerator is stored by its name.
template <visfit::NamedEnum Enum>
struct nlohmann::adl_serializer<Enum> {
  template <typename Json>
  static void to_json(Json& name, Enum value) {
    name = std::string(visfit::GetEnumName(value));
  }

  template <typename Json>
  static void from_json(const Json& name, Enum& value) {
    const auto text = name.template get<std::string>();
    const std::optional<Enum> parsed_value = visfit::ParseEnum<Enum>(text);
    if (!parsed_value) throw visfit::InputError("unknown value '{}'", text);
    value = *parsed_value;
  }
};

namespace visfit {

template <typename Struct, typename Member>
struct StoredField {
  const char* key;
  Member Struct::* member;
};

// Specialize this as a tuple of `StoredField`.
template <typename Struct>
inline constexpr std::nullptr_t kStoredFields = nullptr;

template <typename Struct>
concept HasStoredFields = !std::is_null_pointer_v<decltype(kStoredFields<Struct>)>;

// Throws InputError if `object` lacks `key`.
inline const nlohmann::json& GetRequiredValue(const nlohmann::json& object, const char* key) {
  const auto value_position = object.find(key);
  if (value_position == object.end()) throw InputError("the required key '{}' is missing", key);
  return *value_position;
}

// Reads the value of `key` into `value`. Throws an InputError that names the path of keys to a
// missing or mistyped value.
template <typename Value>
void ReadRequiredValue(const nlohmann::json& object, const char* key, Value& value) {
  const nlohmann::json& stored_value = GetRequiredValue(object, key);
  try {
    stored_value.get_to(value);
  } catch (const std::exception& error) {
    throw InputError("{}: {}", key, error.what());
  }
}

template <HasStoredFields Struct>
void to_json(nlohmann::json& object, const Struct& value) {
  std::apply([&](const auto&... field) { ((object[field.key] = value.*field.member), ...); },
             kStoredFields<Struct>);
}

template <HasStoredFields Struct>
void from_json(const nlohmann::json& object, Struct& value) {
  std::apply(
      [&](const auto&... field) {
        (ReadRequiredValue(object, field.key, value.*field.member), ...);
      },
      kStoredFields<Struct>);
}

}  // namespace visfit
