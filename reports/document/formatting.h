// Text and table formatting shared by the human-readable report formats.
#pragma once

#include <string>
#include <vector>

#include "visfit/studies/study_result.h"

namespace visfit {

// Formats `number` with `significant_digits`. Below 1e9 in magnitude, an integer or a number with
// more than `significant_digits` integer digits is printed as an integer. Returns "-" for NaN.
std::string FormatNumber(double number, int significant_digits = 4);

// Returns text such as "0.1 to 2", or an empty string if neither bound is finite.
std::string FormatBounds(double min, double max);

// Returns the model's name and settings, such as "cascade, cortex = linear".
std::string FormatModelSettings(const FitResult& fit);
// These return text such as "points = 64, refit = true". Like FormatModelSettings(), they omit
// settings that are empty or "auto", and those that the report shows elsewhere, such as `label`.
std::string FormatObjectiveSettings(const ObjectiveResult& objective);
std::string FormatExplorationSettings(const ExplorationResult& exploration);
std::string FormatVerdict(const Verdict& verdict);
std::string FormatClaimOutcome(const ClaimResult& claim);
// Returns the optimizer's name, termination reason, evaluation counts and run time.
std::string FormatOptimizerSummary(const OptimizationResult& optimization);
// Returns why the optimizer was selected, and its evaluation limit. Returns an empty string if the
// study named the optimizer.
std::string FormatOptimizerSelection(const OptimizationResult& optimization);
// Returns the notes below the parameter table: the standard error method, identifiable parameter
// combinations, strong correlations, and active bounds and prior conflicts.
std::vector<std::string> FormatParameterNotes(const FitResult& fit);
// Returns the value and its confidence interval, if any, such as "0.935 (0.92 to 0.947)".
std::string FormatStatistic(const Statistic& statistic);
// Returns a sentence that lists the rows dropped for missing values, or an empty string if there
// are none.
std::string FormatDroppedRows(const ObjectiveResult& objective);
inline constexpr auto kUnfinishedRunMessage =
    "This run is unfinished: it was interrupted. The same command with --resume completes it.";
std::string FormatModelComparison(const ModelComparison& comparison);

// A table of strings, indexed as [row][column]. The first row is the header.
using TextTable = std::vector<std::vector<std::string>>;

// Returns a table with one row per parameter of `fit`. Omits columns that would be empty.
TextTable MakeParameterTable(const FitResult& fit, bool include_descriptions);

// Returns a table of whether each fit passes the criteria of each objective. It has only a header
// unless at least two objectives have criteria.
TextTable MakePassFailTable(const StudyResult& result);
// Returns the first 40 rows of `table` as text, followed by the number of omitted rows. Omits empty
// columns, groups of more than six columns, such as a state vector, and a `value` column that
// duplicates a grouped column.
TextTable ToTextTable(const ResultTable& table);

// Returns `table` in left-aligned columns, with each line indented by `indent_width` spaces.
std::string FormatAlignedTable(const TextTable& table, size_t indent_width = 2);

}  // namespace visfit
