// The integrand oscillates indefinitely, but the Mellin transform of the integral has a closed
// form:
//
//   M(s) = 2^(s - 1) Γ(s / 2) Γ((2 - s) / alpha) / (alpha Γ(1 - s / 2))
//
// M decays exponentially along Re s = 1, so the trapezoidal rule inverts it to machine precision.
#include "models/gaze/stable_distribution.h"

#include <cmath>
#include <complex>
#include <numbers>

namespace visfit {
namespace {

using Complex = std::complex<double>;

struct GammaValues {
  Complex log_gamma;
  Complex digamma;
};

// Returns ln Γ(z) and the digamma function by Stirling's series, after shifting z by the
// recurrence until |z| >= 20.
GammaValues ComputeGammaValues(Complex z) {
  GammaValues gamma;
  for (; std::abs(z) < 20; z += 1) {
    gamma.log_gamma -= std::log(z);
    gamma.digamma -= 1.0 / z;
  }
  const Complex w = 1.0 / (z * z);
  gamma.log_gamma += (z - 0.5) * std::log(z) - z + std::log(2 * std::numbers::pi) / 2 +
                     (1.0 / 12 - w * (1.0 / 360 - w * (1.0 / 1260 - w / 1680.0))) / z;
  gamma.digamma +=
      std::log(z) - 0.5 / z - w * (1.0 / 12 - w * (1.0 / 120 - w * (1.0 / 252 - w / 240.0)));
  return gamma;
}

}  // namespace

std::vector<std::array<double, 2>> ComputeLogStableDensity(double alpha,
                                                           const std::vector<double>& log_radii) {
  constexpr double kStep = 0.1;
  // An offset added to the sum, relative to its first term. Near alpha = 2, the sum in the tail of
  // the density is smaller than this offset.
  constexpr double kRelativeFloor = 1e-12;
  const double log_first_term = std::lgamma(1 / alpha) - std::log(alpha);
  std::vector<std::array<Complex, 2>> terms;
  for (int k = 0; terms.empty() || std::abs(terms.back()[0]) > 1e-16; ++k) {
    const Complex s(1, k * kStep);
    const GammaValues alpha_gamma = ComputeGammaValues((2.0 - s) / alpha);
    const Complex term =
        (k == 0 ? 0.5 : 1) *
        std::exp((s - 1.0) * std::numbers::ln2 + ComputeGammaValues(s / 2.0).log_gamma -
                 ComputeGammaValues(1.0 - s / 2.0).log_gamma + alpha_gamma.log_gamma -
                 std::log(alpha) - log_first_term);
    terms.push_back({term, -term * (alpha_gamma.digamma * (2.0 - s) / alpha + 1.0) / alpha});
  }
  std::vector<std::array<double, 2>> log_densities;
  log_densities.reserve(log_radii.size());
  for (const double log_radius : log_radii) {
    const Complex phase_step = std::polar(1.0, -kStep * log_radius);
    Complex phase = 1;
    double sum = kRelativeFloor;
    double derivative = 0;
    for (const auto& [term, alpha_derivative] : terms) {
      sum += (term * phase).real();
      derivative += (alpha_derivative * phase).real();
      phase *= phase_step;
    }
    log_densities.push_back(
        {std::log(sum * kStep / std::numbers::pi) + log_first_term - log_radius, derivative / sum});
  }
  return log_densities;
}

}  // namespace visfit
