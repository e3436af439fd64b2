#pragma once

#include <functional>

namespace visfit {

// Returns an x at which `function` crosses zero from below. It takes secant steps from `initial_x`,
// safeguarded by bisection once the root is bracketed, until the step or the bracket is shorter
// than `tolerance`. No secant step exceeds `max_step`, so if `initial_x` is below the first root,
// that root is found unless `function` is positive only on an interval shorter than `max_step`.
//
// `function` may return -infinity. Its slope is initially assumed to be 1. The result is +infinity
// or -infinity if there is no root within 30 of `initial_x`, and NaN if `function` returns NaN or
// 300 iterations do not converge.
double FindFirstRoot(const std::function<double(double)>& function, double initial_x,
                     double max_step, double tolerance);

}  // namespace visfit
