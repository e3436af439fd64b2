#pragma once

#include <string>
#include <string_view>

#include "visfit/core/config_table.h"

namespace visfit {

// Parses TOML `text`. The source location of each key is `source_name` and a line number. Throws
// InputError for invalid TOML.
ConfigTable ParseToml(std::string_view text, const std::string& source_name);

// These functions format a quoted string, a key, and a one-line "key = value" as TOML.
std::string FormatTomlString(std::string_view text);
std::string FormatTomlKey(const std::string& key);
std::string FormatTomlAssignment(const ConfigTable::Entry& entry);

}  // namespace visfit
