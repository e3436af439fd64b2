#include "studies/prediction/condition_predictor.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/base/gather.h"
#include "core/base/text.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

ParameterSpace::Values AssignEntryValues(const ParameterSpace& space,
                                         std::span<const double> values) {
  std::vector<ParameterSpace::ValueOverride> overrides;
  overrides.reserve(values.size());
  for (const auto& [entry_index, value] : std::views::enumerate(values))
    overrides.push_back({static_cast<int>(entry_index), value});
  return space.ToParameterValues(space.GetInitialPoint(), /*compute_derivatives=*/false, overrides);
}

// Updates `group_indices` for the `per` columns among `replaced_columns`, and appends to `groups`
// each combination of levels that it lacks. Fails for a level that has no fitted parameter value.
std::expected<void, std::string> RegroupRows(const std::vector<Table::Column>& replaced_columns,
                                             RowGroups& groups, std::vector<int>& group_indices) {
  for (const Table::Column& column : replaced_columns) {
    const size_t column_index =
        std::ranges::find(groups.columns, column.name) - groups.columns.begin();
    if (column_index == groups.columns.size()) continue;
    for (auto [cell, group_index] : std::views::zip(column.cells, group_indices)) {
      const auto group_with_level = std::ranges::find_if(groups.levels, [&](const auto& levels) {
        return levels[column_index] == cell ||
               ParseNumber(levels[column_index]) == ParseNumber(cell);
      });
      if (group_with_level == groups.levels.end())
        return std::unexpected(
            StrFormat("a parameter has per = '{}', and the data have no level '{}' in that column",
                      column.name, cell));
      std::vector<std::string> levels = groups.levels[group_index];
      levels[column_index] = (*group_with_level)[column_index];
      group_index =
          static_cast<int>(std::ranges::find(groups.levels, levels) - groups.levels.begin());
      if (group_index == std::ssize(groups.levels)) groups.levels.push_back(std::move(levels));
    }
  }
  return {};
}

}  // namespace

std::expected<ConditionPredictor, std::string> MakeConditionPredictor(
    const FitProblem& fitted_problem, size_t objective_index, std::vector<size_t> row_indices,
    std::vector<Table::Column> replaced_columns) {
  const FitSpec& spec = fitted_problem.GetSpec();
  const ObjectiveConfig& config = spec.objective_configs[objective_index];
  const Objective& objective = *spec.objectives[objective_index];
  if (!objective.GetData().can_replace_conditions)
    return std::unexpected(StrFormat("the conditions of '{}' cannot be varied", config.kind));

  const RowGroups& fitted_groups = spec.bound_model->GetRowGrouping().groups;
  RowGroups groups = fitted_groups;
  std::vector<int> group_indices =
      GatherByIndex(fitted_problem.GetRowGroupIndices(objective_index), row_indices);
  if (const auto status = RegroupRows(replaced_columns, groups, group_indices); !status)
    return std::unexpected(status.error());

  ConditionPredictor predictor(fitted_problem, row_indices.size());
  // A formula may compare a `per` column with any of its levels, which must then occur in the
  // table, so one row of each group is retained.
  const std::vector<int>& fitted_group_indices = fitted_problem.GetRowGroupIndices(objective_index);
  std::set<int> present_group_indices(std::from_range,
                                      GatherByIndex(fitted_group_indices, row_indices));
  for (const auto& [row, group_index] : std::views::enumerate(fitted_group_indices)) {
    if (!present_group_indices.insert(group_index).second) continue;
    row_indices.push_back(row);
    group_indices.push_back(group_index);
    for (Table::Column& column : replaced_columns) column.cells.push_back(column.cells[0]);
  }

  const ParameterSet& parameters = spec.bound_model->GetParameters();
  // Objectives and models report an invalid condition as an InputError.
  try {
    if (groups.levels.size() > fitted_groups.levels.size() &&
        predictor.extended_space_
                .emplace(parameters, spec.model_config->parameter_overrides, groups)
                .GetEntryNames() != fitted_problem.GetParameterSpace().GetEntryNames())
      return std::unexpected(
          StrFormat("a parameter has no fitted value for the combination of levels '{}'",
                    JoinStrings(groups.levels.back())));
    predictor.objective_ = objective.ReplaceConditions(row_indices, replaced_columns);
    predictor.cost_function_ = predictor.objective_->MakeCostFunction(
        {*spec.model_config->model, parameters, GetParameterPrefix(config, spec.objective_configs),
         std::move(group_indices)});
  } catch (const InputError& error) {
    return std::unexpected(error.what());
  }
  return predictor;
}

ParameterSpace::Values ConditionPredictor::MapParameterValues(
    std::span<const double> values) const {
  return AssignEntryValues(extended_space_ ? *extended_space_ : problem_->GetParameterSpace(),
                           values);
}

std::vector<Prediction> ConditionPredictor::PredictRows(std::span<const double> values) const {
  std::vector<Prediction> rows =
      cost_function_->PredictRows(MapParameterValues(values).groups, problem_->GetExecutor());
  rows.resize(condition_count_);
  return rows;
}

std::vector<double> ConditionPredictor::ComputeDPrimes(std::span<const double> values,
                                                       std::vector<double> contrasts,
                                                       double d_prime_exponent) const {
  contrasts.resize(objective_->GetTable().size(), contrasts[0]);
  std::vector<double> d_primes = cost_function_->ComputeDPrimes(
      MapParameterValues(values).groups, contrasts, d_prime_exponent, problem_->GetExecutor());
  d_primes.resize(std::min(d_primes.size(), condition_count_));
  return d_primes;
}

std::vector<Prediction> PredictObjectiveRows(const FitProblem& problem, size_t objective_index,
                                             std::span<const double> values) {
  return problem.GetCostFunction(objective_index)
      .PredictRows(AssignEntryValues(problem.GetParameterSpace(), values).groups,
                   problem.GetExecutor());
}

}  // namespace visfit
