#pragma once

#include <optional>
#include <vector>

#include "studies/fitting/fitter.h"

namespace visfit {

// Diagnoses a failed joint fit by fitting each objective separately. Returns nullopt if there are
// fewer than two fitted objectives, or if the problem is cheap to evaluate and its joint fit did
// not converge.
std::optional<SeparateFits> FitObjectivesSeparately(const FitSolution& joint_solution,
                                                    const Fitter& fitter, const FitResult& fit);

// Returns each parameter that has one value in `restricted_fit` and one value per level in
// `full_fit`, whose parameter space is `full_space`.
std::vector<LevelDependentParameter> FindLevelDependentParameters(const FitResult& restricted_fit,
                                                                  const FitResult& full_fit,
                                                                  const ParameterSpace& full_space);

}  // namespace visfit
