// Ceres solves a condensed problem with the same cost and normal equations as the original: one
// residual per coordinate, and one residual without derivatives that accounts for the rest of the
// cost.
//
// Ceres only clips its steps to the bounds, and so converges to the wrong point when a bound is
// active. The bound-constrained step is therefore computed first. Each coordinate that reaches a
// bound has its curvature increased so that Ceres's step also ends there; a coordinate already on
// its bound gets a zero column.
#include "optimizers/local/trust_region.h"

#include <ceres/ceres.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <exception>
#include <mutex>

#include "optimizers/local/bounded_step_solver.h"
#include "optimizers/local/convergence.h"
#include "optimizers/local/scaled_subspace.h"
#include "optimizers/minimize.h"

namespace visfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// A run with an incumbent cost stops if `kExtrapolationStepCount` steps at the current rate of
// decrease would not reach that cost.
constexpr double kExtrapolationStepCount = 10;
constexpr int kMaxLooseStepCount = 200;
// With Levenberg damping, the first step is at most sqrt(kInitialRadius) / 2 long, in scaled units.
constexpr double kInitialRadius = 10;

// Tracks the progress of one minimization across all of its Ceres runs.
class EarlyStoppingRule {
 public:
  // Returns true if the minimization should terminate after a step that lowered the cost by
  // `cost_decrease`.
  bool ShouldStop(const MinimizerContext& context, const NormalEquations& equations,
                  double cost_decrease, bool was_accepted) {
    const double cost = equations.cost;
    const bool is_slowing = cost_decrease <= last_cost_decrease_;
    const bool is_on_plateau = std::abs(cost_decrease) <= ComputeMinCostDecrease(context, cost);
    if (!context.incumbent_cost) return is_on_plateau && equations.IsStationary(context);
    const bool cannot_reach_incumbent =
        was_accepted &&
        cost - *context.incumbent_cost > kExtrapolationStepCount * last_cost_decrease_;
    if (was_accepted) last_cost_decrease_ = cost_decrease;
    return ++step_count_ >= kMaxLooseStepCount ||
           (is_slowing && (is_on_plateau || cannot_reach_incumbent));
  }

 private:
  int step_count_ = 0;
  double last_cost_decrease_ = 0;
};

// Writes a square `jacobian` and its `residuals`, whose normal equations are `equations` restricted
// to `subspace`. `damping` is the value that Ceres will add to their diagonal.
void BuildCondensedSystem(const NormalEquations& equations, const SearchSpace& search_space,
                          const ScaledSubspace& subspace, double damping, ceres::MatrixRef jacobian,
                          ceres::VectorRef residuals) {
  // Work in units in which the Jacobian columns have unit norm.
  const int dimension_count = subspace.size();
  std::vector<int> dimension_indices;
  VectorXd inverse_column_norms(dimension_count);
  VectorXd column_scales(dimension_count);
  VectorXd lower_steps(dimension_count);
  VectorXd upper_steps(dimension_count);
  for (int k = 0; const auto& [dimension_index, scale, lower, upper] : subspace.GetCoordinates()) {
    const bool has_nonzero_column = std::isnormal(equations.gram(dimension_index, dimension_index));
    const double column_norm =
        has_nonzero_column ? std::sqrt(equations.gram(dimension_index, dimension_index)) : 1;
    dimension_indices.push_back(dimension_index);
    inverse_column_norms[k] = has_nonzero_column ? 1 / column_norm : 0;
    lower_steps[k] =
        (search_space[dimension_index].lower - equations.x[dimension_index]) * column_norm;
    upper_steps[k] =
        (search_space[dimension_index].upper - equations.x[dimension_index]) * column_norm;
    column_scales[k++] = column_norm * scale;
  }
  MatrixXd gram = inverse_column_norms.asDiagonal() *
                  equations.gram(dimension_indices, dimension_indices) *
                  inverse_column_norms.asDiagonal();
  VectorXd scaled_gradient =
      inverse_column_norms.cwiseProduct(equations.gradient(dimension_indices)) / 2;
  MatrixXd damped_gram = gram;
  damped_gram.diagonal().array() += (damping / column_scales.array().square()).min(1e100) + 1e-14;
  BoundedStepSolver step_solver;
  step_solver.ComputeStep(damped_gram, scaled_gradient, lower_steps, upper_steps);
  const VectorXd multipliers = scaled_gradient + damped_gram * step_solver.GetStep();
  for (int k = 0; k < dimension_count; ++k) {
    const double step = step_solver.GetStep()[k];
    if (step != lower_steps[k] && step != upper_steps[k]) continue;
    // The factor 0.9 makes the step overshoot slightly, so that it is clipped exactly to the bound.
    const double stiffness = 0.9 * std::abs(multipliers[k] / step);
    if (stiffness < 1e30) {
      const double shrinkage = 1 / std::sqrt(1 + stiffness);
      gram.row(k) *= shrinkage;
      gram.col(k) *= shrinkage;
      gram(k, k) = 1;
      scaled_gradient[k] *= shrinkage;
      column_scales[k] /= shrinkage;
    } else {
      gram.row(k).setZero();
      gram.col(k).setZero();
      scaled_gradient[k] = 0;
    }
  }

  const Eigen::LDLT<MatrixXd> factors(gram);
  // Pivots below 1e-15 are rounding error.
  const VectorXd pivot_roots =
      (factors.vectorD().array() > 1e-15).select(factors.vectorD(), 0).cwiseSqrt();
  jacobian = pivot_roots.asDiagonal() *
             (factors.transpositionsP().transpose() * MatrixXd(factors.matrixL())).transpose() *
             column_scales.asDiagonal();
  scaled_gradient = factors.matrixL().solve(factors.transpositionsP() * scaled_gradient).eval();
  residuals = (pivot_roots.array() > 0).select(scaled_gradient.cwiseQuotient(pivot_roots), 0);
}

