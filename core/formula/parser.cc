// A recursive-descent parser. The operators, from lowest to highest precedence, are: or; and; not;
// comparisons, which may be chained; + and -; * and /; unary + and -; and the right-associative ^.
#include "core/formula/parser.h"

#include <algorithm>
#include <array>
#include <map>
#include <numbers>
#include <tuple>
#include <utility>

#include "core/base/text.h"
#include "core/formula/lexer.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

using Type = Formula::Type;
using Kind = FormulaToken::Kind;

class Parser {
 public:
  Parser(std::string_view text, std::vector<FormulaToken> tokens,
         std::vector<Formula::Symbol>& symbols, std::vector<Formula::Node>& nodes)
      : text_(text), tokens_(std::move(tokens)), symbols_(symbols), nodes_(nodes) {}

  std::expected<void, InputError> ParseExpression(Type type) {
    const Subexpression root = ParseOr();
    if (PeekToken().kind == Kind::kOperator)
      RecordError(PeekToken().position, StrFormat("'{}' is not expected here", PeekToken().text));
    if (PeekToken().kind != Kind::kEnd)
      RecordError(PeekToken().position, "an operator is missing before this token");
    RequireType(root, type);
    return status_;
  }

 private:
  struct Subexpression {
    int node_index;
    Type type;
    bool is_constant;
    size_t position;
  };

  using OperatorList = std::initializer_list<std::string_view>;

  const FormulaToken& PeekToken(size_t offset = 0) const {
    return tokens_[std::min(next_token_index_ + offset, tokens_.size() - 1)];
  }

  static bool IsOperator(const FormulaToken& token, OperatorList operators) {
    return token.kind == Kind::kOperator && std::ranges::count(operators, token.text) > 0;
  }

  // Consumes and returns the next token if it is one of `operators`, and otherwise returns null.
  const FormulaToken* AcceptOperator(OperatorList operators) {
    return IsOperator(PeekToken(), operators) ? &tokens_[next_token_index_++] : nullptr;
  }

  // Keeps the first error, and skips to the `kEnd` token so that every active rule returns. Returns
  // a placeholder for the subexpression that could not be parsed.
  Subexpression RecordError(size_t position, std::string_view reason) {
    if (status_) status_ = std::unexpected(MakeFormulaError(text_, position, reason));
    next_token_index_ = tokens_.size() - 1;
    return AddConstant(0, position);
  }

  void RequireType(const Subexpression& subexpression, Type type) {
    if (subexpression.type == type) return;
    RecordError(subexpression.position, type == Type::kNumber
                                            ? "expected a number, got a condition"
                                            : "expected a condition, such as 'x >= 1'");
  }

  int GetOrAddNode(const Formula::Node& node) {
    const auto [node_iterator, is_new] = node_indices_.try_emplace(
        {node.function, node.first_operand, node.second_operand, node.symbol_index, node.constant},
        nodes_.size());
    if (is_new) nodes_.push_back(node);
    return node_iterator->second;
  }

  Subexpression AddConstant(double value, size_t position) {
    return {GetOrAddNode({.constant = value}), Type::kNumber, /*is_constant=*/true, position};
  }

  Subexpression AddSymbol(const Formula::Symbol& symbol, size_t position) {
    const auto symbol_index = std::ranges::find(symbols_, symbol) - symbols_.begin();
    if (symbol_index == std::ssize(symbols_)) symbols_.push_back(symbol);
    return {GetOrAddNode({.symbol_index = static_cast<int>(symbol_index)}), Type::kNumber,
            /*is_constant=*/false, position};
  }

  Subexpression AddFunctionCall(const FormulaFunction& function, const Subexpression& a,
                                const Subexpression& b, Type operand_type, Type result_type) {
    RequireType(a, operand_type);
    RequireType(b, operand_type);
    return {GetOrAddNode({&function, a.node_index, b.node_index}), result_type,
            a.is_constant && b.is_constant, a.position};
  }

  Subexpression AddOperator(std::string_view operator_name, const Subexpression& a,
                            const Subexpression& b, Type operand_type, Type result_type) {
    return AddFunctionCall(
        *std::ranges::find(GetFormulaOperators(), operator_name, &FormulaFunction::name), a, b,
        operand_type, result_type);
  }

