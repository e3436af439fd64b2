#pragma once

#include <functional>

#include "visfit/core/tape.h"

namespace visfit {

struct RecurrentInhibition {
  using PoolingFunction = std::function<TensorList(const TensorList&)>;

  Dual exponent;  // Must be at least 1.
  // `apply_pooling` is a size-preserving linear map with nonnegative weights.
  // `apply_constant_pooling` is the same map without parameter derivatives.
  PoolingFunction apply_pooling;
  PoolingFunction apply_constant_pooling;
};

// Returns the equilibrium x of
// dx/dt = drive - x - apply_pooling(max(x, 0)^exponent),
// or NaN if the iteration does not converge. In every tensor, the RMS of dx/dt is at most
// `tolerance` times the combined RMS of the drive and the inhibition. Derivatives use implicit
// differentiation, which takes one linear solve to the same tolerance.
//
// Unlike other operations, this function evaluates its input immediately.
TensorList SolveSteadyState(const TensorList& drive, const RecurrentInhibition& inhibition,
                            double tolerance);

}  // namespace visfit
