#include "core/config/toml_file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "core/base/text.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

constexpr int kMaxNestingDepth = 16;
// Limits the nesting of a dotted key, which the parser expands before the depth can be checked.
constexpr size_t kMaxLineLength = 25000;

std::string FormatSourceLocation(const toml::source_region& region) {
  return StrFormat("{}:{}", region.path ? *region.path : "", region.begin.line);
}

ConfigTable::Entry ConvertNode(const std::string& key, const toml::node& node, int depth);

ConfigTable ConvertTable(const toml::table& table, int depth) {
  std::vector<std::pair<std::string, const toml::node*>> nodes;
  for (const auto& [key, node] : table) nodes.emplace_back(key.str(), &node);
  std::ranges::sort(nodes, [](const auto& a, const auto& b) {
    return a.second->source().begin < b.second->source().begin;
  });
  std::vector<ConfigTable::Entry> entries;
  entries.reserve(nodes.size());
  for (const auto& [key, node] : nodes) entries.push_back(ConvertNode(key, *node, depth + 1));
  return {FormatSourceLocation(table.source()), std::move(entries)};
}

ConfigTable::Entry ConvertNode(const std::string& key, const toml::node& node, int depth) {
  const std::string source_location = FormatSourceLocation(node.source());
  if (depth > kMaxNestingDepth)
    throw InputError("{}: tables and lists nest deeper than the limit of {}", source_location,
                     kMaxNestingDepth);
  if (const auto* boolean = node.as_boolean()) return {key, source_location, boolean->get()};
  if (const auto* integer = node.as_integer())
    return {key, source_location, static_cast<double>(integer->get())};
  if (const auto* number = node.as_floating_point()) return {key, source_location, number->get()};
  if (const auto* text = node.as_string()) return {key, source_location, text->get()};
  if (const auto* table = node.as_table())
    return {key, source_location, ConvertTable(*table, depth)};
  const auto* list = node.as_array();
  if (list == nullptr)
    throw InputError("{}: '{}' is a date or a time, which is not supported; put it in quotes",
                     source_location, key);
  std::vector<ConfigTable::Entry> items;
  for (const toml::node& item : *list) items.push_back(ConvertNode(key, item, depth + 1));
  return {key, source_location, std::move(items)};
}

std::string FormatTomlValue(const ConfigTable::Entry& entry) {
  std::vector<std::string> items;
  if (const auto* const table = std::get_if<ConfigTable>(&entry.value)) {
    std::ranges::transform(table->GetEntries(), std::back_inserter(items), FormatTomlAssignment);
    return StrFormat("{{ {} }}", JoinStrings(items));
  }
  if (const auto* const list = std::get_if<std::vector<ConfigTable::Entry>>(&entry.value)) {
    std::ranges::transform(*list, std::back_inserter(items), FormatTomlValue);
    return StrFormat("[{}]", JoinStrings(items));
  }
  if (const auto* const text = std::get_if<std::string>(&entry.value))
    return FormatTomlString(*text);
  const bool* const boolean = std::get_if<bool>(&entry.value);
  return boolean != nullptr ? StrFormat("{}", *boolean)
                            : StrFormat("{}", std::get<double>(entry.value));
}

}  // namespace

ConfigTable ParseToml(std::string_view text, const std::string& source_name) {
  std::istringstream lines{std::string(text)};
  int line_number = 1;
  for (std::string line; std::getline(lines, line); ++line_number) {
    if (line.size() > kMaxLineLength)
      throw InputError("{}:{}: the line is longer than the limit of {} bytes, got {}", source_name,
                       line_number, kMaxLineLength, line.size());
  }
  try {
    return ConvertTable(toml::parse(text, source_name), 0);
  } catch (const toml::parse_error& error) {
    throw InputError("{}:{}:{}: {}", source_name, error.source().begin.line,
                     error.source().begin.column, error.description());
  }
}

std::string FormatTomlString(std::string_view text) {
  std::ostringstream stream;
  stream << toml::toml_formatter(toml::value(std::string(text)),
                                 toml::format_flags::allow_unicode_strings);
  return stream.str();
}

std::string FormatTomlKey(const std::string& key) {
  const auto is_bare_key_character = [](unsigned char character) {
    return std::isalnum(character) != 0 || character == '_' || character == '-';
  };
  return !key.empty() && std::ranges::all_of(key, is_bare_key_character) ? key
                                                                         : FormatTomlString(key);
}

std::string FormatTomlAssignment(const ConfigTable::Entry& entry) {
  return StrFormat("{} = {}", FormatTomlKey(entry.key), FormatTomlValue(entry));
}

}  // namespace visfit
