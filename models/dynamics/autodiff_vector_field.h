#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "visfit/core/dual.h"
#include "visfit/core/vector_field.h"

namespace visfit {

// This overload lets rate functions be templates on the scalar type, double or `Dual`.
inline double Exp(double x) { return std::exp(x); }

// A vector field with an automatically differentiated Jacobian. It calls `function(constants,
// state, time_derivative)`, which must write `time_derivative`. All three arguments are spans of
// the same scalar type.
template <typename Function>
class AutoDiffVectorField final : public VectorField {
 public:
  // `constants` carry derivatives with respect to `variable_count` variables.
  AutoDiffVectorField(std::vector<Dual> constants, int variable_count, Function function)
      : constants_(std::move(constants)),
        constant_values_(constants_.size()),
        variable_count_(variable_count),
        function_(std::move(function)) {
    std::ranges::transform(constants_, constant_values_.begin(), &Dual::GetValue);
  }

  void ComputeTimeDerivative(std::span<const double> state,
                             std::span<double> time_derivative) const override {
    function_(std::span(constant_values_), state, time_derivative);
  }

  std::vector<JacobianEntry> ComputeJacobian(std::span<const double> state) const override {
    const int state_size = static_cast<int>(state.size());
    std::vector<Dual> dual_state(state_size);
    for (int i = 0; i < state_size; ++i)
      dual_state[i] = Dual::MakeVariable(state[i], variable_count_ + i);
    std::vector<Dual> time_derivative(state_size);
    function_(std::span(constants_), std::span<const Dual>(dual_state), std::span(time_derivative));
    std::vector<JacobianEntry> jacobian;
    for (int i = 0; i < state_size; ++i) {
      for (const auto [variable_index, derivative] : time_derivative[i].GetPartials())
        jacobian.push_back({i,
                            variable_index < variable_count_ ? state_size + variable_index
                                                             : variable_index - variable_count_,
                            derivative});
    }
    return jacobian;
  }

 private:
  std::vector<Dual> constants_;
  std::vector<double> constant_values_;
  int variable_count_;
  Function function_;
};

template <typename Function>
std::unique_ptr<VectorField> MakeAutoDiffVectorField(std::vector<Dual> constants,
                                                     int variable_count, Function function) {
  return std::make_unique<AutoDiffVectorField<Function>>(std::move(constants), variable_count,
                                                         std::move(function));
}

}  // namespace visfit
