// The expression language of ties, `where`, `accept` and formula models. See docs/study-file.md.
#pragma once

#include <expected>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "visfit/core/config_table.h"
#include "visfit/core/dual.h"
#include "visfit/core/input_error.h"

namespace visfit {

struct FormulaFunction;

// A parsed formula. The value of a condition is its margin, which is nonnegative where the
// condition is true. The margin of `x >= threshold` is (x - threshold) / |threshold|, or x -
// threshold if the threshold is zero or infinite. The other comparisons are scaled likewise.
class Formula {
 public:
  static constexpr size_t kMaxLength = 20000;
  static constexpr int kMaxNestingDepth = 100;

  enum class Type { kNumber, kCondition };

  // A name whose value the caller supplies. If the formula compares the name with
  // `compared_string`, the value must be 1 where they are equal and 0 otherwise.
  struct Symbol {
    std::string name;
    std::optional<std::string> compared_string;

    bool operator==(const Symbol&) const = default;
  };

  // A node of the expression graph: a call of `function` on the earlier nodes with the indices
  // `first_operand` and `second_operand` if `function` is set, a symbol if `symbol_index` >= 0, and
  // otherwise `constant`.
  struct Node {
    const FormulaFunction* function = nullptr;
    int first_operand = -1;
    int second_operand = -1;  // Equals `first_operand` for a unary function.
    int symbol_index = -1;
    double constant = 0;
  };

  // Parses `text`. Throws InputError with the character position and the reason.
  Formula(std::string text, Type type);
  // Like the constructor, but returns the error.
  static std::expected<Formula, InputError> Parse(std::string text, Type type);

  const std::string& GetText() const { return text_; }
  std::span<const Symbol> GetSymbols() const { return symbols_; }
  // Returns the nodes in topological order. The last node is the result.
  std::span<const Node> GetNodes() const { return nodes_; }

  // Returns the index in `known_names` of each symbol. Throws InputError for an unknown name or a
  // comparison with a string. `name_category`, such as "parameter", is used in the message.
  std::vector<int> ResolveSymbols(std::span<const std::string> known_names,
                                  std::string_view name_category) const;

  // Evaluates the formula, given one element of `values` per symbol. Use `BoundFormula` for many
  // rows.
  Dual operator()(std::span<const Dual> values) const;

 private:
  Formula() = default;

  std::string text_;
  std::vector<Symbol> symbols_;
  std::vector<Node> nodes_;
};

// Parses the formula under `key` in `config`, or returns nullopt if `key` is absent. Throws
// InputError with the file and line.
std::optional<Formula> ReadFormula(ConfigTable& config, std::string_view key, Formula::Type type,
                                   std::string_view description);

}  // namespace visfit
