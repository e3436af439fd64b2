#pragma once

#include <functional>
#include <nlopt.hpp>

#include "visfit/optimizers/evaluator.h"

namespace visfit {

// `gradient` is null for derivative-free algorithms.
using NloptCostFunction = std::function<double(const double* x, double* gradient)>;

// Runs `optimizer`, whose bounds and tolerances must be set, until it terminates or `evaluator`
// meets a stopping criterion. NLopt's return codes are unreliable, so `cost_function` must record
// the best point, and the caller must test convergence. Exceptions from `cost_function` are
// rethrown.
void RunNlopt(nlopt::opt& optimizer, Point start, const Evaluator& evaluator,
              const NloptCostFunction& cost_function);

// Returns a finite value above `cost`, to report for a failed evaluation so that the algorithm
// backtracks.
inline double ComputePenaltyCost(double cost) { return cost + std::abs(cost) + 10; }

}  // namespace visfit
