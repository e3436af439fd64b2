#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "visfit/core/dual.h"

namespace visfit {

// The bounds, scale and transform of one coordinate of a search.
struct SearchDimension {
  enum class Kind {
    kIdentity,
    kLogarithm,  // The coordinate is the natural logarithm of the parameter value.
    kInteger,
    kChoice,  // The coordinate is the index of a category, so its order has no meaning.
  };

  double lower = -kInfinity;
  double upper = kInfinity;
  double scale = 1;  // The magnitude of a typical large change in the coordinate.
  Kind kind = Kind::kIdentity;
  // True if the residuals are jointly linear in the parameter values of all dimensions that have
  // this flag.
  bool is_linear = false;

  bool IsBounded() const { return std::isfinite(upper - lower); }
  // Returns whether a bound is infinite or `upper - lower` exceeds 1e4 * `scale`. Such bounds do
  // not indicate the magnitude of the value.
  bool IsEffectivelyUnbounded() const { return !(upper - lower <= 1e4 * scale); }
  bool IsDiscrete() const { return kind == Kind::kInteger || kind == Kind::kChoice; }
  // Returns whether a local minimizer can vary the coordinate: it is not discrete, and its bounds
  // differ.
  bool IsContinuous() const { return !IsDiscrete() && lower < upper; }

  // Clamps `x` to the bounds, after rounding it if the dimension is discrete.
  double ProjectToBounds(double x) const {
    return std::clamp(IsDiscrete() ? std::round(x) : x, lower, upper);
  }
  // Returns `scale`, or max(|x|, `scale` / 10) if the dimension is effectively unbounded and not
  // logarithmic.
  double ComputeLocalScale(double x) const {
    return IsEffectivelyUnbounded() && kind != Kind::kLogarithm ? std::max(std::abs(x), scale / 10)
                                                                : scale;
  }
  // Converts the coordinate `x` to the parameter value. `ToUnconstrained` is the inverse.
  double ToConstrained(double x) const { return kind == Kind::kLogarithm ? std::exp(x) : x; }
  double ToUnconstrained(double value) const {
    return kind == Kind::kLogarithm ? std::log(value) : value;
  }
  // Returns the derivative of the parameter value with respect to the coordinate `x`.
  double ComputeTransformDerivative(double x) const {
    return kind == Kind::kLogarithm ? std::exp(x) : 1;
  }
};

using SearchSpace = std::vector<SearchDimension>;
using Point = std::vector<double>;

}  // namespace visfit
