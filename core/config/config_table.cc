#include "visfit/core/config_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "core/base/text.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

std::string_view GetTypeName(const ConfigTable::Value& value) {
  constexpr std::array kTypeNames = {"true or false", "a number", "a string", "a list", "a table"};
  return kTypeNames.at(value.index());
}

template <typename T>
const T& GetTypedValue(const ConfigTable::Entry& entry) {
  const T* const value = std::get_if<T>(&entry.value);
  if (value == nullptr) {
    throw InputError("{}: '{}' must be {}, got {}", entry.source_location, entry.key,
                     GetTypeName(T()), GetTypeName(entry.value));
  }
  return *value;
}

ConfigScalar ToConfigScalar(const ConfigTable::Entry& entry) {
  if (const auto* const text = std::get_if<std::string>(&entry.value)) return *text;
  return GetTypedValue<double>(entry);
}

}  // namespace

ConfigTable::ConfigTable(std::string source_location, std::vector<Entry> entries)
    : source_location_(std::move(source_location)), entries_(std::move(entries)) {}

ConfigTable::ConfigTable() = default;

std::span<const ConfigTable::Entry> ConfigTable::GetEntries() const { return entries_; }

const ConfigTable::Entry* ConfigTable::FindEntry(std::string_view key) const {
  const auto matching_entry = std::ranges::find(entries_, key, &Entry::key);
  return matching_entry == entries_.end() ? nullptr : &*matching_entry;
}

std::string ConfigTable::GetSourceLocation(std::string_view key) const {
  const Entry* const entry = FindEntry(key);
  return entry == nullptr ? source_location_ : entry->source_location;
}

template <typename T>
std::optional<T> ConfigTable::GetOrDefault(std::string_view key, std::string_view description,
                                           std::optional<T> default_value) {
  const Entry* const entry = FindEntry(key);
  std::optional<T> value = entry == nullptr ? std::move(default_value) : GetTypedValue<T>(*entry);
  Setting& setting =
      settings_.emplace_back(Setting{std::string(key), "", std::string(description)});
  if constexpr (!std::is_same_v<T, ConfigTable>) {
    if (value) setting.value = StrFormat("{}", *value);
    if (value && entry == nullptr)
      default_entries_.push_back({std::string(key), source_location_, *value});
  }
  return value;
}

template <typename T>
std::vector<T> ConfigTable::GetList(std::string_view key, std::string_view description) {
  settings_.push_back({std::string(key), "", std::string(description)});
  const Entry* const entry = FindEntry(key);
  if (entry == nullptr) return {};
  const auto* const list = std::get_if<std::vector<Entry>>(&entry->value);
  std::vector<T> items;
  for (const Entry& item : list == nullptr ? std::span(entry, 1) : std::span(*list)) {
    if constexpr (std::is_same_v<T, ConfigScalar>) {
      items.push_back(ToConfigScalar(item));
    } else {
      items.push_back(GetTypedValue<T>(item));
    }
  }
  return items;
}

bool ConfigTable::GetBool(std::string_view key, bool default_value, std::string_view description) {
  return GetOrDefault<bool>(key, description, default_value).value_or(default_value);
}

double ConfigTable::GetPositiveDouble(std::string_view key, double default_value,
                                      std::string_view description) {
  const double value =
      GetOrDefault<double>(key, description, default_value).value_or(default_value);
  return CheckInRange(GetSourceLocation(key), key, value, kPositiveRange);
}

std::optional<double> ConfigTable::GetDouble(std::string_view key, std::string_view description) {
  const std::optional<double> value = GetOrDefault<double>(key, description, {});
  if (value && std::isnan(*value))
    throw InputError("{}: {} must be a number, got nan", GetSourceLocation(key), key);
  return value;
}

std::optional<double> ConfigTable::GetDoubleInRange(std::string_view key, const ValueRange& range,
                                                    std::string_view description) {
  const std::optional<double> value = GetOrDefault<double>(key, description, {});
  if (value) CheckInRange(GetSourceLocation(key), key, *value, range);
  return value;
}

std::optional<double> ConfigTable::GetIntegralDouble(std::string_view key, const ValueRange& range,
                                                     std::string_view description) {
  const std::optional<double> value = GetDoubleInRange(key, range, description);
  if (value && *value != std::round(*value))
    throw InputError("{}: {} must be an integer, got {}", GetSourceLocation(key), key, *value);
  return value;
}

