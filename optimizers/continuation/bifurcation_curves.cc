// The unknowns are the state, the angular frequency ω (for Hopf points only) and the two
// parameters. The equations require a zero time derivative, and either a singular Jacobian or an
// eigenvalue iω. They are evaluated exactly; only their gradients, which Newton's method uses,
// come from finite differences.
#include "optimizers/continuation/bifurcation_curves.h"

#include <algorithm>
#include <complex>

#include "optimizers/continuation/arclength_continuation.h"

namespace visfit {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXcd;
using Eigen::VectorXd;
using Kind = SpecialPoint::Kind;

// The time derivative at one point, and its Jacobian with respect to the state and both parameters.
class LocalExpansion {
 public:
  LocalExpansion(const ParametrizedVectorField& system, const VectorXd& y)
      : vector_field_(system.make_vector_field({&y[y.size() - 2], 2})),
        state_(y.head(std::ssize(system.variables))),
        linearization_(LinearizeVectorField(*vector_field_, state_, 2)) {}

  const Linearization& GetLinearization() const { return linearization_; }
  MatrixXd GetStateJacobian() const { return linearization_.jacobian.leftCols(state_.size()); }

  // Returns the derivative of `GetLinearization().jacobian` along the state direction `direction`,
  // by central differences.
  MatrixXd DifferentiateJacobian(const VectorXd& direction) const {
    const double step = 1e-5 * ComputeStateMagnitude(state_);
    return (LinearizeVectorField(*vector_field_, state_ + step * direction, 2).jacobian -
            LinearizeVectorField(*vector_field_, state_ - step * direction, 2).jacobian) /
           (2 * step);
  }

