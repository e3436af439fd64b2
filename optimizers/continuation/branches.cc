#include "optimizers/continuation/branches.h"

#include <algorithm>
#include <cmath>

#include "optimizers/continuation/attractors.h"
#include "optimizers/continuation/special_points.h"
#include "optimizers/continuation/symmetry.h"

namespace visfit {
namespace {

using Eigen::Index;
using Eigen::VectorXd;

// The scaled distance from a branch point at which a bifurcating branch is started.
constexpr double kBranchSwitchDistance = 3e-3;

VectorXd PackUnknowns(const SteadyState& steady_state) {
  VectorXd y(steady_state.state.size() + 1);
  y << ToEigenVector(steady_state.state), steady_state.parameters[0];
  return y;
}

// Solves for a steady state by damped Newton steps, which also vary the parameter if
// `is_parameter_free`. Returns nullopt if they do not converge.
std::optional<SteadyState> RunDampedNewton(const ParametrizedVectorField& system,
                                           const SteadyState& start, bool is_parameter_free) {
  constexpr int kMaxStepCount = 100;
  const ArclengthContinuation continuation = MakeSteadyStateContinuation(system);
  const Index n = std::ssize(start.state);
  VectorXd y = PackUnknowns(start);
  const double initial_magnitude = y.head(n).lpNorm<Eigen::Infinity>();
  Linearization linearization = continuation.EvaluateEquations(y);
  for (int iteration = 0; iteration < kMaxStepCount && linearization.IsFinite(); ++iteration) {
    const double magnitude = std::max(initial_magnitude, y.head(n).lpNorm<Eigen::Infinity>());
    if (!is_parameter_free) linearization.jacobian.col(n).setZero();
    VectorXd step = linearization.values.isZero(0)
                        ? VectorXd::Zero(n + 1)
                        : SolveMinimumNorm(linearization.jacobian, -linearization.values);
    if (step.lpNorm<Eigen::Infinity>() <= 1e-10 * magnitude) {
      if (linearization.values.norm() > 1e-8 * magnitude * linearization.jacobian.norm()) return {};
      y += step;
      // Flush components that converged to zero, or their rounding error would be used as their
      // scale.
      y.head(n) = (y.head(n).array().abs() < 1e-9 * magnitude).select(0, y.head(n));
      return SteadyState{ToPoint(y.head(n)), {y[n]}};
    }
    const double previous_norm = linearization.values.norm();
    for (int halving_count = 0;; ++halving_count, step /= 2) {
      if (halving_count == 30) return {};
      step[n] = system.parameter_space[0].ProjectToBounds(y[n] + step[n]) - y[n];
      linearization = continuation.EvaluateEquations(y + step);
      if (linearization.IsFinite() && linearization.values.norm() < previous_norm) break;
    }
    y += step;
  }
  return {};
}

class BifurcationDiagramBuilder {
 public:
  BifurcationDiagramBuilder(const ParametrizedVectorField& system, const BranchOptions& options)
      : continuation_(MakeSteadyStateContinuation(system)),
        options_(options),
        variable_count_(std::ssize(system.variables)) {}

  void AddBranchesFromSeed(const SteadyState& seed) {
    std::optional<PathPoint> start = continuation_.FindRegularPoint(PackUnknowns(seed));
    if (!start || !CanStartBranch(*start)) return;
    start->symmetry_groups = FindSymmetryGroups(continuation_, *start, start->tangent);
    ContinuationPath path = continuation_.TraceBothDirections(*start);
    const double parameter_change =
        path.points.back().y[variable_count_] - path.points[0].y[variable_count_];
    // If both ends have the same parameter value, the end nearer to the seed comes first.
    const bool has_equal_end_parameters =
        std::abs(parameter_change) < 1e-6 * start->scales[variable_count_];
    const auto compute_seed_distance = [&](const PathPoint& end_point) {
      return start->ComputeScaledNorm(end_point.y - start->y);
    };
    if (has_equal_end_parameters
            ? compute_seed_distance(path.points.back()) < compute_seed_distance(path.points[0])
            : (parameter_change > 0) == options_.is_descending)
      path.ReverseDirection();
    AddBranch(std::move(path));
    for (; switched_point_count_ < branch_points_.size(); ++switched_point_count_)
      SwitchBranches(LocatedSpecialPoint(branch_points_[switched_point_count_]));
  }

