// Variable projection (Golub and Pereyra 1973, with the Jacobian of Kaufman 1975). The coordinates
// in which the residuals are linear are solved for at every point, within their bounds, and the
// trust region varies only the others. This reduces the dimension and widens the basins of
// attraction.
#include <algorithm>
#include <cmath>
#include <utility>

#include "optimizers/local/bounded_step_solver.h"
#include "optimizers/local/local_minimizers.h"
#include "optimizers/local/trust_region.h"

namespace visfit {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using EvaluatedPoint = Evaluator::EvaluatedPoint;

// The Jacobian is recomputed if the relative correction of a predicted linear value exceeds
// `kMaxRelativeCorrection`.
constexpr double kMaxRelativeCorrection = 0.7;

// The problem with the linear coordinates at their optimal values. Each point requires one Jacobian
// at predicted values of those coordinates, and a second only if the prediction was inaccurate.
class ProjectedLeastSquaresProblem final : public LeastSquaresProblem {
 public:
  ProjectedLeastSquaresProblem(const MinimizerContext& context, std::vector<int> linear_indices)
      : evaluator_(context.evaluator),
        search_space_(context.search_space),
        linear_indices_(std::move(linear_indices)) {}

  std::optional<double> EvaluateCost(const Point& x) override {
    return SolveLinearCoordinates(PredictLinearCoordinates(x)) ? std::optional(equations_.cost)
                                                               : std::nullopt;
  }

  std::optional<NormalEquations> ComputeNormalEquations(const Point& x) override {
    if ((accepted_x_.empty() && !SolveLinearCoordinates(x)) ||
        (needs_relinearization_ && !SolveLinearCoordinates(Point(equations_.x))))
      return {};
    const MatrixXd cross_gram =
        inverse_column_norms_.asDiagonal() * equations_.gram(linear_indices_, Eigen::all);
    sensitivity_ = solver_.ComputeSensitivity(cross_gram);
    NormalEquations projected_equations = equations_;
    projected_equations.gram.noalias() += cross_gram.transpose() * sensitivity_;
    accepted_x_ = equations_.x;
    for (Index k = 0; const int i : linear_indices_) {
      sensitivity_.row(k) /=
          value_column_norms_[k] * search_space_[i].ComputeTransformDerivative(accepted_x_[i]);
      ++k;
    }
    return projected_equations;
  }

 private:
  // Returns `x` with its linear coordinates extrapolated to first order from the last accepted
  // point.
  Point PredictLinearCoordinates(Point x) const {
    if (accepted_x_.empty()) return x;
    for (const int i : linear_indices_) x[i] = accepted_x_[i];
    using Vector = Eigen::Map<const VectorXd>;
    const VectorXd change = sensitivity_ * (Vector(x.data(), std::ssize(x)) -
                                            Vector(accepted_x_.data(), std::ssize(x)));
    for (Index k = 0; const int i : linear_indices_) {
      const double max_change =
          search_space_[i].kind == SearchDimension::Kind::kLogarithm ? 10 : kInfinity;
      if (std::isfinite(change[k])) x[i] += std::clamp(change[k], -max_change, max_change);
      ++k;
    }
    return x;
  }

  // Sets `equations_` to the normal equations at `x` with optimal linear coordinates. Returns false
  // if the evaluation fails or the step is not finite.
  bool SolveLinearCoordinates(const Point& x) {
    const EvaluatedPoint* const evaluated_point = evaluator_.Evaluate(x, Derivatives::kJacobian);
    if (evaluated_point == nullptr) return false;
    equations_ = NormalEquations(*evaluated_point);
    // Scale the values by their effect on the residuals, so that the columns have unit norm.
    const Index linear_count = std::ssize(linear_indices_);
    inverse_column_norms_.resize(linear_count);
    value_column_norms_.resize(linear_count);
    VectorXd values(linear_count);
    VectorXd lower(linear_count);
    VectorXd upper(linear_count);
    for (Index k = 0; const int i : linear_indices_) {
      const SearchDimension& dimension = search_space_[i];
      const double coordinate = equations_.x[i];
      inverse_column_norms_[k] =
          std::isnormal(equations_.gram(i, i)) ? 1 / std::sqrt(equations_.gram(i, i)) : 1;
      value_column_norms_[k] =
          1 / (inverse_column_norms_[k] * dimension.ComputeTransformDerivative(coordinate));
      values[k] = dimension.ToConstrained(coordinate);
      // A logarithmic coordinate must remain finite.
      const double min_coordinate = dimension.kind == SearchDimension::Kind::kLogarithm
                                        ? std::max(dimension.lower, coordinate - 20)
                                        : dimension.lower;
      lower[k] = (dimension.ToConstrained(min_coordinate) - values[k]) * value_column_norms_[k];
      upper[k] = (dimension.ToConstrained(dimension.upper) - values[k]) * value_column_norms_[k];
      ++k;
    }
    MatrixXd gram = inverse_column_norms_.asDiagonal() *
                    equations_.gram(linear_indices_, linear_indices_) *
                    inverse_column_norms_.asDiagonal();
    gram.diagonal().array() += 1e-13;  // Keeps unidentifiable directions unchanged.
    solver_.ComputeStep(
        gram, inverse_column_norms_.cwiseProduct(equations_.gradient(linear_indices_)) / 2, lower,
        upper);
    if (!solver_.GetStep().allFinite()) return false;
    ApplyLinearStep(evaluated_point->evaluation,
                    values + solver_.GetStep().cwiseQuotient(value_column_norms_));
    return true;
  }

