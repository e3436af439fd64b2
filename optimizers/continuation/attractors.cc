// Durations are measured in adaptive integrator steps, which follow the time scale of the vector
// field. The state is monitored over windows of increasing length until it is constant or its range
// repeats.
#include "optimizers/continuation/attractors.h"

#include <algorithm>
#include <boost/numeric/odeint/stepper/controlled_runge_kutta.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>
#include <cmath>
#include <optional>

#include "core/math/statistics.h"
#include "optimizers/base/linear_algebra.h"
#include "visfit/core/random.h"

namespace visfit {
namespace {

using Eigen::ArrayXd;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Kind = Attractor::Kind;
using Stepper = boost::numeric::odeint::controlled_runge_kutta<
    boost::numeric::odeint::runge_kutta_dopri5<Point>>;

constexpr int kInitialWindowStepCount = 24;
constexpr int kMinOscillationStepCount = 300;
constexpr int kMaxWindowStepCount = 30000;

ArrayXd ComputeVariableRanges(std::span<const StateVariable> variables) {
  ArrayXd ranges(variables.size());
  std::ranges::transform(variables, ranges.begin(), [](const StateVariable& variable) {
    return variable.max_initial_value - variable.min_initial_value;
  });
  return ranges;
}

struct WindowStatistics {
  ArrayXd min_state;
  ArrayXd max_state;
  // Upward crossings of the previous window's midrange, by the variable that had the largest
  // relative range in that window.
  int upcrossing_count = 0;
  double first_upcrossing_time = 0;
  double last_upcrossing_time = 0;
};

class AttractorIntegrator {
 public:
  AttractorIntegrator(const VectorField& vector_field, std::span<const StateVariable> variables,
                      Point initial_state)
      : vector_field_(vector_field),
        ranges_(ComputeVariableRanges(variables)),
        state_(std::move(initial_state)),
        stepper_(Stepper::error_checker_type(1e-9 * ranges_.minCoeff(), 1e-7)) {}

  Attractor FindAttractor() && {
    WindowStatistics previous_window{GetState(), GetState()};
    for (int step_count = kInitialWindowStepCount;; step_count += step_count / 2) {
      const std::optional<WindowStatistics> window = IntegrateWindow(step_count, previous_window);
      if (!window) return {Kind::kDivergent, state_, state_, state_};
      const double extent = ComputeRelativeExtent(*window);
      const bool is_last_window = step_count > kMaxWindowStepCount;
      const bool has_cycles =
          step_count > kMinOscillationStepCount && window->upcrossing_count >= 4 && extent > 1e-4;
      // The last window has a loose tolerance, because an aperiodic oscillation never repeats its
      // range closely.
      if (has_cycles && std::abs(extent / ComputeRelativeExtent(previous_window) - 1) <
                            (is_last_window ? 0.2 : 0.005))
        return {Kind::kOscillation, state_, ToPoint(window->min_state), ToPoint(window->max_state),
                (window->last_upcrossing_time - window->first_upcrossing_time) /
                    (window->upcrossing_count - 1)};
      if (const std::optional<Point> steady_state =
              extent < 3e-3 || is_last_window ? IntegrateImplicitly() : std::nullopt)
        return {Kind::kSteadyState, *steady_state, *steady_state, *steady_state};
      if (is_last_window) return {Kind::kNotConverged, state_, state_, state_};
      if (extent < 1e-5) PerturbState();
      previous_window = *window;
    }
  }

 private:
  Eigen::Map<const ArrayXd> GetState() const { return {state_.data(), ranges_.size()}; }
  double ComputeRelativeExtent(const WindowStatistics& window) const {
    return ((window.max_state - window.min_state) / ranges_).maxCoeff();
  }

