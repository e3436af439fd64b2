#pragma once

#include <vector>

#include "visfit/studies/study_result.h"

namespace visfit {

// These functions build charts from stored results, without evaluating a model.

// Returns the stored charts of `objective`, or else a chart of observed against predicted values.
// Adds charts of the held-out predictions, if any, and of the residuals. If no row has finite
// observed and predicted values, returns only the stored charts.
std::vector<Chart> MakeObjectiveCharts(const ObjectiveResult& objective);

// Returns charts of the best cost against the evaluation count, and of the correlations between
// parameter estimates. A chart without data is omitted.
std::vector<Chart> MakeOptimizerCharts(const FitResult& fit);

// Returns charts that overlay the curves of at least two models on the same data. Only the first
// seven fits are included, so that the curves remain distinguishable. A stored chart is skipped if
// it lacks points or a line, has more than four series, or has a background image.
std::vector<Chart> MakeOverlayCharts(const StudyResult& result);

}  // namespace visfit
