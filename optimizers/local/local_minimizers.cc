#include "optimizers/local/local_minimizers.h"
#include "optimizers/local/convergence.h"

namespace visfit {
namespace {

// Tries other values of one discrete coordinate: every category or, for an integer, doubling steps
// in each direction while the cost decreases. Returns true if `best_optimum` was improved.
bool SearchDiscreteCoordinate(int coordinate_index, const Minimizer& local_minimizer,
                              const MinimizerContext& context, Optimum& best_optimum) {
  const SearchDimension& dimension = context.search_space[coordinate_index];
  const auto try_value = [&](double value) {
    Point x = best_optimum.x;
    x[coordinate_index] = dimension.ProjectToBounds(value);
    if (x == best_optimum.x || context.evaluator.GetStopReason()) return false;
    Optimum optimum =
        local_minimizer(context.WithStart(std::move(x)).WithIncumbentCost(best_optimum.cost));
    return optimum.cost < best_optimum.cost -
                              ComputeTightCostTolerance(context.evaluator, best_optimum.cost) &&
           best_optimum.UpdateIfLower(std::move(optimum));
  };
  bool has_improved = false;
  if (dimension.kind == SearchDimension::Kind::kChoice) {
    const double current_value = best_optimum.x[coordinate_index];
    for (auto value = static_cast<int>(dimension.lower); value <= dimension.upper; ++value)
      has_improved = (value != current_value && try_value(value)) || has_improved;
    return has_improved;
  }
  for (const int sign : {1, -1}) {
    for (int doubling_count = 0;
         try_value(best_optimum.x[coordinate_index] + std::ldexp(sign, doubling_count));
         ++doubling_count)
      has_improved = true;
  }
  return has_improved;
}

Optimum SearchCoordinatesOfKind(SearchDimension::Kind kind, const Minimizer& local_minimizer,
                                const MinimizerContext& context) {
  Optimum best_optimum = local_minimizer(context);
  bool has_ever_improved = false;
  for (bool has_improved = !best_optimum.x.empty(); has_improved;) {
    has_improved = false;
    for (int i = 0; i < std::ssize(context.search_space); ++i) {
      if (context.search_space[i].kind == kind &&
          SearchDiscreteCoordinate(i, local_minimizer, context, best_optimum))
        has_ever_improved = has_improved = true;
    }
  }
  if (has_ever_improved && !context.incumbent_cost && !context.evaluator.GetStopReason())
    best_optimum = local_minimizer(context.WithStart(best_optimum.x));
  if (context.evaluator.GetStopReason()) best_optimum.has_converged = false;
  return best_optimum;
}

// Runs a derivative-based minimizer first, because it is fastest. Continues with Subplex if the
// cost is discontinuous or the minimizer stalls, as at a kink.
Optimum MinimizeContinuousCoordinates(const MinimizerContext& context) {
  const ProblemProperties& properties = context.evaluator.GetProperties();
  Optimum optimum =
      properties.residual_count > 0 ? RunVariableProjection(context) : RunLbfgs(context);
  const bool is_done =
      context.incumbent_cost || optimum.has_converged || context.evaluator.GetStopReason();
  if (is_done && !properties.is_discontinuous) return optimum;
  MinimizerContext subplex_context =
      context.WithStart(optimum.x.empty() ? context.start : optimum.x);
  if (!properties.is_discontinuous) subplex_context.initial_step_size = 1e-3;
  Optimum subplex_optimum = RunSubplex(subplex_context);
  subplex_optimum.UpdateIfLower(optimum);
  return subplex_optimum;
}

}  // namespace

// The searches are nested, so that each category is compared at its optimal integer values.
Optimum MinimizeWithDiscreteSearch(const Minimizer& local_minimizer,
                                   const MinimizerContext& context) {
  return SearchCoordinatesOfKind(
      SearchDimension::Kind::kChoice,
      std::bind_front(SearchCoordinatesOfKind, SearchDimension::Kind::kInteger,
                      std::cref(local_minimizer)),
      context);
}

Optimum MinimizeLocally(const MinimizerContext& context) {
  return MinimizeWithDiscreteSearch(MinimizeContinuousCoordinates, context);
}

OptimizerFactory MakeMultistartFactory() {
  return {"multistart", "global: an automatically selected local minimizer, from many start points",
          MinimizeLocally,
          /*is_global=*/true};
}

}  // namespace visfit
