#include "optimizers/multistart/search_plan.h"

#include <algorithm>

#include "visfit/core/input_error.h"

namespace visfit {
namespace {

using Rule = OptimizerSelection::Rule;

bool HasUniqueOptimum(const Problem& problem) {
  const ProblemProperties properties = problem.GetProperties();
  return problem.GetSearchSpace().empty() ||
         (properties.residual_count > 0 && !properties.is_likelihood &&
          std::ranges::all_of(problem.GetSearchSpace(), &SearchDimension::is_linear));
}

Rule FindSelectionRule(const Problem& problem) {
  const SearchSpace& search_space = problem.GetSearchSpace();
  if (search_space.empty()) return Rule::kNoFreeParameter;
  if (HasUniqueOptimum(problem)) return Rule::kLinearModel;
  if (!IsCheapToEvaluate(problem)) return Rule::kExpensiveEvaluations;
  if (problem.GetProperties().is_discontinuous) return Rule::kDiscontinuousCost;
  if (std::ranges::any_of(search_space, &SearchDimension::IsDiscrete))
    return Rule::kDiscreteParameters;
  return problem.GetProperties().residual_count > 0 ? Rule::kSmoothResiduals : Rule::kNoResiduals;
}

std::string_view SelectOptimizerName(const Problem& problem, Rule rule) {
  if (rule == Rule::kSmoothResiduals) return "multistart";
  if (rule == Rule::kDiscontinuousCost || rule == Rule::kDiscreteParameters ||
      rule == Rule::kNoResiduals)
    return "portfolio";
  const ProblemProperties properties = problem.GetProperties();
  if (rule == Rule::kExpensiveEvaluations && properties.is_discontinuous) return "subplex";
  if (properties.residual_count == 0) return "l-bfgs";
  return std::ranges::any_of(problem.GetSearchSpace(), &SearchDimension::is_linear)
             ? "variable-projection"
             : "levenberg-marquardt";
}

}  // namespace

SearchPlan PlanSearch(const Problem& problem, const OptimizerFactory* requested_optimizer,
                      std::optional<int> start_count) {
  SearchPlan plan;
  if (requested_optimizer != nullptr) {
    plan.optimizer = *requested_optimizer;
  } else {
    plan.selection = {FindSelectionRule(problem),
                      std::ranges::all_of(problem.GetSearchSpace(), &SearchDimension::IsBounded)};
    plan.optimizer =
        MakeBuiltinOptimizers().GetEntry(SelectOptimizerName(problem, plan.selection.rule));
  }
  if (plan.optimizer.needs_residuals && problem.GetProperties().residual_count == 0) {
    throw InputError(
        "the optimizer '{}' needs residuals, and this cost has none; use 'auto' or 'l-bfgs'",
        plan.optimizer.name);
  }
  plan.start_count = plan.optimizer.is_global ? start_count : start_count.value_or(1);
  plan.has_unique_optimum = HasUniqueOptimum(problem);
  return plan;
}

int64_t ComputeDefaultEvaluationBudget(const Problem& problem, const SearchPlan& plan) {
  const double operation_count = EstimateStepOperationCount(problem);
  const double base_budget =
      2000 * std::max(10.0, static_cast<double>(problem.GetSearchSpace().size()));
  // If the start count is adaptive, allow up to 10 times the base budget, provided that it takes
  // only about a second.
  const double budget_per_start =
      std::max(std::clamp((plan.start_count ? 1e12 : 1e11) / operation_count, 100.0, base_budget),
               plan.start_count ? 0 : std::min(2e9 / operation_count, 10 * base_budget));
  return static_cast<int64_t>(budget_per_start) * plan.start_count.value_or(1);
}

double EstimateStepOperationCount(const Problem& problem) {
  const ProblemProperties properties = problem.GetProperties();
  const auto dimension_count = static_cast<double>(problem.GetSearchSpace().size());
  return 1 + properties.operation_count +
         dimension_count * dimension_count * std::max<double>(properties.residual_count, 1);
}

bool IsCheapToEvaluate(const Problem& problem) {
  return EstimateStepOperationCount(problem) <= 1e8;
}

bool IsCheapToMinimize(const Problem& problem) {
  return EstimateStepOperationCount(problem) <= 3e6;
}

}  // namespace visfit