  Subexpression ParseLeftAssociative(OperatorList operators, Type type,
                                     Subexpression (Parser::*parse_operand)()) {
    Subexpression left = (this->*parse_operand)();
    while (const FormulaToken* const operator_token = AcceptOperator(operators)) {
      left = AddOperator(operator_token->text, left, (this->*parse_operand)(), type, type);
    }
    return left;
  }

  Subexpression ParseNested(Subexpression (Parser::*parse_rule)()) {
    if (depth_ == Formula::kMaxNestingDepth) {
      return RecordError(
          PeekToken().position,
          StrFormat("the formula nests deeper than the limit of {}", Formula::kMaxNestingDepth));
    }
    ++depth_;
    const Subexpression subexpression = (this->*parse_rule)();
    --depth_;
    return subexpression;
  }

  Subexpression ParseOr() {
    return ParseLeftAssociative({"or"}, Type::kCondition, &Parser::ParseAnd);
  }
  Subexpression ParseAnd() {
    return ParseLeftAssociative({"and"}, Type::kCondition, &Parser::ParseNot);
  }
  Subexpression ParseSum() {
    return ParseLeftAssociative({"+", "-"}, Type::kNumber, &Parser::ParseProduct);
  }
  Subexpression ParseProduct() {
    return ParseLeftAssociative({"*", "/"}, Type::kNumber, &Parser::ParseUnary);
  }

  Subexpression ParseNot() {
    if (AcceptOperator({"not"}) == nullptr) return ParseComparison();
    const Subexpression operand = ParseNested(&Parser::ParseNot);
    return AddOperator("not", operand, operand, Type::kCondition, Type::kCondition);
  }

  // The margin of a comparison is relative to its right operand, so the operands are swapped if
  // only `a` is constant.
  Subexpression AddComparison(std::string_view operator_name, const Subexpression& a,
                              const Subexpression& b) {
    if (!a.is_constant || b.is_constant)
      return AddOperator(operator_name, a, b, Type::kNumber, Type::kCondition);
    std::string mirrored_operator(operator_name);
    if (operator_name[0] == '<' || operator_name[0] == '>')
      mirrored_operator[0] = operator_name[0] == '<' ? '>' : '<';
    return AddOperator(mirrored_operator, b, a, Type::kNumber, Type::kCondition);
  }

  Subexpression ParseComparison() {
    if (PeekToken().kind == Kind::kName && IsOperator(PeekToken(1), {"==", "!="}) &&
        PeekToken(2).kind == Kind::kString) {
      const Subexpression equality_symbol = AddSymbol(
          {std::string(PeekToken().text), std::string(PeekToken(2).text)}, PeekToken().position);
      const std::string_view operator_name = PeekToken(1).text;
      next_token_index_ += 3;
      return AddComparison(operator_name, equality_symbol,
                           AddConstant(1, equality_symbol.position));
    }
    Subexpression left = ParseSum();
    Subexpression result = left;
    for (bool is_first_comparison = true; const FormulaToken* const operator_token =
                                              AcceptOperator({"<", "<=", ">", ">=", "==", "!="});
         is_first_comparison = false) {
      const Subexpression right = ParseSum();
      const Subexpression comparison = AddComparison(operator_token->text, left, right);
      result = is_first_comparison
                   ? comparison
                   : AddOperator("and", result, comparison, Type::kCondition, Type::kCondition);
      left = right;
    }
    return result;
  }

  Subexpression ParseUnary() {
    if (const FormulaToken* const operator_token = AcceptOperator({"+", "-"})) {
      const Subexpression operand = ParseNested(&Parser::ParseUnary);
      if (operator_token->text == "+") return operand;
      return AddOperator("negate", operand, operand, Type::kNumber, Type::kNumber);
    }
    const Subexpression base = ParsePrimary();
    if (AcceptOperator({"^"}) == nullptr) return base;
    return AddOperator("^", base, ParseNested(&Parser::ParseUnary), Type::kNumber, Type::kNumber);
  }

  void ExpectClosingParenthesis(const FormulaToken& opening_parenthesis) {
    if (AcceptOperator({")"}) != nullptr) return;
    if (PeekToken().kind == Kind::kEnd)
      RecordError(opening_parenthesis.position, "this '(' is not closed");
    else
      RecordError(PeekToken().position, "an operator or ')' is missing before this token");
  }

