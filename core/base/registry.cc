#include "visfit/core/registry.h"

#include "core/base/text.h"

namespace visfit::internal {

std::string NormalizeEntryName(std::string_view name) { return ToLowercase(name); }

void ThrowUnknownEntry(std::string_view entry_type_name, std::string_view name,
                       std::span<const std::string> known_names) {
  throw InputError("unknown {} '{}'; {}", entry_type_name, name,
                   FormatSuggestion(name, known_names));
}

}  // namespace visfit::internal
