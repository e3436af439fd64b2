#pragma once

#include <span>
#include <vector>

#include "optimizers/continuation/parametrized_vector_field.h"

namespace visfit {

// A curve of fold or Hopf bifurcations of a two-parameter system.
struct BifurcationCurve {
  SpecialPoint::Kind kind;
  std::vector<SteadyState> samples;
  std::vector<SpecialPoint> special_points;  // The cusp and Bogdanov-Takens points of a fold curve.
};

// Returns the curve through each simple fold or Hopf point in `seeds`, skipping seeds that lie on
// an earlier curve.
std::vector<BifurcationCurve> ContinueBifurcationCurves(const ParametrizedVectorField& system,
                                                        std::span<const SpecialPoint> seeds);

}  // namespace visfit
