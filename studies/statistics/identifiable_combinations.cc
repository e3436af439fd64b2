// Finds sums and products of parameters that are identifiable although the parameters are not. The
// Jacobian determines such a combination only to first order, at which a sum and a product are
// indistinguishable. They are distinguished by two finite steps along the null direction, one
// linear and one logarithmic, from a point slightly off the optimum.
#include "studies/statistics/identifiable_combinations.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/math/statistics.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

enum class CombinationForm { kSum, kProduct };

// Returns the indices of the coordinates in `gradient` and in all `combination_gradients` that are
// transitively linked to it by a shared coordinate.
std::set<int> FindLinkedCoordinates(const Dual& gradient,
                                    std::span<const Dual> combination_gradients) {
  std::set<int> linked_indices = {gradient.GetPartials()[0].variable_index};
  for (size_t previous_count = 0; previous_count < linked_indices.size();) {
    previous_count = linked_indices.size();
    for (const Dual& candidate_gradient : combination_gradients) {
      const auto is_linked = [&](const Dual::Partial& partial) {
        return linked_indices.contains(partial.variable_index);
      };
      if (std::ranges::none_of(candidate_gradient.GetPartials(), is_linked)) continue;
      for (const Dual::Partial& partial : candidate_gradient.GetPartials())
        linked_indices.insert(partial.variable_index);
    }
  }
  return linked_indices;
}

// Returns the minimum of |x| and the distances from `x` to its bounds. `dimension.scale` replaces
// |x| if the coordinate is logarithmic or 0.
double ComputeMaxStep(const SearchDimension& dimension, double x) {
  const double magnitude =
      dimension.kind == SearchDimension::Kind::kLogarithm || x == 0 ? dimension.scale : std::abs(x);
  return std::min({magnitude, x - dimension.lower, dimension.upper - x});
}

// Returns `point` with the coordinates in `coordinate_indices` moved along `null_direction`,
// additively or multiplicatively according to `form`. The step is computed at the optimum `x`.
Point StepAlongNullDirection(const SearchSpace& search_space, const Point& x, Point point,
                             const Point& null_direction, const std::set<int>& coordinate_indices,
                             CombinationForm form) {
  double step_length = kInfinity;
  for (const int i : coordinate_indices)
    step_length = std::min(
        step_length, ComputeMaxStep(search_space[i], x[i]) / 10 / std::abs(null_direction[i]));
  for (const int i : coordinate_indices) {
    const double value = search_space[i].ToConstrained(point[i]);
    const double change =
        step_length * null_direction[i] * search_space[i].ComputeTransformDerivative(x[i]);
    point[i] = search_space[i].ProjectToBounds(search_space[i].ToUnconstrained(
        form == CombinationForm::kSum
            ? value + change
            : value * std::exp(change / search_space[i].ToConstrained(x[i]))));
  }
  return point;
}

// Returns the combination whose gradient with respect to the coordinates is `gradient`. It is
// normalized so that its first parameter has a weight or exponent of 1.
IdentifiableCombination MakeCombination(const ParameterSpace& space,
                                        const std::vector<Dual>& values, const Dual& gradient,
                                        CombinationForm form) {
  IdentifiableCombination combination{.value = form == CombinationForm::kSum ? 0 : 1};
  double first_weight = 0;
  for (const auto [i, derivative] : gradient.GetPartials()) {
    const int entry_index = space.GetCoordinates()[i].entry_index;
    const Dual& value = values[entry_index];
    double weight = derivative / value.GetDerivative(i) *
                    (form == CombinationForm::kSum ? 1 : value.GetValue());
    if (first_weight == 0) first_weight = weight;
    weight /= first_weight;
    if (std::abs(weight - std::round(weight)) < 1e-4 * std::abs(weight))
      weight = std::round(weight);
    const std::string magnitude_text = StrFormat("{:.4g}", std::abs(weight));
    const std::string& name = space.GetEntries()[entry_index].declaration.name;
    if (form == CombinationForm::kSum) {
      if (!combination.formula.empty()) combination.formula += weight > 0 ? " + " : " - ";
      combination.formula +=
          magnitude_text == "1" ? name : StrFormat("{} * {}", magnitude_text, name);
      combination.value += weight * value;
    } else {
      if (!combination.formula.empty()) combination.formula += weight > 0 ? " * " : " / ";
      combination.formula +=
          magnitude_text == "1" ? name : StrFormat("{}^{}", name, magnitude_text);
      combination.value = combination.value * Power(value, weight);
    }
  }
  return combination;
}

}  // namespace

std::vector<IdentifiableCombination> FindIdentifiableCombinations(const FitProblem& problem,
                                                                  const Covariance& covariance,
                                                                  const Point& x, double min_cost) {
  const std::vector<Dual> values =
      problem.GetParameterSpace().ToParameterValues(x, /*compute_derivatives=*/true).entries;
  const std::vector<Dual> combination_gradients = covariance.FindIdentifiableCombinations();
  const Point null_direction = covariance.ComputeNullDirection();
  const ProblemProperties properties = problem.GetProperties();
  const auto evaluate_cost = [&](const Point& point) {
    return AreAllFinite(point) ? problem.Evaluate(point, Derivatives::kNone).cost : kNaN;
  };
  std::vector<IdentifiableCombination> combinations;
  for (const Dual& gradient : combination_gradients) {
    const int first_coordinate_index = gradient.GetPartials()[0].variable_index;
    Point perturbed_point = x;
    perturbed_point[first_coordinate_index] +=
        0.03 *
        ComputeMaxStep(problem.GetSearchSpace()[first_coordinate_index], x[first_coordinate_index]);
    const double cost = evaluate_cost(perturbed_point);
    const auto is_cost_invariant = [&](CombinationForm form) {
      const double cost_after_step = evaluate_cost(
          StepAlongNullDirection(problem.GetSearchSpace(), x, perturbed_point, null_direction,
                                 FindLinkedCoordinates(gradient, combination_gradients), form));
      return std::abs(cost_after_step - cost) <=
             std::min(100 * std::sqrt(properties.relative_noise), 0.01) * std::abs(cost - min_cost);
    };
    const bool is_sum = is_cost_invariant(CombinationForm::kSum);
    const bool is_product = !is_sum && is_cost_invariant(CombinationForm::kProduct);
    // In single precision, a direction may appear flat only because rounding hides its derivative.
    if (!is_sum && !is_product && properties.relative_noise > 1e-12) continue;
    combinations.push_back(
        MakeCombination(problem.GetParameterSpace(), values, gradient,
                        is_product ? CombinationForm::kProduct : CombinationForm::kSum));
    combinations.back().is_exact = is_sum || is_product;
  }
  return combinations;
}

}  // namespace visfit