 private:
  std::unique_ptr<VectorField> vector_field_;
  VectorXd state_;
  Linearization linearization_;
};

Linearization EvaluateFoldEquations(const ParametrizedVectorField& system, const VectorXd& y) {
  const LocalExpansion expansion(system, y);
  if (!expansion.GetLinearization().IsFinite()) return expansion.GetLinearization();
  const VectorXd right_null_vector = ComputeNullSpace(expansion.GetStateJacobian(), 1);
  const VectorXd left_null_vector = ComputeNullSpace(expansion.GetStateJacobian().transpose(), 1);
  Linearization augmented_system{VectorXd(y.size() - 1), MatrixXd(y.size() - 1, y.size())};
  augmented_system.values << expansion.GetLinearization().values,
      left_null_vector.dot(expansion.GetStateJacobian() * right_null_vector);
  augmented_system.jacobian << expansion.GetLinearization().jacobian,
      left_null_vector.transpose() * expansion.DifferentiateJacobian(right_null_vector);
  return augmented_system;
}

Linearization EvaluateHopfEquations(const ParametrizedVectorField& system, const VectorXd& y) {
  const LocalExpansion expansion(system, y);
  if (!expansion.GetLinearization().IsFinite()) return expansion.GetLinearization();
  const Index n = y.size() - 3;
  const std::complex<double> target_eigenvalue(0, y[n]);
  const VectorXcd eigenvalues = ComputeEigenvalues(expansion.GetStateJacobian());
  Index nearest_index = 0;
  (eigenvalues.array() - target_eigenvalue).abs().minCoeff(&nearest_index);
  const Eigen::MatrixXcd shifted_jacobian =
      expansion.GetStateJacobian() - eigenvalues[nearest_index] * MatrixXd::Identity(n, n);
  const VectorXcd right_null_vector = ComputeNullVector(shifted_jacobian);
  const VectorXcd left_null_vector = ComputeNullVector(shifted_jacobian.adjoint());
  const Eigen::MatrixXcd jacobian_derivative =
      expansion.DifferentiateJacobian(right_null_vector.real()) +
      std::complex<double>(0, 1) * expansion.DifferentiateJacobian(right_null_vector.imag());
  const Eigen::RowVectorXcd gradient = left_null_vector.adjoint().lazyProduct(jacobian_derivative) /
                                       left_null_vector.dot(right_null_vector);
  MatrixXd derivatives(n + 2, n + 2);
  derivatives << expansion.GetLinearization().jacobian, gradient.real(), gradient.imag();
  Linearization augmented_system{VectorXd(n + 2), MatrixXd(n + 2, n + 3)};
  augmented_system.values << expansion.GetLinearization().values, eigenvalues[nearest_index].real(),
      eigenvalues[nearest_index].imag() - y[n];
  augmented_system.jacobian << derivatives.leftCols(n), -VectorXd::Unit(n + 2, n + 1),
      derivatives.rightCols(2);
  return augmented_system;
}

VectorXd PackUnknowns(const SpecialPoint& seed) {
  Point y = seed.steady_state.state;
  if (seed.kind == Kind::kHopf) y.push_back(seed.angular_frequency);
  y.insert(y.end(), seed.steady_state.parameters.begin(), seed.steady_state.parameters.end());
  return ToEigenVector(y);
}

ArclengthContinuation MakeCurveContinuation(const ParametrizedVectorField& system,
                                            const SpecialPoint& seed) {
  const bool is_hopf = seed.kind == Kind::kHopf;
  const Index unknown_count = PackUnknowns(seed).size();
  VectorXd lower = VectorXd::Constant(unknown_count, -kInfinity);
  VectorXd upper = -lower;
  lower.tail(2) << system.parameter_space[0].lower, system.parameter_space[1].lower;
  upper.tail(2) << system.parameter_space[0].upper, system.parameter_space[1].upper;
  // Past zero frequency, the curve would continue as a curve of neutral saddles.
  if (is_hopf) lower[unknown_count - 3] = 1e-3 * seed.angular_frequency;
  return {
      std::bind_front(is_hopf ? EvaluateHopfEquations : EvaluateFoldEquations, std::cref(system)),
      [](const MatrixXd& /*jacobian*/) { return VectorXd(); }, lower, upper};
}

// Detects a cusp, where both parameters reverse direction together.
bool HasReversedDirection(const PathPoint& previous_point, const PathPoint& point) {
  const Eigen::Array2d scales = previous_point.scales.tail(2);
  return (previous_point.tangent.tail(2).array() * point.tangent.tail(2).array() / scales.square())
             .sum() < 0;
}

// Returns true if the number of unstable eigenvalues, excluding the one nearest to zero, is odd.
// The result changes where a second real eigenvalue crosses zero, which is a Bogdanov-Takens point.
bool HasOddUnstableCount(const ParametrizedVectorField& system, const PathPoint& point) {
  VectorXcd eigenvalues = ComputeEigenvalues(LocalExpansion(system, point.y).GetStateJacobian());
  Index zero_index = 0;
  eigenvalues.cwiseAbs().minCoeff(&zero_index);
  eigenvalues[zero_index] = 0;
  return (eigenvalues.real().array() > 0).count() % 2 == 1;
}

// Returns the unknowns at the point between `a` and `b` where `is_past_event` becomes true. It must
// be true at `b`. If the corrector fails, returns the last point found.
VectorXd BisectSegment(const ArclengthContinuation& continuation, const PathPoint& a,
                       const PathPoint& b,
                       const std::function<bool(const PathPoint&)>& is_past_event) {
  VectorXd y = b.y;
  for (double low = 0, high = 1; high - low > 1e-8;) {
    const double middle = (low + high) / 2;
    const std::optional<PathPoint> point = continuation.FindIntermediatePoint(a, b, middle);
    if (!point) break;
    (is_past_event(*point) ? high : low) = middle;
    y = point->y;
  }
  return y;
}

BifurcationCurve MakeBifurcationCurve(const ParametrizedVectorField& system, Kind kind,
                                      const ArclengthContinuation& continuation,
                                      const ContinuationPath& path) {
  BifurcationCurve curve{kind};
  const auto add_sample = [&](const VectorXd& y) {
    return curve.samples.emplace_back(
        SteadyState{ToPoint(y.head(std::ssize(system.variables))), ToPoint(y.tail(2))});
  };
  for (size_t i = 0; i < path.points.size(); ++i) {
    const PathPoint& a = path.points[i];
    add_sample(a.y);
    if (kind != Kind::kFold || i + 1 == path.points.size()) continue;
    const PathPoint& b = path.points[i + 1];
    const auto detect_special_point =
        [&](Kind special_kind, const std::function<bool(const PathPoint&)>& is_past_event) {
          if (is_past_event(b))
            curve.special_points.push_back(
                {special_kind, add_sample(BisectSegment(continuation, a, b, is_past_event))});
        };
    detect_special_point(Kind::kCusp,
                         [&](const PathPoint& point) { return HasReversedDirection(a, point); });
    detect_special_point(Kind::kBogdanovTakens,
                         [&, was_odd = HasOddUnstableCount(system, a)](const PathPoint& point) {
                           return HasOddUnstableCount(system, point) != was_odd;
                         });
  }
  return curve;
}

}  // namespace

std::vector<BifurcationCurve> ContinueBifurcationCurves(const ParametrizedVectorField& system,
                                                        std::span<const SpecialPoint> seeds) {
  std::vector<BifurcationCurve> curves;
  std::vector<ContinuationPath> paths;
  for (const SpecialPoint& seed : seeds) {
    if ((seed.kind != Kind::kFold && seed.kind != Kind::kHopf) || seed.multiplicity > 1) continue;
    const VectorXd y = PackUnknowns(seed);
    if (std::ranges::any_of(paths, [&](const ContinuationPath& path) {
          return path.points[0].y.size() == y.size() && path.ContainsPoint(y);
        }))
      continue;
    const ArclengthContinuation continuation = MakeCurveContinuation(system, seed);
    const std::optional<PathPoint> start = continuation.FindRegularPoint(y);
    if (!start) continue;
    paths.push_back(continuation.TraceBothDirections(*start));
    curves.push_back(MakeBifurcationCurve(system, seed.kind, continuation, paths.back()));
  }
  return curves;
}

}  // namespace visfit
