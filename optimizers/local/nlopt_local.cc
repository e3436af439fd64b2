// NLopt's local algorithms. Each is restarted from its result while that lowers the cost.
#include <algorithm>
#include <cmath>

#include "optimizers/local/convergence.h"
#include "optimizers/local/local_minimizers.h"
#include "optimizers/local/nlopt_adapter.h"
#include "optimizers/local/normal_equations.h"
#include "optimizers/local/scaled_subspace.h"

namespace visfit {
namespace {

using EvaluatedPoint = Evaluator::EvaluatedPoint;

nlopt::opt MakeBoundedOptimizer(const ScaledSubspace& subspace, nlopt::algorithm algorithm) {
  nlopt::opt optimizer(algorithm, subspace.size());
  Point bounds(subspace.size());
  std::ranges::transform(subspace.GetCoordinates(), bounds.begin(),
                         &ScaledSubspace::Coordinate::lower);
  optimizer.set_lower_bounds(bounds);
  std::ranges::transform(subspace.GetCoordinates(), bounds.begin(),
                         &ScaledSubspace::Coordinate::upper);
  optimizer.set_upper_bounds(bounds);
  return optimizer;
}

// Runs NLopt once and updates `best_point`. The cost is divided by the norm of its initial
// gradient, which sets the length of the first step. Returns true if the run was stopped because
// successive costs differed only by rounding error, where NLopt's line search would keep iterating.
bool RunGradientPass(nlopt::algorithm algorithm, const MinimizerContext& context,
                     EvaluatedPoint& best_point) {
  const ScaledSubspace subspace(context.search_space, best_point.x, context.initial_step_size);
  double gradient_norm = 0;
  for (const auto& [dimension_index, scale, lower, upper] : subspace.GetCoordinates()) {
    if (!IsBoundActive(context.search_space[dimension_index], best_point.x[dimension_index],
                       best_point.evaluation.gradient[dimension_index]))
      gradient_norm =
          std::hypot(gradient_norm, best_point.evaluation.gradient[dimension_index] * scale);
  }
  if (!std::isnormal(gradient_norm)) return false;
  int plateau_count = 0;
  nlopt::opt optimizer = MakeBoundedOptimizer(subspace, algorithm);
  optimizer.set_ftol_abs(ComputeMinCostDecrease(context, best_point.evaluation.cost) /
                         gradient_norm / 100);
  optimizer.set_xtol_abs(1e-15);
  optimizer.set_vector_storage(std::max(20, 2 * subspace.size()));
  RunNlopt(
      optimizer, Point(subspace.size()), context.evaluator,
      [&](const double* scaled_offsets, double* gradient) {
        const Point x = subspace.ToPoint(scaled_offsets);
        const EvaluatedPoint* const evaluated_point =
            x == best_point.x ? &best_point : context.evaluator.Evaluate(x, Derivatives::kGradient);
        for (int k = 0; k < subspace.size() && gradient != nullptr; ++k) {
          const ScaledSubspace::Coordinate& coordinate = subspace.GetCoordinates()[k];
          gradient[k] = evaluated_point == nullptr
                            ? 0
                            : evaluated_point->evaluation.gradient[coordinate.dimension_index] *
                                  coordinate.scale / gradient_norm;
        }
        if (evaluated_point == nullptr)
          return ComputePenaltyCost(best_point.evaluation.cost / gradient_norm);
        const double cost_change = evaluated_point->evaluation.cost - best_point.evaluation.cost;
        if (evaluated_point != &best_point)
          plateau_count =
              std::abs(cost_change) <
                      EstimateCostNoise(context.evaluator, best_point.evaluation.cost) / 10
                  ? plateau_count + 1
                  : 0;
        if (plateau_count == 2) optimizer.force_stop();
        if (cost_change < 0) best_point = *evaluated_point;
        return evaluated_point->evaluation.cost / gradient_norm;
      });
  return plateau_count >= 2;
}

Optimum MinimizeWithGradients(nlopt::algorithm algorithm, const MinimizerContext& context) {
  const EvaluatedPoint* const initial_point =
      context.evaluator.Evaluate(context.start, Derivatives::kGradient);
  if (initial_point == nullptr) return {};
  EvaluatedPoint best_point = *initial_point;
  for (bool should_restart = true; should_restart && !context.evaluator.GetStopReason();) {
    const double previous_cost = best_point.evaluation.cost;
    const bool is_on_plateau = RunGradientPass(algorithm, context, best_point);
    const double current_cost = best_point.evaluation.cost;
    if (is_on_plateau &&
        previous_cost - current_cost < ComputeCostMagnitude(context.evaluator, current_cost) &&
        IsStationary(context, best_point.x, current_cost, {best_point.evaluation.gradient}))
      break;
    // The tolerance of a run is relative to its initial cost, so a large decrease requires another
    // run.
    should_restart =
        previous_cost - current_cost >
        (context.incumbent_cost ? 100 * ComputeCostMagnitude(context.evaluator, current_cost)
                                : ComputeMinCostDecrease(context, current_cost));
  }
  Optimum optimum{best_point.x, best_point.evaluation.cost,
                  !context.evaluator.GetStopReason() &&
                      IsStationary(context, best_point.x, best_point.evaluation.cost,
                                   {best_point.evaluation.gradient})};
  // The test above assumed a curvature. Repeat it with the curvature from the Jacobian.
  if (!optimum.has_converged && !context.incumbent_cost &&
      context.evaluator.GetProperties().residual_count > 0) {
    const EvaluatedPoint* const evaluated_point =
        context.evaluator.Evaluate(best_point.x, Derivatives::kJacobian);
    optimum.has_converged =
        evaluated_point != nullptr && NormalEquations(*evaluated_point).IsStationary(context);
  }
  return optimum;
}

void RunDerivativeFreePass(nlopt::algorithm algorithm, const MinimizerContext& context,
                           double step_size, Optimum& best_optimum) {
  const ScaledSubspace subspace(context.search_space, best_optimum.x, step_size);
  if (subspace.size() == 0) return;
  nlopt::opt optimizer = MakeBoundedOptimizer(subspace, algorithm);
  Point initial_steps;
  for (const auto& [dimension_index, scale, lower, upper] : subspace.GetCoordinates())
    initial_steps.push_back(std::min(0.5, (upper - lower) / 4));
  optimizer.set_initial_step(initial_steps);
  optimizer.set_xtol_abs((context.incumbent_cost
                              ? 1e-4
                              : std::sqrt(context.evaluator.GetProperties().relative_noise) / 100) /
                         step_size);
  // A quadratic model cannot fit a cost that increases by orders of magnitude, so large increases
  // are compressed logarithmically.
  const double initial_cost = best_optimum.cost;
  const double magnitude = std::max(ComputeCostMagnitude(context.evaluator, initial_cost), 1e-300);
  RunNlopt(optimizer, Point(subspace.size()), context.evaluator,
           [&](const double* scaled_offsets, double* /*gradient*/) {
             const EvaluatedPoint* const evaluated_point =
                 context.evaluator.Evaluate(subspace.ToPoint(scaled_offsets), Derivatives::kNone);
             if (evaluated_point == nullptr) return ComputePenaltyCost(0);
             best_optimum.UpdateIfLower(evaluated_point);
             const double relative_increase =
                 (evaluated_point->evaluation.cost - initial_cost) / magnitude;
             return relative_increase < 1e3
                        ? evaluated_point->evaluation.cost / magnitude - initial_cost / magnitude
                        : 1e3 * (1 + std::log(std::min(relative_increase, 1e300) / 1e3));
           });
}

Optimum MinimizeWithoutDerivatives(nlopt::algorithm algorithm, const MinimizerContext& context) {
  Optimum best_optimum;
  if (!best_optimum.UpdateIfLower(context.evaluator.Evaluate(context.start, Derivatives::kNone)))
    return best_optimum;
  double step_size = context.initial_step_size;
  for (double previous_cost = kInfinity;
       previous_cost - best_optimum.cost > ComputeMinCostDecrease(context, best_optimum.cost) &&
       !context.evaluator.GetStopReason();) {
    previous_cost = best_optimum.cost;
    RunDerivativeFreePass(algorithm, context, step_size, best_optimum);
    if (context.incumbent_cost &&
        best_optimum.cost - *context.incumbent_cost > previous_cost - best_optimum.cost)
      break;
    if (!context.evaluator.GetProperties().is_discontinuous)
      step_size = std::max(step_size / 10, 1e-4);
  }
  best_optimum.has_converged =
      !context.incumbent_cost && IsCoordinatewiseMinimum(context, best_optimum);
  return best_optimum;
}

}  // namespace

Optimum RunLbfgs(const MinimizerContext& context) {
  return MinimizeWithGradients(nlopt::LD_LBFGS, context);
}
Optimum RunSubplex(const MinimizerContext& context) {
  return MinimizeWithoutDerivatives(nlopt::LN_SBPLX, context);
}

OptimizerFactory MakeLbfgsFactory() {
  return {"l-bfgs", "local: quasi-Newton on exact gradients", RunLbfgs};
}

OptimizerFactory MakeSlsqpFactory() {
  return {"slsqp", "local: sequential quadratic programming on exact gradients",
          std::bind_front(MinimizeWithGradients, nlopt::LD_SLSQP)};
}

OptimizerFactory MakeBobyqaFactory() {
  return {"bobyqa", "local: quadratic models of a smooth cost, with no derivatives",
          std::bind_front(MinimizeWithoutDerivatives, nlopt::LN_BOBYQA)};
}

OptimizerFactory MakeSubplexFactory() {
  return {"subplex", "local: simplex steps, for a cost with kinks or noise", RunSubplex};
}

}  // namespace visfit
