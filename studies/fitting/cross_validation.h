#pragma once

#include <vector>

#include "studies/fitting/fitter.h"

namespace visfit {

// The cross-validation folds. Both vectors are indexed by objective, then by row. The inner vectors
// are empty for an objective that is not fitted.
struct FoldAssignment {
  int fold_count = 0;
  std::vector<std::vector<int>> group_indices;  // Rows of one group are in the same fold.
  std::vector<std::vector<int>> fold_indices;
};

// Assigns rows to folds, identically for every model. A level that occurs in several objectives is
// in the same fold in all of them. Throws InputError if there are fewer groups than folds.
FoldAssignment AssignFolds(const ValidationConfig& validation, const FitSpec& spec, uint64_t seed);

// For each fold, fits the remaining data from the declared initial values. Stores the held-out
// predictions and their statistics for every fitted objective in `fit`. Returns the number of fold
// fits that did not converge.
int CrossValidate(const FitSolution& full_solution, const FoldAssignment& folds,
                  const Fitter& fitter, FitResult& fit);

}  // namespace visfit
