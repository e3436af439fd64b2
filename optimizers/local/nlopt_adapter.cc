#include "optimizers/local/nlopt_adapter.h"

#include <exception>

#include "core/math/statistics.h"

namespace visfit {

void RunNlopt(nlopt::opt& optimizer, Point start, const Evaluator& evaluator,
              const NloptCostFunction& cost_function) {
  constexpr int kMaxRepeatCount = 1000;  // The evaluator does not count repeats of one point.
  std::exception_ptr error;
  int repeat_count = 0;
  auto evaluate_guarded = [&](const double* x, double* gradient) {
    const int64_t previous_evaluation_count = evaluator.GetEvaluationCount();
    double value = 0;
    try {
      value = cost_function(x, gradient);
    } catch (...) {
      error = std::current_exception();  // NLopt would discard the exception's message.
    }
    repeat_count =
        evaluator.GetEvaluationCount() == previous_evaluation_count ? repeat_count + 1 : 0;
    if (error || evaluator.GetStopReason() || repeat_count > kMaxRepeatCount ||
        !AreAllFinite({x, optimizer.get_dimension()}))
      optimizer.force_stop();
    return value;
  };
  optimizer.set_min_objective(
      [](unsigned, const double* x, double* gradient, void* function) {
        return (*static_cast<decltype(evaluate_guarded)*>(function))(x, gradient);
      },
      &evaluate_guarded);
  try {
    double min_cost = 0;
    optimizer.optimize(start, min_cost);
  } catch (const std::runtime_error&) {     // Also thrown for roundoff and line search failures.
  } catch (const std::invalid_argument&) {  // Thrown if rounding makes the bounds too close.
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace visfit
