#pragma once

#include <vector>

#include "optimizers/continuation/arclength_continuation.h"
#include "optimizers/continuation/parametrized_vector_field.h"

namespace visfit {

// Returns the continuation of the steady states of `system` in its first parameter. The test
// functions are the real parts of the eigenvalues. `system` must outlive the result.
ArclengthContinuation MakeSteadyStateContinuation(const ParametrizedVectorField& system);

// `point` must come from a continuation that `MakeSteadyStateContinuation` returned.
inline int CountUnstableEigenvalues(const PathPoint& point) {
  return static_cast<int>((point.test_values.array() > 0).count());
}

struct LocatedSpecialPoint {
  SpecialPoint point;
  PathPoint path_point;
  bool is_turning_point = false;         // True if the parameter reverses direction here.
  bool has_eigenvalue_crossing = false;  // True if eigenvalues cross the imaginary axis here.
};

// Returns the special points between the adjacent path points `a` and `b`, in path order.
//
// They are detected by counting unstable eigenvalues. A determinant test function would miss two
// simultaneous crossings, and a trace test function would misclassify a neutral saddle as a Hopf
// point.
std::vector<LocatedSpecialPoint> LocateSpecialPoints(const ArclengthContinuation& continuation,
                                                     const PathPoint& a, const PathPoint& b);

}  // namespace visfit
