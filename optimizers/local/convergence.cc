#include "optimizers/local/convergence.h"

#include <algorithm>
#include <cmath>

namespace visfit {

// Returns max(|cost|, m), because the minimum cost may be zero. m is min(1, cost range) without
// residuals, `residual_count` for a likelihood, and otherwise 0.
double ComputeCostMagnitude(const Evaluator& evaluator, double cost) {
  const ProblemProperties& properties = evaluator.GetProperties();
  const double min_magnitude = properties.residual_count == 0
                                   ? std::min(1.0, evaluator.GetCostRange())
                               : properties.is_likelihood ? properties.residual_count
                                                          : 0;
  return std::max(std::abs(cost), min_magnitude);
}

double EstimateCostNoise(const Evaluator& evaluator, double cost) {
  const double magnitude = ComputeCostMagnitude(evaluator, cost);
  const double residual_noise =
      evaluator.GetProperties().relative_noise * evaluator.GetProperties().observation_norm;
  return 10 * evaluator.GetProperties().relative_noise * magnitude +
         residual_noise * (2 * std::sqrt(magnitude) + residual_noise);
}

double ComputeTightCostTolerance(const Evaluator& evaluator, double cost) {
  return std::sqrt(evaluator.GetProperties().relative_noise) / 10 *
             ComputeCostMagnitude(evaluator, cost) +
         EstimateCostNoise(evaluator, cost);
}

double ComputeLooseCostTolerance(const Evaluator& evaluator, double cost) {
  return 1e-4 * ComputeCostMagnitude(evaluator, cost) + 100 * EstimateCostNoise(evaluator, cost);
}

double ComputeMinCostDecrease(const MinimizerContext& context, double cost) {
  const double noise = EstimateCostNoise(context.evaluator, cost);
  const double magnitude = ComputeCostMagnitude(context.evaluator, cost);
  const bool is_near_target =
      cost - context.evaluator.GetStoppingCriteria().target_cost < 1e-3 * magnitude;
  return context.incumbent_cost && !is_near_target ? std::max(noise, 1e-6 * magnitude) : noise;
}

bool IsBoundActive(const SearchDimension& dimension, double x, double derivative) {
  return (x <= dimension.lower && derivative >= 0) || (x >= dimension.upper && derivative <= 0);
}

bool IsStationary(const MinimizerContext& context, const Point& x, double cost,
                  const CostDerivatives& derivatives) {
  const double magnitude = ComputeCostMagnitude(context.evaluator, cost);
  const double tolerance = ComputeTightCostTolerance(context.evaluator, cost);
  // Ignore very short steps, because a cost that is only rounding error, as in an exact fit, still
  // has a nonzero gradient.
  const double min_relative_step = std::sqrt(context.evaluator.GetProperties().relative_noise) / 10;
  for (size_t i = 0; i < context.search_space.size(); ++i) {
    const SearchDimension& dimension = context.search_space[i];
    if (!dimension.IsContinuous()) continue;
    const double abs_derivative = std::abs(derivatives.gradient[i]);
    const double scale = std::max(dimension.scale, std::abs(x[i]));
    const double bound_distance =
        derivatives.gradient[i] > 0 ? x[i] - dimension.lower : dimension.upper - x[i];
    // If the curvature is unknown, assume that a step of 1% of the scale doubles the cost.
    const double curvature = derivatives.hessian_diagonal.empty()
                                 ? 2e4 * magnitude / (scale * scale)
                                 : derivatives.hessian_diagonal[i];
    const double step =
        abs_derivative == 0 ? 0 : std::min({bound_distance, scale, abs_derivative / curvature});
    const double predicted_decrease = step * (abs_derivative - curvature * step / 2);
    if (step > min_relative_step * scale && predicted_decrease > tolerance) return false;
  }
  return true;
}

namespace {

enum class StepResult { kDecreased, kNotDecreased, kFailed };

// Updates `optimum` if the step lowers the cost by more than the tight tolerance.
StepResult TryCoordinateStep(const MinimizerContext& context, size_t coordinate_index,
                             double step_multiplier, Optimum& optimum) {
  const SearchDimension& dimension = context.search_space[coordinate_index];
  const double step = 10 * std::cbrt(context.evaluator.GetProperties().relative_noise);
  Point x = optimum.x;
  x[coordinate_index] = dimension.ProjectToBounds(
      x[coordinate_index] +
      step_multiplier * step * dimension.ComputeLocalScale(x[coordinate_index]));
  if (!dimension.IsContinuous() || x == optimum.x) return StepResult::kNotDecreased;
  const double required_cost =
      optimum.cost - ComputeTightCostTolerance(context.evaluator, optimum.cost);
  const Evaluator::EvaluatedPoint* const evaluated_point =
      context.evaluator.Evaluate(x, Derivatives::kNone);
  if (evaluated_point == nullptr) return StepResult::kFailed;
  if (evaluated_point->evaluation.cost >= required_cost) return StepResult::kNotDecreased;
  optimum = {x, evaluated_point->evaluation.cost};
  return StepResult::kDecreased;
}

}  // namespace

bool IsCoordinatewiseMinimum(const MinimizerContext& context, const Optimum& optimum) {
  Optimum perturbed_optimum = optimum;
  for (size_t i = 0; i < context.search_space.size(); ++i) {
    for (const double sign : {-1, 1}) {
      if (TryCoordinateStep(context, i, sign, perturbed_optimum) != StepResult::kNotDecreased)
        return false;
    }
  }
  return true;
}

Optimum RunCoordinateSearch(const MinimizerContext& context, Optimum optimum) {
  for (size_t i = 0; i < context.search_space.size(); ++i) {
    for (double step_multiplier : {-1, 1}) {
      while (TryCoordinateStep(context, i, step_multiplier, optimum) == StepResult::kDecreased)
        step_multiplier *= 4;
    }
  }
  return optimum;
}

}  // namespace visfit