  std::vector<SteadyStateBranch> ReleaseBranches() && { return std::move(branches_); }

 private:
  bool CanStartBranch(const PathPoint& start) const {
    return paths_.size() < options_.max_branch_count &&
           std::ranges::none_of(
               paths_,
               [&](const ContinuationPath& path) {
                 return path.ContainsPoint(start.y) ||
                        (options_.max_multiplicity > 1 && ContainsPermutedPoint(path, start.y));
               });
  }

  SteadyStateBranch::Sample MakeSample(const VectorXd& y, int unstable_count,
                                       bool is_special) const {
    return {{ToPoint(y.head(variable_count_)), {y[variable_count_]}}, unstable_count, is_special};
  }

  // The tolerance is wider for a turning point, because a branch point is located less accurately
  // from the bifurcating branch.
  bool IsKnownBranchPoint(const LocatedSpecialPoint& located_point) const {
    const auto canonicalize_unknowns = [&](VectorXd y) {
      if (options_.max_multiplicity > 1) std::sort(y.begin(), y.end() - 1);
      return y;
    };
    return located_point.point.kind == SpecialPoint::Kind::kBranchPoint &&
           std::ranges::any_of(branch_points_, [&](const LocatedSpecialPoint& known_point) {
             return known_point.path_point.ComputeScaledNorm(
                        canonicalize_unknowns(located_point.path_point.y) -
                        canonicalize_unknowns(known_point.path_point.y)) <
                    (located_point.is_turning_point || known_point.is_turning_point
                         ? kBranchSwitchDistance
                         : 1e-6);
           });
  }

  void AddBranch(ContinuationPath path) {
    SteadyStateBranch branch{.start_termination = path.start_termination,
                             .end_termination = path.end_termination};
    for (size_t i = 0; i < path.points.size(); ++i) {
      const PathPoint& point = path.points[i];
      branch.samples.push_back(
          MakeSample(point.y, CountUnstableEigenvalues(point), /*is_special=*/false));
      if (i + 1 == path.points.size()) break;
      for (const LocatedSpecialPoint& located_point :
           LocateSpecialPoints(continuation_, point, path.points[i + 1])) {
        branch.samples.push_back(MakeSample(located_point.path_point.y,
                                            located_point.point.unstable_count_after,
                                            /*is_special=*/true));
        if (IsKnownBranchPoint(located_point)) continue;
        branch.special_points.push_back(located_point.point);
        if (located_point.point.kind == SpecialPoint::Kind::kBranchPoint)
          branch_points_.push_back(located_point);
      }
    }
    branches_.push_back(std::move(branch));
    paths_.push_back(std::move(path));
  }

