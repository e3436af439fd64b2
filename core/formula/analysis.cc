#include "core/formula/analysis.h"

#include <algorithm>
#include <utility>

namespace visfit {
namespace {

// How a subexpression depends on the flagged symbols, in order of increasing generality.
enum Dependence { kConstant, kLinear, kNonlinear, kDiscontinuous };

Dependence ClassifyDependence(const FormulaFunction& function, Dependence a, Dependence b) {
  const Dependence max_dependence = std::max(a, b);
  if (max_dependence == kConstant) return kConstant;
  const Dependence nonlinear_dependence = std::max(max_dependence, kNonlinear);
  using Kind = FormulaFunction::Kind;
  switch (function.kind) {
    case Kind::kLinear:
      return max_dependence;
    case Kind::kProduct:
      return std::min(a, b) == kConstant ? max_dependence : nonlinear_dependence;
    case Kind::kQuotient:
      return b == kConstant ? max_dependence : nonlinear_dependence;
    case Kind::kBranch:
      return a == kConstant ? b : kDiscontinuous;
    case Kind::kStep:
      return kDiscontinuous;
    case Kind::kContinuous:
      return nonlinear_dependence;
  }
  std::unreachable();
}

Dependence ClassifyDependence(const Formula& formula, const std::vector<bool>& is_variable) {
  std::vector<Dependence> dependences;
  for (const Formula::Node& node : formula.GetNodes()) {
    if (node.function != nullptr) {
      dependences.push_back(ClassifyDependence(*node.function, dependences[node.first_operand],
                                               dependences[node.second_operand]));
    } else {
      dependences.push_back(node.symbol_index >= 0 && is_variable[node.symbol_index] ? kLinear
                                                                                     : kConstant);
    }
  }
  return dependences.back();
}

}  // namespace

bool IsLinearIn(const Formula& formula, const std::vector<bool>& is_variable) {
  return ClassifyDependence(formula, is_variable) <= kLinear;
}

bool IsDiscontinuousIn(const Formula& formula, const std::vector<bool>& is_variable) {
  return ClassifyDependence(formula, is_variable) == kDiscontinuous;
}

}  // namespace visfit