  std::vector<Subexpression> ParseArguments(const FormulaToken& name_token,
                                            const FormulaToken& opening_parenthesis,
                                            int expected_count) {
    std::vector<Subexpression> arguments = {ParseNested(&Parser::ParseOr)};
    while (AcceptOperator({","}) != nullptr) arguments.push_back(ParseNested(&Parser::ParseOr));
    ExpectClosingParenthesis(opening_parenthesis);
    if (std::ssize(arguments) != expected_count) {
      constexpr std::array kArgumentCountTexts = {"one argument", "two arguments",
                                                  "three arguments"};
      RecordError(name_token.position,
                  StrFormat("'{}' takes {}, got {}", name_token.text,
                            kArgumentCountTexts.at(expected_count - 1), arguments.size()));
      arguments.resize(expected_count, Subexpression(arguments.front()));
    }
    return arguments;
  }

  Subexpression ParseIf(const FormulaToken& name_token, const FormulaToken& opening_parenthesis) {
    const std::vector<Subexpression> arguments = ParseArguments(name_token, opening_parenthesis, 3);
    Subexpression margin = arguments[0];
    RequireType(margin, Type::kCondition);
    margin.type = Type::kNumber;
    const Subexpression then_branch =
        AddOperator("then", margin, arguments[1], Type::kNumber, Type::kNumber);
    const Subexpression else_branch =
        AddOperator("else", margin, arguments[2], Type::kNumber, Type::kNumber);
    return AddOperator("+", then_branch, else_branch, Type::kNumber, Type::kNumber);
  }

  Subexpression ParseCall(const FormulaToken& name_token, const FormulaToken& opening_parenthesis) {
    if (name_token.text == "if") return ParseIf(name_token, opening_parenthesis);
    const auto function =
        std::ranges::find(GetNamedFormulaFunctions(), name_token.text, &FormulaFunction::name);
    if (function == GetNamedFormulaFunctions().end()) {
      std::vector<std::string> names;
      for (const FormulaFunction& named_function : GetNamedFormulaFunctions())
        names.emplace_back(named_function.name);
      return RecordError(name_token.position,
                         StrFormat("unknown function '{}'; {}", name_token.text,
                                   FormatSuggestion(name_token.text, names)));
    }
    const std::vector<Subexpression> arguments =
        ParseArguments(name_token, opening_parenthesis, function->arity);
    return AddFunctionCall(*function, arguments.front(), arguments.back(), Type::kNumber,
                           Type::kNumber);
  }

  Subexpression ParsePrimary() {
    if (const FormulaToken* const opening_parenthesis = AcceptOperator({"("})) {
      const Subexpression inner_expression = ParseNested(&Parser::ParseOr);
      ExpectClosingParenthesis(*opening_parenthesis);
      return inner_expression;
    }
    const FormulaToken& token = tokens_[next_token_index_++];
    if (token.kind == Kind::kNumber) return AddConstant(token.number, token.position);
    if (token.kind == Kind::kString)
      return RecordError(token.position, "a string can only follow a name and '==' or '!='");
    if (token.kind != Kind::kName)
      return RecordError(token.position, "a number, a name or '(' is missing here");
    if (const FormulaToken* const opening_parenthesis = AcceptOperator({"("}))
      return ParseCall(token, *opening_parenthesis);
    if (token.text == "pi") return AddConstant(std::numbers::pi, token.position);
    return AddSymbol({std::string(token.text)}, token.position);
  }

  std::string_view text_;
  std::vector<FormulaToken> tokens_;
  size_t next_token_index_ = 0;
  int depth_ = 0;
  std::expected<void, InputError> status_;
  std::vector<Formula::Symbol>& symbols_;
  std::vector<Formula::Node>& nodes_;
  std::map<std::tuple<const FormulaFunction*, int, int, int, double>, int> node_indices_;
};

}  // namespace

std::expected<void, InputError> ParseFormula(std::string_view text, Formula::Type type,
                                             std::vector<Formula::Symbol>& symbols,
                                             std::vector<Formula::Node>& nodes) {
  if (text.size() > Formula::kMaxLength) {
    return std::unexpected(InputError("the formula has {} characters; the limit is {}", text.size(),
                                      Formula::kMaxLength));
  }
  auto tokens = TryTokenizeFormula(text);
  if (!tokens) return std::unexpected(tokens.error());
  return Parser(text, *std::move(tokens), symbols, nodes).ParseExpression(type);
}

}  // namespace visfit