  // The bifurcating branches start along the null vectors that are orthogonal to this branch's
  // tangent.
  void SwitchBranches(const LocatedSpecialPoint& branch_point) {
    const int multiplicity = branch_point.point.multiplicity;
    if (multiplicity > options_.max_multiplicity) return;
    PathPoint origin = branch_point.path_point;
    Eigen::MatrixXd bordered_matrix(variable_count_ + 1, variable_count_ + 1);
    bordered_matrix.topRows(variable_count_) =
        continuation_.EvaluateEquations(origin.y).jacobian * origin.scales.asDiagonal();
    bordered_matrix.row(variable_count_) = origin.tangent.cwiseQuotient(origin.scales) *
                                           (1 + bordered_matrix.topRows(variable_count_).norm());
    const Eigen::MatrixXd null_basis =
        origin.scales.asDiagonal() * ComputeNullSpace(bordered_matrix, multiplicity);
    for (const VectorXd& direction : ComputeBranchDirections(continuation_, origin, null_basis)) {
      origin.symmetry_groups = FindSymmetryGroups(continuation_, origin, direction);
      const std::optional<PathPoint> start =
          continuation_.TakePredictorCorrectorStep(origin, direction, kBranchSwitchDistance);
      if (!start || !CanStartBranch(*start)) continue;
      ContinuationPath path = continuation_.TracePath(*start);
      path.start_termination = PathTermination::kBranchPoint;
      AddBranch(std::move(path));
      std::vector<SteadyStateBranch::Sample>& samples = branches_.back().samples;
      if (branches_.back().end_termination != PathTermination::kClosed)
        samples.insert(samples.begin(),
                       MakeSample(origin.y, samples[0].unstable_count, /*is_special=*/false));
    }
  }

  ArclengthContinuation continuation_;
  const BranchOptions& options_;
  Index variable_count_;
  std::vector<ContinuationPath> paths_;
  std::vector<SteadyStateBranch> branches_;
  std::vector<LocatedSpecialPoint> branch_points_;
  size_t switched_point_count_ = 0;  // The number of `branch_points_` already processed.
};

}  // namespace

std::optional<SteadyState> FindSteadyState(const ParametrizedVectorField& system,
                                           std::vector<double> parameter_values) {
  const std::vector<Point> initial_states = GenerateInitialStates(system.variables, 8);
  Point initial_guess(system.variables.size());
  std::ranges::transform(system.variables, initial_guess.begin(), &StateVariable::initial_guess);
  // Try first the parameter value at which `initial_guess` has the smallest time derivative.
  std::ranges::stable_sort(parameter_values, {}, [&](double value) {
    return std::fmin(LinearizeVectorField(*system.make_vector_field({&value, 1}),
                                          ToEigenVector(initial_guess), 0)
                         .values.norm(),
                     kInfinity);
  });
  parameter_values.push_back(
      std::lerp(system.parameter_space[0].lower, system.parameter_space[0].upper, 0.382));
  // A singular steady state is only a fallback, because it may lie on a continuum of them, as when
  // a rate constant is zero.
  std::optional<SteadyState> singular_state;
  for (const double value : parameter_values) {
    const std::unique_ptr<VectorField> vector_field = system.make_vector_field({&value, 1});
    std::optional<SteadyState> steady_state =
        RunDampedNewton(system, {initial_guess, {value}}, /*is_parameter_free=*/false);
    if (!steady_state)
      steady_state = RunDampedNewton(
          system,
          {IntegrateToAttractor(*vector_field, system.variables, initial_guess).state, {value}},
          false);
    if (!steady_state) continue;
    const VectorXd eigenvalue_magnitudes =
        ComputeEigenvalues(
            LinearizeVectorField(*vector_field, ToEigenVector(steady_state->state), 0).jacobian)
            .cwiseAbs();
    if (eigenvalue_magnitudes.minCoeff() > 1e-12 * eigenvalue_magnitudes.maxCoeff())
      return steady_state;
    if (!singular_state) singular_state = steady_state;
  }
  if (singular_state) return singular_state;
  for (const Point& initial_state : initial_states) {
    for (const double value : parameter_values) {
      if (std::optional<SteadyState> steady_state =
              RunDampedNewton(system, {initial_state, {value}}, /*is_parameter_free=*/true))
        return steady_state;
    }
  }
  return {};
}

std::vector<SteadyStateBranch> ContinueBranches(const ParametrizedVectorField& system,
                                                const SteadyState& start,
                                                const BranchOptions& options) {
  BifurcationDiagramBuilder builder(system, options);
  builder.AddBranchesFromSeed(start);
  for (const SteadyState& seed : options.seeds) builder.AddBranchesFromSeed(seed);
  return std::move(builder).ReleaseBranches();
}

}  // namespace visfit
