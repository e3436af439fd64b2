#include <Eigen/Cholesky>
#include <cmath>

#include "optimizers/base/linear_algebra.h"
#include "optimizers/local/convergence.h"
#include "optimizers/local/local_minimizers.h"
#include "optimizers/local/trust_region.h"

namespace visfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using EvaluatedPoint = Evaluator::EvaluatedPoint;

class FullLeastSquaresProblem final : public LeastSquaresProblem {
 public:
  explicit FullLeastSquaresProblem(Evaluator& evaluator) : evaluator_(evaluator) {}

  std::optional<double> EvaluateCost(const Point& x) override {
    const EvaluatedPoint* const evaluated_point = evaluator_.Evaluate(x, Derivatives::kNone);
    return evaluated_point == nullptr ? std::nullopt
                                      : std::optional(evaluated_point->evaluation.cost);
  }

  std::optional<NormalEquations> ComputeNormalEquations(const Point& x) override {
    const EvaluatedPoint* const evaluated_point = evaluator_.Evaluate(x, Derivatives::kJacobian);
    return evaluated_point == nullptr ? std::nullopt
                                      : std::optional(NormalEquations(*evaluated_point));
  }

 private:
  Evaluator& evaluator_;
};

// An undamped step in the continuous coordinates that have no active bound.
struct GaussNewtonStep {
  // `evaluated_point` must include its Jacobian.
  GaussNewtonStep(const SearchSpace& search_space, const EvaluatedPoint& evaluated_point)
      : equations(evaluated_point), end_point(evaluated_point.x) {
    std::vector<int> free_indices;
    for (int i = 0; i < std::ssize(end_point); ++i) {
      if (search_space[i].IsContinuous() && std::isnormal(equations.gram(i, i)) &&
          !IsBoundActive(search_space[i], end_point[i], equations.gradient[i]))
        free_indices.push_back(i);
    }
    if (free_indices.empty()) return;
    const VectorXd inverse_column_norms =
        equations.gram.diagonal()(free_indices).cwiseSqrt().cwiseInverse();
    const VectorXd scaled_gradient =
        inverse_column_norms.cwiseProduct(equations.gradient(free_indices)) / 2;
    const Eigen::LDLT<MatrixXd> factors(inverse_column_norms.asDiagonal() *
                                        equations.gram(free_indices, free_indices) *
                                        inverse_column_norms.asDiagonal());
    VectorXd step = factors.solve(-scaled_gradient);
    // Solve with the Jacobian itself if the normal equations, which square the condition number,
    // are ill-conditioned.
    if (!(factors.vectorD().minCoeff() > 1e-9)) {
      step = SolveMinimumNorm(MapJacobian(evaluated_point.evaluation)(Eigen::all, free_indices) *
                                  inverse_column_norms.asDiagonal(),
                              -MapResiduals(evaluated_point.evaluation), 1e-11);
    }
    predicted_decrease = std::abs(step.dot(scaled_gradient));
    for (Eigen::Index k = 0; const int i : free_indices) {
      end_point[i] =
          search_space[i].ProjectToBounds(end_point[i] + step[k] * inverse_column_norms[k]);
      ++k;
    }
  }

  NormalEquations equations;
  Point end_point;
  double predicted_decrease = 0;
};

std::optional<GaussNewtonStep> ComputeGaussNewtonStep(const MinimizerContext& context,
                                                      const Point& x) {
  const EvaluatedPoint* const evaluated_point =
      context.evaluator.Evaluate(x, Derivatives::kJacobian);
  return evaluated_point == nullptr
             ? std::nullopt
             : std::optional(GaussNewtonStep(context.search_space, *evaluated_point));
}

// The cost is constant to rounding error when the parameters have only half of their significant
// digits. The gradient is still informative, so take Gauss-Newton steps while their predicted
// decrease shrinks.
NormalEquations RefineWithGaussNewton(const MinimizerContext& context, GaussNewtonStep step) {
  constexpr int kMaxStepCount = 40;
  constexpr double kMinDecreaseFraction = 1e-6;  // Relative to the cost noise.
  for (int iteration = 0; iteration < kMaxStepCount; ++iteration) {
    const double noise = EstimateCostNoise(context.evaluator, step.equations.cost);
    std::optional<GaussNewtonStep> next_step =
        step.predicted_decrease > kMinDecreaseFraction * noise
            ? ComputeGaussNewtonStep(context, step.end_point)
            : std::nullopt;
    if (!next_step || next_step->equations.cost > step.equations.cost + noise ||
        next_step->predicted_decrease >= step.predicted_decrease)
      break;
    step = *std::move(next_step);
  }
  return std::move(step.equations);
}

NormalEquations RefineSolution(const MinimizerContext& context, LeastSquaresProblem& problem,
                               NormalEquations equations) {
  std::optional<GaussNewtonStep> step = ComputeGaussNewtonStep(context, equations.x);
  if (step &&
      step->predicted_decrease > ComputeTightCostTolerance(context.evaluator, equations.cost)) {
    equations = RunTrustRegion(context.WithStart(equations.x), problem, Damping::kMarquardt)
                    .value_or(equations);
    step = ComputeGaussNewtonStep(context, equations.x);
  }
  return step ? RefineWithGaussNewton(context, *std::move(step)) : equations;
}

}  // namespace

Optimum RunLevenbergMarquardt(const MinimizerContext& context) {
  constexpr int kMaxRestartCount = 10;
  FullLeastSquaresProblem problem(context.evaluator);
  std::optional<NormalEquations> equations = RunTrustRegion(context, problem, Damping::kLevenberg);
  if (!equations) return {};
  // In single precision, the refinement steps would follow rounding error.
  const bool needs_full_precision =
      !context.incumbent_cost && context.evaluator.GetProperties().relative_noise < 1e-12;
  if (needs_full_precision) equations = RefineSolution(context, problem, *equations);
  Optimum optimum{equations->x, equations->cost,
                  !context.evaluator.GetStopReason() && equations->IsStationary(context)};
  // At a kink the gradient is nonzero, and trust-region steps may fail where a single-coordinate
  // step succeeds.
  for (int restart_index = 0;
       needs_full_precision && !optimum.has_converged && restart_index < kMaxRestartCount;
       ++restart_index) {
    optimum.has_converged = IsCoordinatewiseMinimum(context, optimum);
    if (optimum.has_converged) break;
    const Optimum coordinate_optimum = RunCoordinateSearch(context, optimum);
    if (coordinate_optimum.x == optimum.x) break;
    equations =
        RunTrustRegion(context.WithStart(coordinate_optimum.x), problem, Damping::kMarquardt);
    optimum = equations ? Optimum{equations->x, equations->cost} : coordinate_optimum;
  }
  return optimum;
}

OptimizerFactory MakeLevenbergMarquardtFactory() {
  return {.name = "levenberg-marquardt",
          .description = "local: least squares on exact Jacobians",
          .minimizer = RunLevenbergMarquardt,
          .needs_residuals = true};
}

}  // namespace visfit
