#include "python/binding/python_arguments.h"

#include <algorithm>
#include <ranges>

#include "cli/arguments.h"

namespace visfit {
namespace {

namespace py = pybind11;

std::string ToCommandLineFlag(std::string keyword) {
  std::ranges::replace(keyword, '_', '-');
  return "--" + keyword;
}

ConfigTable::Entry ToConfigEntry(const std::string& key, py::handle value,
                                 const std::string& key_path) {
  if (py::isinstance<py::bool_>(value)) return {key, key_path, value.cast<bool>()};
  if (py::isinstance<py::str>(value)) return {key, key_path, value.cast<std::string>()};
  if (py::isinstance<py::dict>(value))
    return {key, key_path, ToConfigTable(value.cast<py::dict>(), key_path)};
  if (!py::isinstance<py::list>(value)) return {key, key_path, value.cast<double>()};
  std::vector<ConfigTable::Entry> items;
  for (const py::handle item : value)
    items.push_back(ToConfigEntry(key, item, StrFormat("{}[{}]", key_path, items.size())));
  return {key, key_path, std::move(items)};
}

}  // namespace

py::object KeywordArguments::FindKeyword(const char* name) {
  known_names_.emplace_back(name);
  const py::object value = keywords_.attr("get")(name);
  return value.ptr() == Py_False ? py::none() : value;
}

py::list KeywordArguments::FindListItems(const char* name) {
  const py::object value = FindKeyword(name);
  if (py::isinstance<py::list>(value) || py::isinstance<py::tuple>(value))
    return value.cast<py::list>();
  py::list items;
  if (!value.is_none()) items.append(value);
  return items;
}

void KeywordArguments::RejectUnknownKeywords() const {
  for (const auto& [key, value] : keywords_) {
    const auto name = key.cast<std::string>();
    if (std::ranges::contains(known_names_, name)) continue;
    RejectUnknownOption(ToCommandLineFlag(name), known_names_ |
                                                     std::views::transform(ToCommandLineFlag) |
                                                     std::ranges::to<std::vector>());
  }
}

ConfigTable ToConfigTable(const py::dict& table, const std::string& root_name) {
  std::vector<ConfigTable::Entry> entries;
  for (const auto& [key, value] : table) {
    const auto name = key.cast<std::string>();
    entries.push_back(ToConfigEntry(name, value, StrFormat("{}.{}", root_name, name)));
  }
  return {root_name, std::move(entries)};
}

}  // namespace visfit
