#include "studies/config/criterion.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "core/base/text.h"
#include "core/formula/lexer.h"
#include "objectives/probes/named_criteria.h"
#include "visfit/core/input_error.h"

namespace visfit {

Criterion ParseCriterion(const std::string& text, bool accepts_short_names) {
  if (text.size() > Formula::kMaxLength)
    return {text, Formula(text, Formula::Type::kCondition)};  // Formula throws for this length.
  std::string expanded_text = text;
  const std::vector<FormulaToken> tokens = TokenizeFormula(text);
  for (const FormulaToken& token : std::views::reverse(tokens)) {
    const auto named_criterion =
        std::ranges::find_if(GetNamedCriteria(), [&](const NamedCriterion& candidate) {
          return token.text == candidate.name ||
                 (accepts_short_names && token.text == candidate.short_name);
        });
    if (token.kind == FormulaToken::Kind::kName && named_criterion != GetNamedCriteria().end())
      expanded_text.replace(token.position, token.text.size(),
                            StrFormat("({})", named_criterion->condition));
  }
  // A single name is probably a misspelled named criterion.
  if (expanded_text == text && tokens.size() == 2 && tokens[0].kind == FormulaToken::Kind::kName) {
    std::vector<std::string> names(GetNamedCriteria().size());
    std::ranges::transform(GetNamedCriteria(), names.begin(), &NamedCriterion::name);
    throw InputError("expected a condition, such as '{} >= 1', or the name of a relation; {}", text,
                     FormatSuggestion(text, names));
  }
  return {text, Formula(expanded_text, Formula::Type::kCondition)};
}

bool IsCondition(const std::string& text) {
  int depth = 0;
  std::optional<int> if_depth;  // The parenthesis depth of the outermost enclosing call of `if`.
  for (const FormulaToken& token : TokenizeFormula(text)) {
    const bool is_name = token.kind == FormulaToken::Kind::kName;
    const bool is_operator = token.kind == FormulaToken::Kind::kOperator;
    if (is_operator && token.text == "(") ++depth;
    if (is_operator && token.text == ")" && --depth == if_depth) if_depth.reset();
    if (if_depth) continue;
    if (is_name && token.text == "if") if_depth = depth;
    if (is_name && std::ranges::count(GetNamedCriteria(), token.text, &NamedCriterion::name) > 0)
      return true;
    if (is_operator && token.text.find_first_of("<>=") != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace visfit
