#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "visfit/core/input_error.h"

namespace visfit {
namespace internal {

// Returns the form in which a registry stores and compares `name`.
std::string NormalizeEntryName(std::string_view name);

[[noreturn]] void ThrowUnknownEntry(std::string_view entry_type_name, std::string_view name,
                                    std::span<const std::string> known_names);

}  // namespace internal

// A collection of the factories of one type, which a study selects by name. `Entry` must have the
// field `name`.
template <typename Entry>
class Registry {
 public:
  // `entry_type_name`, such as "model", is used in error messages.
  explicit Registry(std::string entry_type_name) : entry_type_name_(std::move(entry_type_name)) {}

  // Adds `entry`, and replaces any entry whose name matches case-insensitively.
  void AddEntry(Entry entry) {
    entry.name = internal::NormalizeEntryName(entry.name);
    std::erase_if(entries_,
                  [&](const Entry& existing_entry) { return existing_entry.name == entry.name; });
    entries_.push_back(std::move(entry));
  }
  std::span<const Entry> GetEntries() const { return entries_; }

  std::vector<std::string> GetNames() const {
    std::vector<std::string> names;
    names.reserve(entries_.size());
    for (const Entry& entry : entries_) names.push_back(entry.name);
    return names;
  }

  // Returns the entry that matches `name` case-insensitively, or null.
  const Entry* FindEntry(std::string_view name) const {
    const auto matching_entry =
        std::ranges::find(entries_, internal::NormalizeEntryName(name), &Entry::name);
    return matching_entry == entries_.end() ? nullptr : &*matching_entry;
  }

  // Like `FindEntry`, but throws InputError for an unknown `name`.
  const Entry& GetEntry(std::string_view name) const {
    const Entry* const entry = FindEntry(name);
    if (entry == nullptr) internal::ThrowUnknownEntry(entry_type_name_, name, GetNames());
    return *entry;
  }

 private:
  std::string entry_type_name_;
  std::vector<Entry> entries_;
};

// Adds the result of `function` to `registry`. The macro also declares `function`, so the file that
// defines it needs no header.
#define VISFIT_REGISTER(registry, function)                                        \
  extern decltype((registry).GetEntries())::value_type function(); /* NOLINT(*) */ \
  (registry).AddEntry(function())

}  // namespace visfit
