#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "visfit/core/search_space.h"
#include "visfit/core/vector_field.h"

namespace visfit {

// A vector field that depends on one or two continuation parameters.
struct ParametrizedVectorField {
  std::span<const StateVariable> variables;
  SearchSpace parameter_space;  // One bounded dimension per parameter.
  // The Jacobian of the returned field also has one column per parameter, in the same order.
  std::function<std::unique_ptr<VectorField>(std::span<const double> parameters)> make_vector_field;
};

struct SteadyState {
  Point state;
  Point parameters;
};

// The reason why continuation stopped at one end of a branch or curve.
enum class PathTermination {
  kBoundReached,
  kClosed,
  kBranchPoint,
  kDivergent,
  kStalled,
  kPointLimitReached
};

struct SpecialPoint {
  enum class Kind {
    kFold,
    kBranchPoint,
    kHopf,
    kCorner,  // Stability changes at a Jacobian discontinuity, such as a rectifier's threshold.
    kCusp,
    kBogdanovTakens,
  };

  Kind kind;
  SteadyState steady_state;
  int multiplicity = 1;             // The number of zero eigenvalues, or of imaginary pairs.
  double angular_frequency = kNaN;  // In radians per unit time. NaN except at Hopf points.
  int unstable_count_after = 0;     // Unstable eigenvalues just past this point.
};

}  // namespace visfit
