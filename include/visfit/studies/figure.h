#pragma once

#include <functional>
#include <string>
#include <vector>

#include "visfit/core/chart.h"
#include "visfit/core/registry.h"
#include "visfit/datasets/table.h"
#include "visfit/studies/study_result.h"

namespace visfit {

class FitProblem;

// The input of a figure: one objective of one fit.
struct FigureContext {
  // The fit has its parameters, statistics and predictions, but no cross-validation or verdict yet.
  // Its cost is not finite if the fit failed.
  const FitResult& fit;
  size_t objective_index;     // An index into `fit.objectives`.
  const Table& table;         // The data of the objective.
  const FitProblem& problem;  // For the built-in figures, which evaluate the model.
};

// The registry entry of a figure. `make_charts` is called for each objective of each fit, and
// returns no charts where the figure does not apply. The charts are stored in
// `ObjectiveResult::charts`.
struct FigureFactory {
  std::string name;
  std::string description;
  std::function<std::vector<Chart>(const FigureContext&)> make_charts;
};

Registry<FigureFactory> MakeBuiltinFigures();

}  // namespace visfit
