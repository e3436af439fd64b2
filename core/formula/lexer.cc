#include "core/formula/lexer.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <utility>

#include "core/base/text.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

// Pairs of an accepted spelling and its canonical operator. The first match is used, so a spelling
// such as "<=" precedes its prefix "<".
constexpr std::array<std::pair<std::string_view, std::string_view>, 28> kOperatorSpellings = {{
    {"**", "^"},  {".*", "*"},  {"./", "/"},  {".^", "^"},   {"<=", "<="}, {">=", ">="},
    {"==", "=="}, {"!=", "!="}, {"~=", "!="}, {"&&", "and"}, {"||", "or"}, {"≤", "<="},
    {"≥", ">="},  {"−", "-"},   {"×", "*"},   {"·", "*"},    {"+", "+"},   {"-", "-"},
    {"*", "*"},   {"/", "/"},   {"^", "^"},   {"(", "("},    {")", ")"},   {",", ","},
    {"<", "<"},   {">", ">"},   {"&", "and"}, {"|", "or"},
}};

bool IsDigit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }

// Every non-ASCII byte counts as a letter, so that names may contain Greek letters.
bool IsLetter(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalpha(byte) != 0 || c == '_' || byte >= 0x80;
}

using TokenOrError = std::expected<FormulaToken, InputError>;

class Lexer {
 public:
  explicit Lexer(std::string_view formula) : formula_(formula) {}

  TokenOrError ReadToken() {
    position_ = std::min(formula_.find_first_not_of(" \t\r\n", position_), formula_.size());
    if (position_ == formula_.size()) return FormulaToken{FormulaToken::Kind::kEnd, {}, position_};
    if (const auto* spelling = FindOperatorSpelling(position_);
        spelling != kOperatorSpellings.end()) {
      return ConsumeToken(FormulaToken::Kind::kOperator, spelling->second, spelling->first.size());
    }
    const char first_character = formula_[position_];
    if (IsDigit(first_character) || first_character == '.') return ReadNumber();
    if (IsLetter(first_character)) return ReadIdentifier();
    if (first_character == '"' || first_character == '\'' || first_character == '`')
      return ReadQuotedToken(first_character);
    if (first_character == '=') return MakeError("'=' is not an operator; use '==' for equality");
    if (first_character == '[' || first_character == '{')
      return MakeError(
          "use parentheses for grouping, and backquotes around a name that contains brackets");
    return MakeError(StrFormat("unexpected character '{}'", first_character));
  }

 private:
  std::unexpected<InputError> MakeError(std::string_view reason) const {
    return std::unexpected(MakeFormulaError(formula_, position_, reason));
  }

  const std::pair<std::string_view, std::string_view>* FindOperatorSpelling(size_t position) const {
    return std::ranges::find_if(kOperatorSpellings, [&](const auto& spelling) {
      return formula_.substr(position).starts_with(spelling.first);
    });
  }

  FormulaToken ConsumeToken(FormulaToken::Kind kind, std::string_view text, size_t length) {
    const FormulaToken token{kind, text, position_};
    position_ += length;
    return token;
  }

  TokenOrError ReadNumber() {
    const std::string_view remaining_text = formula_.substr(position_);
    double number = 0;
    const auto [end, error] = std::from_chars(
        remaining_text.data(), remaining_text.data() + remaining_text.size(), number);
    if (error != std::errc()) return MakeError("the number is malformed or out of range");
    const auto length = static_cast<size_t>(end - remaining_text.data());
    FormulaToken token =
        ConsumeToken(FormulaToken::Kind::kNumber, remaining_text.substr(0, length), length);
    token.number = number;
    return token;
  }

  FormulaToken ReadIdentifier() {
    size_t end_position = position_;
    while (end_position < formula_.size() &&
           FindOperatorSpelling(end_position) == kOperatorSpellings.end() &&
           (IsLetter(formula_[end_position]) || IsDigit(formula_[end_position]) ||
            formula_[end_position] == '.')) {
      ++end_position;
    }
    const std::string_view identifier = formula_.substr(position_, end_position - position_);
    const bool is_operator = identifier == "and" || identifier == "or" || identifier == "not";
    return ConsumeToken(is_operator ? FormulaToken::Kind::kOperator : FormulaToken::Kind::kName,
                        identifier, identifier.size());
  }

  // Backquotes delimit an arbitrary name. Single and double quotes delimit a string.
  TokenOrError ReadQuotedToken(char quote) {
    const size_t end_position = formula_.find(quote, position_ + 1);
    if (end_position == std::string_view::npos) return MakeError("this quote is not closed");
    const std::string_view quoted_text =
        formula_.substr(position_ + 1, end_position - position_ - 1);
    return ConsumeToken(quote == '`' ? FormulaToken::Kind::kName : FormulaToken::Kind::kString,
                        quoted_text, quoted_text.size() + 2);
  }

  std::string_view formula_;
  size_t position_ = 0;
};

}  // namespace

std::expected<std::vector<FormulaToken>, InputError> TryTokenizeFormula(std::string_view formula) {
  Lexer lexer(formula);
  std::vector<FormulaToken> tokens;
  while (tokens.empty() || tokens.back().kind != FormulaToken::Kind::kEnd) {
    const TokenOrError token = lexer.ReadToken();
    if (!token) return std::unexpected(token.error());
    tokens.push_back(*token);
  }
  return tokens;
}

std::vector<FormulaToken> TokenizeFormula(std::string_view formula) {
  auto tokens = TryTokenizeFormula(formula);
  if (!tokens) throw InputError(tokens.error());
  return *std::move(tokens);
}

InputError MakeFormulaError(std::string_view formula, size_t position, std::string_view reason) {
  constexpr size_t kContextLength = 40;
  const size_t excerpt_start = position > kContextLength ? position - kContextLength : 0;
  return InputError(
      "at character {} of '{}{}{}': {}", CountCharacters(formula.substr(0, position)) + 1,
      excerpt_start > 0 ? "..." : "", formula.substr(excerpt_start, 2 * kContextLength),
      excerpt_start + 2 * kContextLength < formula.size() ? "..." : "", reason);
}

}  // namespace visfit
