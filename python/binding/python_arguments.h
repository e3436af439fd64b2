// Converts the keyword arguments and study dicts of the Python API to C++ types. The caller must
// hold the GIL.
#pragma once

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <optional>
#include <string>
#include <vector>

#include "visfit/core/config_table.h"
#include "visfit/core/input_error.h"

namespace visfit {

// Reads keyword arguments by name. None is equivalent to an absent keyword, as is False. A value of
// the wrong type throws `InputError`.
class KeywordArguments {
 public:
  explicit KeywordArguments(pybind11::dict keywords) : keywords_(std::move(keywords)) {}

  template <typename T>
  std::optional<T> GetValue(const char* name) {
    const pybind11::object value = FindKeyword(name);
    if (value.is_none()) return std::nullopt;
    return ConvertValue<T>(name, value);
  }

  bool GetFlag(const char* name) { return GetValue<bool>(name).value_or(false); }

  // Accepts a list, a tuple or a single value.
  template <typename T>
  std::vector<T> GetList(const char* name) {
    std::vector<T> values;
    for (const pybind11::handle item : FindListItems(name))
      values.push_back(ConvertValue<T>(name, item));
    return values;
  }

  // Throws `InputError` for the first keyword that no getter has read.
  void RejectUnknownKeywords() const;

 private:
  template <typename T>
  static T ConvertValue(const char* name, pybind11::handle value) {
    try {
      // pybind11 would truncate a NumPy float to an integer.
      if (std::is_integral_v<T> && !std::is_same_v<T, bool> && PyIndex_Check(value.ptr()) == 0)
        throw pybind11::cast_error();
      return value.cast<T>();
    } catch (const pybind11::cast_error&) {
      throw InputError("invalid value for '{}': {}", name, std::string(pybind11::repr(value)));
    }
  }

  pybind11::object FindKeyword(const char* name);
  pybind11::list FindListItems(const char* name);

  pybind11::dict keywords_;
  std::vector<std::string> known_names_;
};

// Converts `table`, whose values are bools, numbers, strings, lists and dicts. The source location
// of an entry is its key path from `root_name`, such as "study.model[0].name".
ConfigTable ToConfigTable(const pybind11::dict& table, const std::string& root_name);

}  // namespace visfit
