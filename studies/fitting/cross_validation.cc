#include "studies/fitting/cross_validation.h"

#include <algorithm>
#include <map>

#include "optimizers/multistart/search_plan.h"
#include "studies/statistics/resampling.h"
#include "visfit/core/format.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

// Returns the group label of each row: its level in `validation.group_column` or, if the table
// lacks that column, in the objective's cluster column if that has several levels. Otherwise each
// row is a separate group.
std::vector<std::string> GetGroupLabels(const ValidationConfig& validation, const FitSpec& spec,
                                        size_t objective_index) {
  const Table& table = spec.objectives[objective_index]->GetTable();
  if (validation.group_column && table.HasColumn(*validation.group_column))
    return table.GetFactorLevels(*validation.group_column);
  const std::string default_column =
      spec.objective_configs[objective_index].cluster_column.value_or(
          spec.objectives[objective_index]->GetData().cluster_column);
  if (!spec.objective_configs[objective_index].is_clustering_disabled &&
      table.HasColumn(default_column) &&
      std::ranges::max(table.ComputeGroupIndices({&default_column, 1})) > 0)
    return table.GetFactorLevels(default_column);
  std::vector<std::string> row_labels;
  while (row_labels.size() < table.size())
    row_labels.push_back(StrFormat("\n{} {}", objective_index, row_labels.size()));
  return row_labels;
}

// Returns the indices of the rows in fold `fold_index` if `is_held_out`, and otherwise those of all
// other rows.
std::vector<size_t> GetFoldRowIndices(const std::vector<int>& fold_indices, int fold_index,
                                      bool is_held_out) {
  std::vector<size_t> row_indices;
  for (size_t row = 0; row < fold_indices.size(); ++row) {
    if ((fold_indices[row] == fold_index) == is_held_out) row_indices.push_back(row);
  }
  return row_indices;
}

// Restricts `spec` to the held-out rows or the training rows of a fold. An objective with no such
// rows keeps all its rows and gets weight 0.
FitSpec MakeFoldSpec(FitSpec spec, const FoldAssignment& folds, int fold_index, bool is_held_out) {
  for (size_t k = 0; k < spec.objectives.size(); ++k) {
    const std::vector<size_t> row_indices =
        GetFoldRowIndices(folds.fold_indices[k], fold_index, is_held_out);
    if (row_indices.empty()) spec.weights[k] = 0;
    if (!row_indices.empty()) spec.objectives[k] = spec.objectives[k]->SelectRows(row_indices);
  }
  return spec;
}

struct FoldResult {
  bool is_converged = false;
  std::vector<std::vector<double>> predictions;  // Indexed by objective, then by held-out row.
};

// Fits the rows outside one fold, and predicts the rows in it.
FoldResult PredictFold(const FitSpec& full_spec, const FoldAssignment& folds, int fold_index,
                       const Fitter& fitter, const std::string& title) {
  const FitSolution training_solution = fitter.SolveProblem(
      std::make_shared<FitProblem>(
          MakeFoldSpec(full_spec, folds, fold_index, /*is_held_out=*/false)),
      StrFormat("fitting {} without fold {} of {}", title, fold_index + 1, folds.fold_count));
  FoldResult fold_result{
      training_solution.optimization.termination_reason == TerminationReason::kConverged,
      std::vector<std::vector<double>>(full_spec.objectives.size())};

  FitSpec held_out_spec = MakeFoldSpec(full_spec, folds, fold_index, /*is_held_out=*/true);
  held_out_spec.initial_values =
      training_solution.problem->ToNamedValues(training_solution.best_point.x);
  const FitProblem test_problem(held_out_spec);
  const ParameterSpace::Values parameter_values =
      test_problem.GetParameterSpace().ToParameterValues(
          test_problem.GetParameterSpace().GetInitialPoint(), /*compute_derivatives=*/false);
  const Evaluation evaluation = test_problem.Evaluate(parameter_values, Derivatives::kNone);
  for (const size_t k : test_problem.GetFittedObjectiveIndices()) {
    for (const Prediction& row : test_problem.GetCostFunction(k).PredictHeldOutRows(
             parameter_values.groups, test_problem.GetObjectiveOutputs(k, evaluation),
             training_solution.problem->ComputeStatistics(
                 k, training_solution.ComputeParameterValues(),
                 training_solution.best_point.evaluation, 0)))
      fold_result.predictions[k].push_back(row.predicted);
  }
  return fold_result;
}

// The folds of a cheap problem run in parallel. Those of an expensive problem run sequentially, so
// that each evaluation is parallelized, reported and checkpointed.
std::vector<FoldResult> PredictFolds(const FitProblem& problem, const FoldAssignment& folds,
                                     const Fitter& fitter, const std::string& title) {
  constexpr auto kCheckpointKey = "cross_validation.folds";
  if (!IsCheapToEvaluate(problem))
    return ParallelMap(
        GetSerialExecutor(), kCheckpointKey, folds.fold_count, [&](size_t fold_index) {
          return PredictFold(problem.GetSpec(), folds, static_cast<int>(fold_index), fitter, title);
        });
  fitter.tracker.BeginActivity("validating " + title, 1);
  return ParallelMap(
      problem.GetExecutor(), kCheckpointKey, folds.fold_count, [&](size_t fold_index) {
        ProgressTracker silent_tracker(GetSerialExecutor(), {});
        return PredictFold(problem.GetSpec(), folds, static_cast<int>(fold_index),
                           {fitter.optimizer_config, fitter.seed, silent_tracker}, title);
      });
}

}  // namespace

