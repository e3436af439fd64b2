#pragma once

#include <filesystem>
#include <stop_token>

#include "visfit/models/model.h"
#include "visfit/objectives/objective.h"
#include "visfit/optimizers/minimizer.h"
#include "visfit/studies/exploration.h"
#include "visfit/studies/figure.h"

namespace visfit {

// The registries of all components that a study can use. An application registers additional
// factories before it reads a study.
struct Catalog {
  Registry<ModelFactory> models = MakeBuiltinModels();
  Registry<ObjectiveFactory> objectives = MakeBuiltinObjectives();
  Registry<OptimizerFactory> optimizers = MakeBuiltinOptimizers();
  Registry<ExplorationFactory> explorations = MakeBuiltinExplorations();
  Registry<FigureFactory> figures = MakeBuiltinFigures();
  // Whether a study may start an external program. It is off by default, because study files are
  // shared between users.
  bool allows_programs = false;
  // After a stop request, models no longer wait for an external program.
  std::stop_token stop_token;

  ModelEnvironment MakeEnvironment(std::filesystem::path study_directory) const {
    return {std::move(study_directory), allows_programs, stop_token};
  }
};

}  // namespace visfit
