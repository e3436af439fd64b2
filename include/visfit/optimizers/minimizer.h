// A `Minimizer` runs from one start point to one optimum. `MinimizeProblem` repeats it from many
// start points.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "visfit/core/random.h"
#include "visfit/core/registry.h"
#include "visfit/core/search_space.h"
#include "visfit/optimizers/evaluator.h"

namespace visfit {

// Maps the unit cube to the domain that a global search samples.
//
// A bounded dimension is covered uniformly. An effectively unbounded one is covered log-uniformly
// in magnitude around the start value: from 0.01 to 30 times that value, and up to 3 times it with
// the opposite sign. An unbounded logarithmic dimension is covered from 0.01 to 100 times the start
// value. Local searches from the samples may leave the domain.
class SamplingDomain {
 public:
  SamplingDomain(const SearchSpace& search_space, const Point& start);

  int GetDimensionCount() const { return static_cast<int>(ranges_.size()); }
  // `shrinkage`, in [0, 1], contracts the effectively unbounded dimensions toward the start point.
  Point FromUnitCube(std::span<const double> unit_point, double shrinkage = 0) const;
  // Like `FromUnitCube`, but with probability 0.5 scales each effectively unbounded continuous
  // coordinate by up to 12 orders of magnitude, in case its start value is missing or in the wrong
  // units.
  Point SampleWideRange(std::span<const double> unit_point) const;
  // Inverts `FromUnitCube`, clamping the result to the unit cube.
  Point ToUnitCube(const Point& x) const;

 private:
  // A range in the warped coordinate asinh(x / asinh_scale), or in x if `asinh_scale` is zero.
  struct WarpedRange {
    SearchDimension dimension;
    double asinh_scale = 0;
    double lower = 0;
    double upper = 0;
    double start = 0;

    double WarpCoordinate(double x) const {
      return asinh_scale == 0 ? x : std::asinh(x / asinh_scale);
    }
  };

  std::vector<WarpedRange> ranges_;
};

// The inputs of one run of a minimizer.
struct MinimizerContext {
  Evaluator& evaluator;
  const SamplingDomain& sampling_domain;
  SearchSpace search_space;  // The problem's search space, or a subset of it.
  Point start;
  RandomStream random{0};
  int start_index = 0;  // The number of independent starts before this one.
  // If set, the minimizer uses a loose tolerance, and may terminate once its extrapolated cost
  // exceeds `incumbent_cost`.
  std::optional<double> incumbent_cost;
  double initial_step_size = 1;  // In units of each dimension's scale.

  MinimizerContext WithStart(Point x) const {
    MinimizerContext context = *this;
    context.start = std::move(x);
    return context;
  }

  // Returns this context with `incumbent_cost` set to `cost`.
  MinimizerContext WithIncumbentCost(double cost) && {
    incumbent_cost = cost;
    return std::move(*this);
  }
};

struct Optimum {
  Point x;
  double cost = kInfinity;     // Infinite until a point has a finite cost.
  bool has_converged = false;  // True if a test showed that no nearby step lowers the cost.

  // Both overloads replace this optimum if the argument has a lower cost, and return true if so.
  // `evaluated_point` may be null.
  bool UpdateIfLower(const Evaluator::EvaluatedPoint* evaluated_point) {
    return evaluated_point != nullptr && evaluated_point->evaluation.cost < cost &&
           UpdateIfLower({evaluated_point->x, evaluated_point->evaluation.cost});
  }
  bool UpdateIfLower(Optimum candidate) {
    if (!(candidate.cost < cost)) return false;
    *this = std::move(candidate);
    return true;
  }
};

using Minimizer = std::function<Optimum(const MinimizerContext&)>;

struct OptimizerFactory {
  std::string name;
  std::string description;
  Minimizer minimizer;
  // Unless a start count is requested, a global minimizer is restarted until at least 3 starts
  // agree on the best cost, or the budget is exhausted. A local minimizer moves the continuous
  // coordinates to a nearby optimum.
  bool is_global = false;
  bool needs_residuals = false;
};

Registry<OptimizerFactory> MakeBuiltinOptimizers();

}  // namespace visfit