  // Integrates for `step_count` steps. Returns nullopt if the state diverges or the time step
  // underflows.
  std::optional<WindowStatistics> IntegrateWindow(int step_count,
                                                  const WindowStatistics& previous_window) {
    const auto compute_derivative = [&](const Point& x, Point& derivative, double /*time_ms*/) {
      vector_field_.ComputeTimeDerivative(x, derivative);
    };
    Eigen::Index dominant_index = 0;
    ((previous_window.max_state - previous_window.min_state) / ranges_).maxCoeff(&dominant_index);
    const double midrange =
        (previous_window.max_state[dominant_index] + previous_window.min_state[dominant_index]) / 2;
    WindowStatistics window{GetState(), GetState()};
    for (int step_index = 0; step_index < step_count; ++step_index) {
      const double previous_time = time_;
      previous_state_ = state_;
      stepper_.try_step(compute_derivative, state_, time_, time_step_);
      // A step that overflows has a NaN error estimate, which Odeint accepts.
      if (!AreAllFinite(state_)) {
        time_step_ = (time_ - previous_time) / 100;
        time_ = previous_time;
        state_ = previous_state_;
        stepper_.reset();
      }
      time_step_ = std::min(time_step_, 1e100);
      if ((GetState().abs() > 1e9 * ranges_).any() || time_step_ <= 1e-14 * time_) return {};
      window.min_state = window.min_state.min(GetState());
      window.max_state = window.max_state.max(GetState());
      if (previous_state_[dominant_index] >= midrange || state_[dominant_index] < midrange)
        continue;
      window.last_upcrossing_time =
          std::lerp(previous_time, time_,
                    (midrange - previous_state_[dominant_index]) /
                        (state_[dominant_index] - previous_state_[dominant_index]));
      if (window.upcrossing_count++ == 0)
        window.first_upcrossing_time = window.last_upcrossing_time;
    }
    return window;
  }

  // Returns the steady state that implicit Euler steps converge to, or nullopt. Near a steady state
  // the fast modes limit the explicit integrator's step size. Implicit steps have no such limit
  // and, unlike Newton steps, do not move along neutral directions.
  std::optional<Point> IntegrateImplicitly() const {
    constexpr int kMaxStepCount = 300;
    constexpr double kMaxStepLength = 0.02;
    constexpr double kNeutralRateFraction = 1e-7;  // Relative to the fastest rate.
    VectorXd x = GetState();
    for (int step_index = 0; step_index < kMaxStepCount; ++step_index) {
      const Linearization linearization = LinearizeVectorField(vector_field_, x, 0);
      if (!linearization.IsFinite()) return {};
      const MatrixXd scaled_jacobian = ranges_.inverse().matrix().asDiagonal() *
                                       linearization.jacobian * ranges_.matrix().asDiagonal();
      const double neutral_rate =
          kNeutralRateFraction * scaled_jacobian.cwiseAbs().maxCoeff() + 1e-100;
      const VectorXd scaled_derivative = linearization.values.array() / ranges_;
      const std::complex<double> leading_eigenvalue = ComputeEigenvalues(scaled_jacobian)[0];
      const bool is_stable = leading_eigenvalue.real() <= neutral_rate;
      // Implicit steps would damp an unstable spiral and, with a long time step, converge to a
      // saddle.
      if (!is_stable && (std::abs(leading_eigenvalue.imag()) > neutral_rate ||
                         scaled_derivative.norm() < 1e-6 * neutral_rate))
        return {};
      VectorXd step = VectorXd::Constant(x.size(), kInfinity);
      for (double inverse_time_step = std::max(1.5 * leading_eigenvalue.real(), neutral_rate);
           !(step.lpNorm<Eigen::Infinity>() < kMaxStepLength) && inverse_time_step < kInfinity;
           inverse_time_step *= 4)
        step = SolveLinearSystem(
            inverse_time_step * MatrixXd::Identity(x.size(), x.size()) - scaled_jacobian,
            scaled_derivative);
      x.array() += step.array() * ranges_;
      const bool is_neutral_drift =
          step_index > 3 && scaled_derivative.norm() < 0.02 * neutral_rate;
      if (is_stable && (step.norm() < 1e-6 || is_neutral_drift)) return ToPoint(x);
    }
    return {};
  }

