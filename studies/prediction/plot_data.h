#pragma once

#include <span>

#include "studies/fitting/fit_problem.h"
#include "visfit/studies/figure.h"
#include "visfit/studies/study_result.h"

namespace visfit {

// Stores in `fit` the plot data of one objective that a report cannot derive from its rows: the
// charts of `figures`, and thumbnails of the stimuli with the largest residuals.
void ComputePlotData(const FitProblem& problem, std::span<const FigureFactory> figures,
                     size_t objective_index, FitResult& fit);

}  // namespace visfit