  void ApplyLinearStep(const Evaluation& evaluation, const VectorXd& values) {
    const VectorXd& step = solver_.GetStep();
    residuals_ = MapResiduals(evaluation);
    for (Index k = 0; const int i : linear_indices_) {
      const SearchDimension& dimension = search_space_[i];
      residuals_ += step[k] * inverse_column_norms_[k] * MapJacobian(evaluation).col(i);
      equations_.x[i] = dimension.ProjectToBounds(dimension.ToUnconstrained(
          std::max(values[k++], dimension.ToConstrained(dimension.lower))));
    }
    const double previous_sum_of_squares =
        std::exchange(equations_.residual_sum_of_squares, residuals_.squaredNorm());
    equations_.cost =
        evaluator_.GetProperties().is_likelihood
            ? equations_.cost + (equations_.residual_sum_of_squares - previous_sum_of_squares)
            : equations_.residual_sum_of_squares;
    equations_.gradient.noalias() = 2 * MapJacobian(evaluation).transpose() * residuals_;
    const VectorXd reference_magnitudes = values.cwiseProduct(value_column_norms_).array().abs() +
                                          0.1 * std::sqrt(equations_.residual_sum_of_squares);
    needs_relinearization_ =
        (step.array().abs() > kMaxRelativeCorrection * reference_magnitudes.array()).any();
  }

  Evaluator& evaluator_;
  const SearchSpace& search_space_;
  std::vector<int> linear_indices_;
  NormalEquations equations_;
  bool needs_relinearization_ = false;
  VectorXd residuals_;
  VectorXd inverse_column_norms_;  // 1 / norm of each linear coordinate's Jacobian column.
  VectorXd value_column_norms_;    // The norm of the residual change per unit of each value.
  BoundedStepSolver solver_;
  Point accepted_x_;
  MatrixXd sensitivity_;  // d(linear coordinates) / d(coordinates) at `accepted_x_`.
};

}  // namespace

Optimum RunVariableProjection(const MinimizerContext& context) {
  MinimizerContext nonlinear_context = context;
  std::vector<int> linear_indices;
  for (int i = 0; i < std::ssize(context.search_space); ++i) {
    if (!context.search_space[i].is_linear || !context.search_space[i].IsContinuous()) continue;
    linear_indices.push_back(i);
    nonlinear_context.search_space[i].lower = nonlinear_context.search_space[i].upper =
        context.start[i];
  }
  if (linear_indices.empty()) return RunLevenbergMarquardt(context);
  // Kaufman's Jacobian is approximate, so use a loose tolerance here, and refine over all
  // coordinates afterward.
  nonlinear_context.incumbent_cost = context.incumbent_cost.value_or(kInfinity);
  ProjectedLeastSquaresProblem projected_problem(context, std::move(linear_indices));
  const std::optional<NormalEquations> equations =
      RunTrustRegion(nonlinear_context, projected_problem, Damping::kLevenberg);
  if (!equations) return {};
  if (!context.incumbent_cost) return RunLevenbergMarquardt(context.WithStart(equations->x));
  Optimum optimum;
  optimum.UpdateIfLower(context.evaluator.Evaluate(equations->x, Derivatives::kNone));
  return optimum;
}

OptimizerFactory MakeVariableProjectionFactory() {
  return {.name = "variable-projection",
          .description =
              "local: least squares that solves for a formula's linear parameters at each step",
          .minimizer = RunVariableProjection,
          .needs_residuals = true};
}

}  // namespace visfit