  // Moves the state off an unstable equilibrium, which an initial state may reach exactly or by
  // symmetry.
  void PerturbState() {
    for (Eigen::Index i = 0; i < ranges_.size(); ++i)
      state_[i] += 1e-5 * ranges_[i] * random_.SampleUniform();
    stepper_.reset();
    time_ = 0;
    time_step_ = kInitialTimeStep;
  }

  static constexpr double kInitialTimeStep = 1e-3;

  const VectorField& vector_field_;
  ArrayXd ranges_;
  Point state_;
  Point previous_state_;
  Stepper stepper_;
  double time_ = 0;
  double time_step_ = kInitialTimeStep;
  RandomStream random_{1};
};

bool IsSameAttractor(const Attractor& a, const Attractor& b, const ArrayXd& ranges) {
  if (a.kind != b.kind || a.kind > Kind::kOscillation) return a.kind == b.kind;
  const ArrayXd tolerance =
      1e-4 * ranges + 0.15 * (ToEigenVector(a.max_state) - ToEigenVector(a.min_state)).array();
  return ((ToEigenVector(a.min_state) - ToEigenVector(b.min_state)).array().abs() <= tolerance)
             .all() &&
         ((ToEigenVector(a.max_state) - ToEigenVector(b.max_state)).array().abs() <= tolerance)
             .all();
}

}  // namespace

Attractor IntegrateToAttractor(const VectorField& vector_field,
                               std::span<const StateVariable> variables, Point initial_state) {
  return AttractorIntegrator(vector_field, variables, std::move(initial_state)).FindAttractor();
}

// Independent random states of many variables all have similar means. The states therefore cycle
// through four patterns: all variables perturbed, a small perturbation, a contiguous subset
// perturbed, and nearly uniform values.
std::vector<Point> GenerateInitialStates(std::span<const StateVariable> variables,
                                         int state_count) {
  const int n = static_cast<int>(variables.size());
  std::vector<Point> initial_states(state_count, Point(n));
  std::ranges::transform(variables, initial_states[0].begin(), &StateVariable::input);
  RandomStream random(0xa77);
  for (int k = 1; k < state_count; ++k) {
    const double amplitude = k % 4 == 1 ? std::pow(10, -4.0 / (1 + (k - 1) / 4.0)) : 1;
    const int first_perturbed_index = random.SampleIndex(n);
    const int perturbed_count = k % 4 == 2 ? 1 + random.SampleIndex((n + 1) / 2) : n;
    const double common_fraction = k == 3 ? 0.95 : random.SampleUniform();
    for (int i = 0; i < n; ++i) {
      const StateVariable& variable = variables[i];
      const double fraction = std::lerp(common_fraction, random.SampleUniform(),
                                        k % 4 == 3 || (k % 8 == 2 && n > 3) ? 0.02 : 1);
      initial_states[k][i] =
          std::lerp(variable.initial_guess,
                    std::lerp(variable.min_initial_value, variable.max_initial_value, fraction),
                    (i - first_perturbed_index + n) % n < perturbed_count ? amplitude : 1e-4);
    }
  }
  return initial_states;
}

std::vector<Attractor> FindAttractors(const VectorField& vector_field,
                                      std::span<const StateVariable> variables, int start_count) {
  const ArrayXd ranges = ComputeVariableRanges(variables);
  std::vector<Attractor> attractors;
  for (Point& initial_state : GenerateInitialStates(variables, start_count)) {
    Attractor attractor = IntegrateToAttractor(vector_field, variables, std::move(initial_state));
    const auto match = std::ranges::find_if(attractors, [&](const Attractor& candidate) {
      return IsSameAttractor(candidate, attractor, ranges);
    });
    if (match == attractors.end()) {
      attractors.push_back(std::move(attractor));
    } else {
      ++match->start_count;
    }
  }
  return attractors;
}

}  // namespace visfit