FoldAssignment AssignFolds(const ValidationConfig& validation, const FitSpec& spec, uint64_t seed) {
  const auto has_column = [&](const auto& objective) {
    return objective->GetTable().HasColumn(validation.group_column.value_or(""));
  };
  if (validation.group_column && std::ranges::none_of(spec.objectives, has_column))
    // This lookup throws InputError for the missing column.
    WithErrorContext(validation.source_location, [&] {
      spec.objectives[0]->GetTable().GetFactorLevels(validation.group_column.value_or(""));
    });
  FoldAssignment assignment{validation.fold_count};
  RandomStream random_stream = RandomStream(seed).DeriveSubstream(0xf01d);
  std::map<std::string, int> fold_index_by_label;
  for (size_t k = 0; k < spec.objectives.size(); ++k) {
    std::vector<int>& group_indices = assignment.group_indices.emplace_back();
    std::vector<int>& fold_indices = assignment.fold_indices.emplace_back();
    if (spec.weights[k] == 0) continue;
    const std::vector<std::string> group_labels = GetGroupLabels(validation, spec, k);
    std::map<std::string, int> group_index_by_label;
    std::vector<std::string> unassigned_labels;
    for (const std::string& label : group_labels) {
      const auto [group_entry, is_new] =
          group_index_by_label.try_emplace(label, group_index_by_label.size());
      group_indices.push_back(group_entry->second);
      if (is_new && !fold_index_by_label.contains(label)) unassigned_labels.push_back(label);
    }
    CheckInRange(validation.source_location,
                 StrFormat("the number of row groups of '{}'", spec.objective_configs[k].label),
                 static_cast<double>(group_index_by_label.size()),
                 {.min = static_cast<double>(assignment.fold_count)},
                 "reduce 'folds', or set 'by' to another column");
    for (int remaining_count = static_cast<int>(unassigned_labels.size()); remaining_count > 0;
         --remaining_count) {
      std::swap(unassigned_labels[remaining_count - 1],
                unassigned_labels[random_stream.SampleIndex(remaining_count)]);
      fold_index_by_label.emplace(unassigned_labels[remaining_count - 1],
                                  fold_index_by_label.size() % assignment.fold_count);
    }
    for (const std::string& label : group_labels)
      fold_indices.push_back(fold_index_by_label[label]);
    if (GetFoldRowIndices(fold_indices, fold_indices[0], /*is_held_out=*/false).empty())
      throw InputError("{}: all rows of the objective '{}' are in one fold",
                       validation.source_location, spec.objective_configs[k].label);
  }
  return assignment;
}

int CrossValidate(const FitSolution& full_solution, const FoldAssignment& folds,
                  const Fitter& fitter, FitResult& fit) {
  const FitProblem& problem = *full_solution.problem;
  for (const size_t k : problem.GetFittedObjectiveIndices()) {
    if (fit.objectives[k].fit_statistics.rows.size() != folds.fold_indices[k].size())
      throw InputError(
          "[validation] needs a prediction for each row, which the objective '{}' does not "
          "provide; remove [validation]",
          fit.objectives[k].label);
  }
  // This call may be cancelled, so it precedes any change to `fit`.
  const std::vector<FoldResult> fold_results =
      PredictFolds(problem, folds, fitter, fit.FormatTitle());
  for (const size_t k : problem.GetFittedObjectiveIndices())
    fit.objectives[k].held_out_statistics = fit.objectives[k].fit_statistics;
  int unconverged_fold_count = 0;
  for (int fold_index = 0; const FoldResult& fold_result : fold_results) {
    if (!fold_result.is_converged) ++unconverged_fold_count;
    for (const size_t k : problem.GetFittedObjectiveIndices()) {
      for (size_t i = 0; const size_t row :
                         GetFoldRowIndices(folds.fold_indices[k], fold_index, /*is_held_out=*/true))
        fit.objectives[k].held_out_statistics.rows[row].predicted = fold_result.predictions[k][i++];
    }
    ++fold_index;
  }
  for (const size_t k : problem.GetFittedObjectiveIndices()) {
    const Objective& objective = *problem.GetSpec().objectives[k];
    FitStatistics& held_out_statistics = fit.objectives[k].held_out_statistics;
    // Held-out predictions include estimation error, so the goodness-of-fit test is invalid for
    // them.
    held_out_statistics.statistics =
        objective.ComputeRowStatistics(held_out_statistics.rows, kInfinity);
    std::erase_if(held_out_statistics.statistics,
                  [](const Statistic& statistic) { return statistic.needs_parameter_count; });
    AddJackknifeIntervals(objective, folds.group_indices[k], held_out_statistics);
  }
  return unconverged_fold_count;
}

}  // namespace visfit