// Ceres logs through glog even when it is set to be silent. The log level is process-wide, so the
// last instance to be destroyed restores it.
class ScopedLogSuppression {
 public:
  ScopedLogSuppression() {
    const std::scoped_lock lock(mutex);
    if (instance_count++ == 0) saved_level = std::exchange(FLAGS_minloglevel, google::GLOG_FATAL);
  }
  ScopedLogSuppression(const ScopedLogSuppression&) = delete;
  ScopedLogSuppression& operator=(const ScopedLogSuppression&) = delete;
  ~ScopedLogSuppression() {
    const std::scoped_lock lock(mutex);
    if (--instance_count == 0) FLAGS_minloglevel = saved_level;
  }

 private:
  static inline std::mutex mutex;
  static inline int instance_count = 0;
  static inline int saved_level = 0;
};

// The cost function and iteration callback of one call to `ceres::Solve`.
class CeresRun final : public ceres::CostFunction, public ceres::IterationCallback {
 public:
  CeresRun(const MinimizerContext& context, LeastSquaresProblem& problem,
           NormalEquations& current_equations, EarlyStoppingRule& stopping_rule)
      : context_(context),
        problem_(problem),
        subspace_(context.search_space, current_equations.x, context.initial_step_size),
        current_equations_(current_equations),
        stopping_rule_(stopping_rule),
        initial_sum_of_squares_(current_equations.residual_sum_of_squares),
        cost_offset_(context.evaluator.GetProperties().is_likelihood
                         ? 1000 * current_equations.residual_sum_of_squares - current_equations.cost
                         : 0) {
    set_num_residuals(subspace_.size() + 1);
    mutable_parameter_block_sizes()->push_back(subspace_.size());
  }

  // Updates `current_equations_`. Returns true if a new run should continue from there with
  // rescaled damping.
  bool RunSolver(Damping damping) {
    if (subspace_.size() == 0 || initial_sum_of_squares_ == 0 || context_.evaluator.GetStopReason())
      return false;
    ceres::Problem::Options problem_options;
    problem_options.cost_function_ownership = ceres::DO_NOT_TAKE_OWNERSHIP;
    problem_options.disable_all_safety_checks = true;
    ceres::Problem problem(problem_options);
    Point scaled_offsets(subspace_.size());
    problem.AddResidualBlock(this, nullptr, scaled_offsets.data());
    for (int k = 0;
         const auto& [dimension_index, scale, lower, upper] : subspace_.GetCoordinates()) {
      if (std::isfinite(lower)) problem.SetParameterLowerBound(scaled_offsets.data(), k, lower);
      if (std::isfinite(upper)) problem.SetParameterUpperBound(scaled_offsets.data(), k, upper);
      ++k;
    }
    ceres::Solver::Summary summary;
    const ScopedLogSuppression log_suppression;
    ceres::Solve(MakeSolverOptions(damping), &problem, &summary);
    if (error_) std::rethrow_exception(error_);
    return needs_restart_;
  }

