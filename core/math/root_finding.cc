#include "core/math/root_finding.h"

#include <algorithm>
#include <cmath>

#include "visfit/core/dual.h"

namespace visfit {

double FindFirstRoot(const std::function<double(double)>& function, double initial_x,
                     double max_step, double tolerance) {
  constexpr double kMaxDistance = 30;
  constexpr int kMaxIterationCount = 300;
  double bracket_lower = -kInfinity;
  double bracket_upper = kInfinity;
  double x = initial_x;
  double y = function(x);
  double slope = 1;
  for (int iteration = 0; iteration < kMaxIterationCount && !std::isnan(y); ++iteration) {
    if (y == 0) return x;
    (y < 0 ? bracket_lower : bracket_upper) = x;
    const double step = slope > 0 && std::isfinite(slope) ? -y / slope : -y * kInfinity;
    double x_next = x + std::clamp(step, -max_step, max_step);
    if (std::abs(x_next - x) < tolerance || bracket_upper - bracket_lower < tolerance)
      return std::clamp(x_next, bracket_lower, bracket_upper);
    // The secant method can converge slowly from one side of the bracket, so after the first 12
    // iterations every fourth is a bisection.
    const bool should_bisect =
        iteration % 4 == 3 && iteration > 12 && std::isfinite(bracket_upper - bracket_lower);
    if (x_next <= bracket_lower || x_next >= bracket_upper || should_bisect)
      x_next = (bracket_lower + bracket_upper) / 2;
    if (std::abs(x_next - initial_x) > kMaxDistance) return (x_next - initial_x) * kInfinity;
    const double y_next = function(x_next);
    slope = (y_next - y) / (x_next - x);
    x = x_next;
    y = y_next;
  }
  return kNaN;
}

}  // namespace visfit
