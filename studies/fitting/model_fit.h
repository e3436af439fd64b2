// Fits or evaluates one model on the data of one level, and decides its verdict.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "studies/fitting/cross_validation.h"
#include "studies/fitting/fitter.h"
#include "visfit/studies/figure.h"

namespace visfit {

struct ModelFit {
  std::shared_ptr<const FitProblem> problem;
  std::optional<FoldAssignment> folds;
  // The caller sets the names and settings, and for an evaluation also `fitted_parameter_count`.
  FitResult result;
  FitSolution solution;        // Set by the fit or the evaluation.
  bool has_estimates = false;  // Whether `result` has its parameters and statistics.
  bool has_verdict = false;
};

enum class FitMode {
  kOptimize,              // Minimizes the cost, and estimates the standard errors.
  kEvaluate,              // Evaluates the problem at its initial values.
  kEvaluateWithGradient,  // Like `kEvaluate`, and stores the gradient of the cost.
};

// Optimizes or evaluates the parameters as `mode` says, runs the goodness-of-fit tests and the
// cross-validation, and decides the verdict. After a stop request, it stores the best parameter
// values so far, if there are any, and throws CancelledError.
void FitModel(const Fitter& fitter, std::span<const FigureFactory> figures, FitMode mode,
              ModelFit& fit);

}  // namespace visfit
