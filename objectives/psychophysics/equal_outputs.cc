#include "objectives/psychophysics/equal_outputs.h"

#include <cmath>

namespace visfit {

std::vector<Dual> ComputeEqualOutputLogThresholds(const ObserverModel& observer, GroupValues p,
                                                  std::span<const double> observed_thresholds,
                                                  std::span<const Dual> target_outputs,
                                                  const Executor& executor) {
  constexpr double kHalfLogStep = 0.1;
  const auto compute_outputs = [&](double log_offset) {
    std::vector<double> contrasts(observed_thresholds.begin(), observed_thresholds.end());
    for (double& contrast : contrasts) contrast *= std::exp(log_offset);
    return observer.ComputeDPrimes(p, contrasts, executor);
  };
  const std::vector<Dual> lower_outputs = compute_outputs(-kHalfLogStep);
  // Each element holds the output at the upper contrast until the loop overwrites it.
  std::vector<Dual> log_thresholds = compute_outputs(kHalfLogStep);
  for (size_t row = 0; row < log_thresholds.size(); ++row) {
    const Dual lower_log_output = Log(lower_outputs[row]);
    const Dual upper_log_output = Log(log_thresholds[row]);
    const Dual slope = (upper_log_output - lower_log_output) / (2 * kHalfLogStep);
    log_thresholds[row] =
        slope.GetValue() > 0
            ? std::log(observed_thresholds[row]) +
                  (Log(target_outputs[row]) - (lower_log_output + upper_log_output) / 2) / slope
            : Dual(kInfinity);
  }
  return log_thresholds;
}

}  // namespace visfit
