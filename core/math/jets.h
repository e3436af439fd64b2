// Helpers for closed-form expressions that are templates over the scalar type: double or
// ceres::Jet.
#pragma once

#include <ceres/jet.h>

#include <cmath>

namespace visfit {

inline double GetScalarValue(double x) { return x; }
template <int kSize>
double GetScalarValue(const ceres::Jet<double, kSize>& x) {
  return x.a;
}

// Returns base^exponent for a positive `exponent`. Unlike pow() of a Jet, it has finite derivatives
// at a `base` of zero.
template <typename T>
T ComputeGuardedPower(const T& base, const T& exponent) {
  using std::pow;
  return base == static_cast<T>(0) ? static_cast<T>(0) : pow(base, exponent);
}

// Returns 1 / cosh(x) for x >= 0, without overflow.
template <typename T>
T Sech(const T& x) {
  using std::exp;
  const T decay = exp(-x);
  return 2.0 * decay / (1.0 + decay * decay);
}

}  // namespace visfit
