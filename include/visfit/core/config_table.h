#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "visfit/core/enum_names.h"
#include "visfit/core/input_error.h"

namespace visfit {

using ConfigScalar = std::variant<double, std::string>;

// One table of a study file, with the source location of each entry.
//
// Each getter takes a `key` and its `description`, and records both in `GetSettings()`. That call
// is the only declaration of an option: it supplies the text of `visfit list`, the settings stored
// in the result, and the keys that `RejectUnknownKeys` accepts. A value of the wrong type or
// outside its range throws InputError.
class ConfigTable {
 public:
  struct Entry;
  using Value = std::variant<bool, double, std::string, std::vector<Entry>, ConfigTable>;

  // The record of one key that a getter has read.
  struct Setting {
    std::string key;
    // Empty if the key is absent and has no default, or if it was read by `GetTable`,
    // `GetTableList` or `GetScalarList`.
    std::string value;
    std::string description;
  };

  // `source_location`, such as "study.toml:12", prefixes error messages about the whole table.
  ConfigTable(std::string source_location, std::vector<Entry> entries);
  // Constructs an empty table with no source location, which is used to list options.
  ConfigTable();

  bool GetBool(std::string_view key, bool default_value, std::string_view description);
  double GetPositiveDouble(std::string_view key, double default_value,
                           std::string_view description);
  // Throws InputError for NaN.
  std::optional<double> GetDouble(std::string_view key, std::string_view description);
  std::optional<double> GetDoubleInRange(std::string_view key, const ValueRange& range,
                                         std::string_view description);
  // The value must be an integer in [`min_value`, 2^53).
  std::optional<int64_t> GetInt64(std::string_view key, int64_t min_value,
                                  std::string_view description);
  // The value must be an integer in the closed range [`limits.first`, `limits.second`].
  std::optional<int> GetInt(std::string_view key, std::pair<int, int> limits,
                            std::string_view description);
  std::optional<std::string> GetString(std::string_view key, std::string_view description);
  // Throws InputError if `key` is absent, except that a table without a source location, such as a
  // default-constructed one, returns nullopt.
  std::optional<std::string> GetRequiredString(std::string_view key, std::string_view description);
  // Returns the element of `choices` that matches the value case-insensitively. The default is
  // `choices[0]`.
  std::string GetChoice(std::string_view key, std::span<const std::string> choices,
                        std::string_view description);
  // Like `GetChoice`, with `kEnumNames<Enum>` as the choices. The default is the first enumerator.
  template <NamedEnum Enum>
  Enum GetEnum(std::string_view key, std::string_view description) {
    const std::vector<std::string> names(kEnumNames<Enum>.begin(), kEnumNames<Enum>.end());
    return ParseEnum<Enum>(GetChoice(key, names, description)).value_or(Enum{});
  }
  std::optional<ConfigScalar> GetScalar(std::string_view key, std::string_view description);
  // The list getters treat a single value as a list of one element, and an absent key as an empty
  // list.
  std::vector<ConfigScalar> GetScalarList(std::string_view key, std::string_view description);
  // Throws InputError unless all values are finite.
  std::vector<double> GetDoubleList(std::string_view key, std::string_view description);
  std::vector<std::string> GetStringList(std::string_view key, std::string_view description);
  std::vector<ConfigTable> GetTableList(std::string_view key);
  // Returns an empty table if `key` is absent.
  ConfigTable GetTable(std::string_view key, std::string_view description = "");

  bool HasKey(std::string_view key) const { return FindEntry(key) != nullptr; }
  // Throws InputError for the first key that no getter has read.
  void RejectUnknownKeys() const;

  // Returns the source location of `key`, or that of the table if `key` is absent.
  std::string GetSourceLocation(std::string_view key) const;
  std::span<const Entry> GetEntries() const;
  const std::vector<Setting>& GetSettings() const { return settings_; }
  // Returns a table with no recorded settings. It has the entries of this table, and one entry for
  // each default value that a getter has returned so far.
  ConfigTable ResolveDefaults() const;

 private:
  const Entry* FindEntry(std::string_view key) const;
  std::optional<double> GetIntegralDouble(std::string_view key, const ValueRange& range,
                                          std::string_view description);
  template <typename T>
  std::optional<T> GetOrDefault(std::string_view key, std::string_view description,
                                std::optional<T> default_value);
  template <typename T>
  std::vector<T> GetList(std::string_view key, std::string_view description);

  std::string source_location_;
  std::vector<Entry> entries_;
  std::vector<Entry> default_entries_;
  std::vector<Setting> settings_;
};

struct ConfigTable::Entry {
  std::string key;
  std::string source_location;
  Value value;
};

}  // namespace visfit
