#include "core/math/distributions.h"

#include <algorithm>
#include <boost/math/distributions/non_central_chi_squared.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numbers>

namespace visfit {
namespace {

// Degrees of freedom up to `kMinDegreesOfFreedom` are treated as zero plus rounding error.
constexpr double kMinDegreesOfFreedom = 1e-3;

}  // namespace

Dual ComputeNormalCdf(const Dual& z) {
  const double x = z.GetValue() / std::numbers::sqrt2;
  return z.ApplyChainRule(std::erfc(-x) / 2,
                          std::exp(-x * x) * std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

double ComputeChiSquareSurvival(double chi_square, double degrees_of_freedom) {
  if (!(degrees_of_freedom > kMinDegreesOfFreedom) || !std::isfinite(chi_square)) return kNaN;
  return boost::math::gamma_q(degrees_of_freedom / 2, std::max(chi_square, 0.0) / 2);
}

double ComputeNormalQuantile(double probability) {
  return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability);
}

double ComputeBinomialSurvival(double success_count, double trial_count, double probability) {
  if (success_count <= 0 || success_count > trial_count) return success_count <= 0 ? 1 : 0;
  return boost::math::ibeta(success_count, trial_count - success_count + 1,
                            std::clamp(probability, 0.0, 1.0));
}

double ComputeFSurvival(double f, double numerator_dof, double denominator_dof) {
  if (!(numerator_dof > kMinDegreesOfFreedom && denominator_dof > kMinDegreesOfFreedom) ||
      std::isnan(f))
    return kNaN;
  return boost::math::ibeta(denominator_dof / 2, numerator_dof / 2,
                            denominator_dof / (denominator_dof + numerator_dof * std::max(f, 0.0)));
}

double ComputeChiSquareCriticalValue(double probability, double degrees_of_freedom) {
  if (!(degrees_of_freedom > kMinDegreesOfFreedom) || std::isnan(probability)) return kNaN;
  return 2 * boost::math::gamma_q_inv(degrees_of_freedom / 2, std::clamp(probability, 1e-300, 1.0));
}

double ComputeStudentTCriticalValue(double probability, double degrees_of_freedom) {
  if (!(degrees_of_freedom > 0.1)) return kNaN;
  return quantile(
      complement(boost::math::students_t(std::min(degrees_of_freedom, 1e12)), probability));
}

double ComputeNoncentralityForPower(double degrees_of_freedom) {
  if (!(degrees_of_freedom > 0.1)) return kNaN;
  // The last result is cached, because a sweep passes the same `degrees_of_freedom` at every point.
  thread_local std::pair<double, double> cached_result;
  if (cached_result.first != degrees_of_freedom)
    cached_result = {
        degrees_of_freedom,
        boost::math::non_central_chi_squared::find_non_centrality(
            degrees_of_freedom, ComputeChiSquareCriticalValue(0.05, degrees_of_freedom), 0.2)};
  return cached_result.second;
}

}  // namespace visfit
