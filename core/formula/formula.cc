#include "visfit/core/formula.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"
#include "core/formula/bound_formula.h"
#include "core/formula/parser.h"
#include "visfit/core/input_error.h"

namespace visfit {

Formula::Formula(std::string text, Type type) : text_(std::move(text)) {
  if (const auto status = ParseFormula(text_, type, symbols_, nodes_); !status)
    throw InputError(status.error());
}

std::expected<Formula, InputError> Formula::Parse(std::string text, Type type) {
  Formula formula;
  formula.text_ = std::move(text);
  return ParseFormula(formula.text_, type, formula.symbols_, formula.nodes_).transform([&] {
    return std::move(formula);
  });
}

std::vector<int> Formula::ResolveSymbols(std::span<const std::string> known_names,
                                         std::string_view name_category) const {
  std::vector<int> indices;
  for (const auto& [name, compared_string] : symbols_) {
    const auto matching_name = std::ranges::find(known_names, name);
    if (matching_name == known_names.end()) {
      throw InputError("in '{}', '{}' is not a known {}; {}", text_, name, name_category,
                       FormatSuggestion(name, known_names));
    }
    if (compared_string)
      throw InputError("in '{}', '{}' is a number, and cannot be compared with a string", text_,
                       name);
    indices.push_back(static_cast<int>(matching_name - known_names.begin()));
  }
  return indices;
}

Dual Formula::operator()(std::span<const Dual> values) const {
  return BoundFormula(*this, std::vector<std::vector<double>>(values.size()), 1)(values);
}

std::optional<Formula> ReadFormula(ConfigTable& config, std::string_view key, Formula::Type type,
                                   std::string_view description) {
  const std::optional<std::string> text = config.GetString(key, description);
  if (!text) return {};
  return WithErrorContext(config.GetSourceLocation(key), [&] { return Formula(*text, type); });
}

}  // namespace visfit
