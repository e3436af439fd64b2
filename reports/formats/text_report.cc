#include "core/base/text.h"
#include "reports/document/formatting.h"
#include "reports/document/level_summary.h"
#include "visfit/core/format.h"
#include "visfit/reports/report_format.h"

namespace visfit {
namespace {

std::string FormatStatisticList(const FitStatistics& fit_statistics) {
  std::vector<std::string> formatted_statistics;
  formatted_statistics.reserve(fit_statistics.statistics.size());
  for (const Statistic& statistic : fit_statistics.statistics)
    formatted_statistics.push_back(StrFormat("{} {}", statistic.name, FormatStatistic(statistic)));
  return JoinStrings(formatted_statistics);
}

std::string FormatExplorationSection(const ExplorationResult& exploration) {
  std::string text =
      StrFormat("\n  {}, in {}\n", exploration.label, FormatDuration(exploration.elapsed_seconds));
  for (const std::string& finding : exploration.findings) text += StrFormat("    {}\n", finding);
  for (const ResultTable& table : exploration.tables) {
    if (table.role == TableRole::kSummary && table.size() > 0)
      text += '\n' + FormatAlignedTable(ToTextTable(table), 4);
  }
  return text;
}

std::string FormatFitSection(const FitResult& fit) {
  std::string text = StrFormat("\n{} ({})\n", fit.FormatTitle(), FormatModelSettings(fit));
  text += StrFormat("  {}\n", FormatVerdict(fit.verdict));
  for (const std::string& reason : fit.verdict.reasons) text += StrFormat("    - {}\n", reason);
  for (const ObjectiveResult& objective : fit.objectives) {
    if (objective.role == ObjectiveRole::kNone) continue;
    text += StrFormat("  {} on {}{}: {}\n", objective.kind, objective.label,
                      objective.role == ObjectiveRole::kTest ? " (not fitted)" : "",
                      FormatStatisticList(objective.fit_statistics));
    if (!objective.dropped_rows.empty())
      text += StrFormat("    {}\n", FormatDroppedRows(objective));
    if (!objective.held_out_statistics.rows.empty())
      text += StrFormat("    held out: {}\n", FormatStatisticList(objective.held_out_statistics));
  }
  text += StrFormat("  {}; cost {}\n", FormatOptimizerSummary(fit.optimization),
                    FormatNumber(fit.cost, 6));
  if (!fit.optimization.selection_reason.empty())
    text += StrFormat("  {}\n", FormatOptimizerSelection(fit.optimization));
  text += '\n';
  text += FormatAlignedTable(MakeParameterTable(fit, /*include_descriptions=*/false));
  for (const std::string& note : FormatParameterNotes(fit)) text += StrFormat("  {}\n", note);
  for (const ExplorationResult& exploration : fit.explorations)
    text += FormatExplorationSection(exploration);
  return text;
}

std::string FormatTextReport(const StudyResult& result) {
  std::string text = result.title + '\n';
  if (result.state != RunState::kFinished) text += StrFormat("{}\n", kUnfinishedRunMessage);
  for (const FitResult& fit : result.fits) text += FormatFitSection(fit);
  for (const LevelSummary& level_summary : ComputeLevelSummaries(result))
    text += StrFormat("\n{}\n{}", FormatLevelSummaryTitle(level_summary),
                      FormatAlignedTable(MakeLevelSummaryTable(level_summary)));
  if (const TextTable pass_fail_table = MakePassFailTable(result); pass_fail_table.size() > 1)
    text += '\n' + FormatAlignedTable(pass_fail_table);
  if (!result.comparisons.empty()) text += '\n';
  for (const ModelComparison& comparison : result.comparisons)
    text += FormatModelComparison(comparison) + '\n';
  for (const ClaimResult& claim : result.claims) {
    text += StrFormat("\n{}\n", FormatClaimOutcome(claim));
    for (const std::string& reason : claim.reasons) text += StrFormat("  - {}\n", reason);
  }
  return ReplaceControlCharacters(std::move(text));
}

}  // namespace

ReportFormat MakeTextFormat() { return {"text", "the summary for a terminal", FormatTextReport}; }

}  // namespace visfit
