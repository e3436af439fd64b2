// Summarizes one model's separate fits to each factor level of a column (the study key `each`).
#pragma once

#include <span>
#include <string>
#include <vector>

#include "reports/document/formatting.h"
#include "visfit/studies/study_result.h"

namespace visfit {

struct LevelSummary {
  // Statistics of one parameter's estimates, over the `level_count` factor levels at which the cost
  // is finite and the parameter is identifiable. They are NaN for a choice parameter.
  // `standard_error` is the standard error of the mean: `standard_deviation / sqrt(level_count)`.
  struct ParameterSummary {
    std::string name;
    int level_count = 0;
    double mean = kNaN;
    double standard_deviation = kNaN;
    double standard_error = kNaN;
  };

  std::span<const FitResult> fits;
  std::vector<ParameterSummary> parameters;  // Omits parameters that are fixed at every level.
};

// Returns one summary per model, or none if the study does not set `each`. The summaries refer to
// `result.fits`.
std::vector<LevelSummary> ComputeLevelSummaries(const StudyResult& result);

std::string FormatLevelSummaryTitle(const LevelSummary& level_summary);
// Returns a table with one row per factor level, followed by rows for the mean and the standard
// deviation.
TextTable MakeLevelSummaryTable(const LevelSummary& level_summary);

}  // namespace visfit
