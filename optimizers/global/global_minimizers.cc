#include "optimizers/global/global_minimizers.h"

#include "optimizers/local/local_minimizers.h"

namespace visfit {
namespace {

// Alternates between minimizers, because the structure of the cost is unknown. Local minimization
// suits a few wide basins, annealing many axis-aligned basins, and CMA-ES many basins within one
// funnel.
Optimum RunPortfolio(const MinimizerContext& context) {
  constexpr int kCycleLength = 6;
  const int cycle_index = context.start_index % kCycleLength;
  if (cycle_index == 1) return RunSimulatedAnnealing(context);
  if (cycle_index == 3) return RunCmaEs(context, 1 + 2 * (context.start_index / kCycleLength % 3));
  return MinimizeLocally(context);
}

}  // namespace

double EvaluateUnitPoint(const MinimizerContext& context, std::span<const double> unit_point,
                         Optimum& best_optimum) {
  const Evaluator::EvaluatedPoint* const evaluated_point = context.evaluator.Evaluate(
      context.sampling_domain.FromUnitCube(unit_point), Derivatives::kNone);
  best_optimum.UpdateIfLower(evaluated_point);
  if (evaluated_point == nullptr) return kInfinity;
  return evaluated_point->evaluation.cost;
}

Optimum RefineOptimum(const MinimizerContext& context, Optimum best_optimum) {
  if (best_optimum.x.empty()) return best_optimum;
  MinimizerContext local_context = context.WithStart(best_optimum.x);
  // Least-squares minimizers derive their step length from the residuals instead.
  if (context.evaluator.GetProperties().residual_count == 0) local_context.initial_step_size = 0.05;
  Optimum refined_optimum = MinimizeLocally(local_context);
  return refined_optimum.has_converged || refined_optimum.cost <= best_optimum.cost
             ? refined_optimum
             : best_optimum;
}

OptimizerFactory MakePortfolioFactory() {
  return {"portfolio", "global: alternates local minimization, annealing and CMA-ES", RunPortfolio,
          /*is_global=*/true};
}

}  // namespace visfit
