#pragma once

#include <span>
#include <string>
#include <vector>

namespace visfit {

// The right-hand side f of an ordinary differential equation d(state)/dt = f(state), at fixed
// parameter values.
class VectorField {
 public:
  // One entry of the sparse Jacobian of f. `row` indexes the components of f. `column` indexes the
  // state variables, followed by the variables with respect to which the parameters have
  // derivatives. Entries with equal `row` and `column` are summed.
  struct JacobianEntry {
    int row;
    int column;
    double value;
  };

  virtual ~VectorField() = default;

  virtual void ComputeTimeDerivative(std::span<const double> state,
                                     std::span<double> time_derivative) const = 0;
  virtual std::vector<JacobianEntry> ComputeJacobian(std::span<const double> state) const = 0;
};

// One component of the state. Simulations start between `min_initial_value` and
// `max_initial_value`, but may leave that range.
struct StateVariable {
  std::string name;
  double initial_guess = 0;  // The starting value of the search for a steady state.
  double input = 0;          // This component of the input pattern that the system is to store.
  double min_initial_value = -1;
  double max_initial_value = 1;
};

}  // namespace visfit