 private:
  ceres::Solver::Options MakeSolverOptions(Damping damping) {
    ceres::Solver::Options options;
    options.linear_solver_type = ceres::DENSE_QR;
    options.logging_type = ceres::SILENT;
    options.callbacks = {this};
    options.max_num_iterations = std::numeric_limits<int>::max();
    options.max_num_line_search_step_size_iterations = 0;
    options.function_tolerance = 0;
    options.gradient_tolerance = 0;
    options.parameter_tolerance = 1e-15;
    options.jacobi_scaling = false;
    uses_levenberg_damping_ = damping == Damping::kLevenberg;
    options.min_lm_diagonal =
        uses_levenberg_damping_ ? initial_sum_of_squares_ : 1e-30 * initial_sum_of_squares_;
    options.max_lm_diagonal =
        uses_levenberg_damping_ ? initial_sum_of_squares_ : std::numeric_limits<double>::max();
    options.initial_trust_region_radius = uses_levenberg_damping_ ? kInitialRadius : 1e8;
    return options;
  }

  bool Evaluate(const double* const* scaled_offsets, double* residuals,
                double** jacobians) const override {
    const std::optional<double> cost = EvaluateStep(scaled_offsets[0], jacobians != nullptr);
    if (!cost) return false;
    const int dimension_count = subspace_.size();
    ceres::VectorRef residual_vector(residuals, dimension_count + 1);
    residual_vector.setZero();
    if (jacobians != nullptr) {
      ceres::MatrixRef(jacobians[0], dimension_count + 1, dimension_count)
          .row(dimension_count)
          .setZero();
      BuildCondensedSystem(
          current_equations_, context_.search_space, subspace_,
          uses_levenberg_damping_ ? initial_sum_of_squares_ / trust_region_radius_ : 0,
          {jacobians[0], dimension_count, dimension_count}, {residuals, dimension_count});
    }
    residual_vector[dimension_count] =
        std::sqrt(std::max(cost_offset_ + *cost - residual_vector.squaredNorm(), 0.0));
    return true;
  }

  // Stores any exception in `error_`, because Ceres is not exception-safe.
  std::optional<double> EvaluateStep(const double* scaled_offsets, bool is_accepted) const {
    if (!std::exchange(has_started_, true)) return current_equations_.cost;
    try {
      if (!is_accepted) return problem_.EvaluateCost(subspace_.ToPoint(scaled_offsets));
      std::optional<NormalEquations> equations =
          problem_.ComputeNormalEquations(subspace_.ToPoint(scaled_offsets));
      if (!equations) return {};
      current_equations_ = *std::move(equations);
      return current_equations_.cost;
    } catch (...) {
      error_ = std::current_exception();
      return {};
    }
  }

  ceres::CallbackReturnType operator()(const ceres::IterationSummary& iteration_summary) override {
    if (context_.evaluator.GetStopReason() || error_) return ceres::SOLVER_ABORT;
    trust_region_radius_ = iteration_summary.trust_region_radius;
    if (iteration_summary.iteration == 0 || !iteration_summary.step_is_valid)
      return ceres::SOLVER_CONTINUE;
    if (stopping_rule_.ShouldStop(context_, current_equations_, 2 * iteration_summary.cost_change,
                                  iteration_summary.step_is_successful))
      return ceres::SOLVER_ABORT;
    // Levenberg damping is scaled by the initial cost and decreases by at most a factor of 3 per
    // step, so restart if the cost has decreased much faster.
    needs_restart_ =
        uses_levenberg_damping_ && iteration_summary.step_is_successful &&
        current_equations_.residual_sum_of_squares * iteration_summary.trust_region_radius <
            1e-3 * initial_sum_of_squares_ * kInitialRadius;
    return needs_restart_ ? ceres::SOLVER_ABORT : ceres::SOLVER_CONTINUE;
  }

  const MinimizerContext& context_;
  LeastSquaresProblem& problem_;
  ScaledSubspace subspace_;
  NormalEquations& current_equations_;
  EarlyStoppingRule& stopping_rule_;
  double initial_sum_of_squares_;
  double cost_offset_;  // Keeps a likelihood-based cost positive.
  double trust_region_radius_ = kInitialRadius;
  bool uses_levenberg_damping_ = true;
  bool needs_restart_ = false;
  mutable bool has_started_ = false;
  mutable std::exception_ptr error_;
};

}  // namespace

std::optional<NormalEquations> RunTrustRegion(const MinimizerContext& context,
                                              LeastSquaresProblem& problem, Damping damping) {
  std::optional<NormalEquations> current_equations = problem.ComputeNormalEquations(context.start);
  EarlyStoppingRule stopping_rule;
  while (current_equations &&
         CeresRun(context, problem, *current_equations, stopping_rule).RunSolver(damping)) {
  }
  return current_equations;
}

}  // namespace visfit