std::optional<int64_t> ConfigTable::GetInt64(std::string_view key, int64_t min_value,
                                             std::string_view description) {
  constexpr double kExactIntegerLimit = 0x1p53;
  const ValueRange range = {
      .min = static_cast<double>(min_value), .max = kExactIntegerLimit, .is_max_open = true};
  return GetIntegralDouble(key, range, description).transform([](double value) {
    return static_cast<int64_t>(value);
  });
}

std::optional<int> ConfigTable::GetInt(std::string_view key, std::pair<int, int> limits,
                                       std::string_view description) {
  const ValueRange range = {.min = static_cast<double>(limits.first),
                            .max = static_cast<double>(limits.second)};
  return GetIntegralDouble(key, range, description).transform([](double value) {
    return static_cast<int>(value);
  });
}

std::optional<std::string> ConfigTable::GetString(std::string_view key,
                                                  std::string_view description) {
  return GetOrDefault<std::string>(key, description, {});
}

std::optional<std::string> ConfigTable::GetRequiredString(std::string_view key,
                                                          std::string_view description) {
  if (std::optional<std::string> text = GetString(key, description);
      text || source_location_.empty())
    return text;
  for (const Entry& entry : entries_) {
    if (IsLikelyTypo(entry.key, key) &&
        std::ranges::count(settings_, entry.key, &Setting::key) == 0) {
      throw InputError("{}: unknown key '{}'; did you mean '{}'?", entry.source_location, entry.key,
                       key);
    }
  }
  throw InputError("{}: '{}' is missing: {}", source_location_, key, description);
}

std::string ConfigTable::GetChoice(std::string_view key, std::span<const std::string> choices,
                                   std::string_view description) {
  const std::string requested_choice =
      GetOrDefault<std::string>(key, StrFormat("{}: {}", description, JoinStrings(choices)),
                                choices[0])
          .value_or("");
  const auto matching_choice =
      std::ranges::find(choices, ToLowercase(requested_choice), ToLowercase);
  if (matching_choice == choices.end()) {
    throw InputError("{0}: invalid value '{2}' for '{1}'; {3}", GetSourceLocation(key), key,
                     requested_choice, FormatSuggestion(requested_choice, choices));
  }
  return *matching_choice;
}

std::optional<ConfigScalar> ConfigTable::GetScalar(std::string_view key,
                                                   std::string_view description) {
  const Entry* const entry = FindEntry(key);
  if (entry != nullptr && std::holds_alternative<std::string>(entry->value))
    return GetString(key, description);
  return GetDouble(key, description);
}

std::vector<ConfigScalar> ConfigTable::GetScalarList(std::string_view key,
                                                     std::string_view description) {
  return GetList<ConfigScalar>(key, description);
}

std::vector<double> ConfigTable::GetDoubleList(std::string_view key, std::string_view description) {
  std::vector<double> numbers = GetList<double>(key, description);
  for (const double number : numbers) CheckInRange(GetSourceLocation(key), key, number, {});
  settings_.back().value = numbers | std::views::transform(FormatShortest) |
                           std::views::join_with(std::string_view("; ")) |
                           std::ranges::to<std::string>();
  return numbers;
}

std::vector<std::string> ConfigTable::GetStringList(std::string_view key,
                                                    std::string_view description) {
  std::vector<std::string> strings = GetList<std::string>(key, description);
  settings_.back().value = JoinStrings(strings, "; ");
  return strings;
}

std::vector<ConfigTable> ConfigTable::GetTableList(std::string_view key) {
  return GetList<ConfigTable>(key, "");
}

ConfigTable ConfigTable::GetTable(std::string_view key, std::string_view description) {
  return GetOrDefault<ConfigTable>(key, description, {})
      .value_or(ConfigTable(source_location_, {}));
}

ConfigTable ConfigTable::ResolveDefaults() const {
  ConfigTable resolved_config(source_location_, entries_);
  for (const Entry& entry : default_entries_) {
    if (!resolved_config.HasKey(entry.key)) resolved_config.entries_.push_back(entry);
  }
  return resolved_config;
}

void ConfigTable::RejectUnknownKeys() const {
  std::vector<std::string> known_keys;
  known_keys.reserve(settings_.size());
  for (const Setting& setting : settings_) known_keys.push_back(setting.key);
  for (const Entry& entry : entries_) {
    if (std::ranges::count(known_keys, entry.key) == 0) {
      throw InputError("{}: unknown key '{}'; {}", entry.source_location, entry.key,
                       FormatSuggestion(entry.key, known_keys));
    }
  }
}

}  // namespace visfit
