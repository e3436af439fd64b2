#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "optimizers/base/linear_algebra.h"
#include "optimizers/continuation/parametrized_vector_field.h"

namespace visfit {

// Pseudo-arclength continuation (Keller 1977) traces the solution curve of m equations in m + 1
// unknowns. Lengths are scaled per unknown, by its range if it is bounded and otherwise by its
// magnitude.

// Groups of indices of unknowns that are equal by symmetry. `Symmetrize` returns `y` with the
// elements of each group replaced by their mean.
using SymmetryGroups = std::vector<std::vector<Eigen::Index>>;
Eigen::VectorXd Symmetrize(const SymmetryGroups& symmetry_groups, Eigen::VectorXd y);

struct PathPoint {
  // The unknowns.
  Eigen::VectorXd y;
  Eigen::VectorXd tangent;         // Has unit scaled norm.
  Eigen::VectorXd max_magnitudes;  // The maximum magnitude of each unknown along the path so far.
  // The unit of length of each unknown.
  Eigen::VectorXd scales;
  // The values of the test functions at `y`.
  Eigen::VectorXd test_values;
  SymmetryGroups symmetry_groups;  // Inherited by all points reached from this one.
  bool is_at_corner = false;       // True if the tangent is discontinuous next to this point.

  double ComputeScaledNorm(const Eigen::VectorXd& displacement) const {
    return displacement.cwiseQuotient(scales).norm();
  }
  double ComputeScaledDot(const Eigen::VectorXd& a, const Eigen::VectorXd& b) const {
    return a.cwiseQuotient(scales).dot(b.cwiseQuotient(scales));
  }
};

// `InterpolateHermite` returns the cubic Hermite interpolant from `a` to `b` at `fraction` in [0,
// 1]. `InterpolateTangent` returns its derivative with respect to `fraction`, divided by the scaled
// chord length.
Eigen::VectorXd InterpolateHermite(const PathPoint& a, const PathPoint& b, double fraction);
Eigen::VectorXd InterpolateTangent(const PathPoint& a, const PathPoint& b, double fraction);

struct ContinuationPath {
  std::vector<PathPoint> points;
  PathTermination start_termination = PathTermination::kBoundReached;
  PathTermination end_termination = PathTermination::kBoundReached;

  bool ContainsPoint(const Eigen::VectorXd& y) const;
  void ReverseDirection();
};

class ArclengthContinuation {
 public:
  using Equations = std::function<Linearization(const Eigen::VectorXd& y)>;
  // Computes test function values from the Jacobian. Steps are kept short enough that no value is
  // likely to change sign twice within one step.
  using TestFunctions = std::function<Eigen::VectorXd(const Eigen::MatrixXd& jacobian)>;

  // `lower` and `upper` bound the unknowns, and may be infinite.
  ArclengthContinuation(Equations equations, TestFunctions test_functions, Eigen::VectorXd lower,
                        Eigen::VectorXd upper)
      : equations_(std::move(equations)),
        test_functions_(std::move(test_functions)),
        lower_(std::move(lower)),
        upper_(std::move(upper)) {}

  Linearization EvaluateEquations(const Eigen::VectorXd& y) const { return equations_(y); }
  Eigen::VectorXd EvaluateTestFunctions(const Eigen::VectorXd& y) const {
    return test_functions_(EvaluateEquations(y).jacobian);
  }

  // Returns a regular point close to the solution `y`, which may itself be singular, or nullopt if
  // none is found.
  std::optional<PathPoint> FindRegularPoint(const Eigen::VectorXd& y) const;
  // Returns the solution at scaled distance `length` from `origin` along `direction`. Returns
  // nullopt if the corrector fails, or the point is out of bounds or more than 30 * `length` from
  // `origin`.
  std::optional<PathPoint> TakePredictorCorrectorStep(const PathPoint& origin,
                                                      const Eigen::VectorXd& direction,
                                                      double length) const;
  // Returns the solution near the Hermite interpolant from `a` to `b` at `fraction`, or nullopt if
  // the corrector fails.
  std::optional<PathPoint> FindIntermediatePoint(const PathPoint& a, const PathPoint& b,
                                                 double fraction) const;

  ContinuationPath TracePath(const PathPoint& start) const;
  ContinuationPath TraceBothDirections(const PathPoint& start) const;

 private:
  class Stepper;

  Eigen::VectorXd ComputeScales(const Eigen::VectorXd& y,
                                const Eigen::VectorXd& max_magnitudes) const;
  bool IsWithinBounds(const Eigen::VectorXd& y) const {
    return (y.array() >= lower_.array() && y.array() <= upper_.array()).all();
  }
  // Runs Newton's method in the hyperplane through `y` that is normal to `direction`, with the
  // scales of `reference_point`. Returns nullopt if it does not converge.
  std::optional<PathPoint> RunCorrector(Eigen::VectorXd y, const Eigen::VectorXd& direction,
                                        const PathPoint& reference_point) const;

  Equations equations_;
  TestFunctions test_functions_;
  Eigen::VectorXd lower_;
  Eigen::VectorXd upper_;
};

}  // namespace visfit
