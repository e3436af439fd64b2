// A predictor for a closed-form expression, templated on the scalar type (double or a Ceres Jet)
// for automatic differentiation.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "core/math/jets.h"
#include "visfit/models/capabilities.h"

namespace visfit {

// `function(row, v)` returns the value for one row, given the array `v` of parameter values.
template <size_t kParameterCount, typename RowData, typename Function>
class AutoDiffPredictor final : public BatchPredictor {
 public:
  AutoDiffPredictor(std::array<ParameterId, kParameterCount> parameters, std::vector<RowData> rows,
                    Function function, double operations_per_row)
      : parameters_(parameters),
        rows_(std::move(rows)),
        function_(std::move(function)),
        operations_per_row_(operations_per_row) {}

  void PredictValues(const ParameterValues& p, std::span<double> values,
                     JacobianRows jacobian) const override {
    std::array<double, kParameterCount> parameter_values{};
    for (size_t i = 0; i < kParameterCount; ++i) parameter_values[i] = p[parameters_[i]].GetValue();
    if (jacobian.empty() || std::ranges::none_of(parameters_, [&](ParameterId parameter) {
          return p[parameter].HasDerivatives();
        })) {
      std::ranges::transform(rows_, values.begin(),
                             [&](const RowData& row) { return function_(row, parameter_values); });
      return;
    }
    using Jet = ceres::Jet<double, kParameterCount>;
    std::array<Jet, kParameterCount> jets;
    for (size_t i = 0; i < kParameterCount; ++i)
      jets[i] = Jet(parameter_values[i], static_cast<int>(i));
    std::vector<double> derivatives(kParameterCount * rows_.size());
    for (size_t row = 0; row < rows_.size(); ++row) {
      const Jet result = function_(rows_[row], jets);
      values[row] = result.a;
      for (size_t i = 0; i < kParameterCount; ++i)
        derivatives[i * rows_.size() + row] = result.v[i];
    }
    for (size_t i = 0; i < kParameterCount; ++i)
      jacobian.AddDerivatives(std::span(derivatives).subspan(i * rows_.size(), rows_.size()),
                              p[parameters_[i]]);
  }

  double EstimateOperationCount() const override {
    return operations_per_row_ * static_cast<double>(rows_.size());
  }

 private:
  std::array<ParameterId, kParameterCount> parameters_;
  std::vector<RowData> rows_;
  Function function_;
  double operations_per_row_;
};

template <size_t kParameterCount, typename RowData, typename Function>
std::unique_ptr<BatchPredictor> MakeAutoDiffPredictor(
    std::array<ParameterId, kParameterCount> parameters, std::vector<RowData> rows,
    Function function, double operations_per_row = 300) {
  return std::make_unique<AutoDiffPredictor<kParameterCount, RowData, Function>>(
      parameters, std::move(rows), std::move(function), operations_per_row);
}

}  // namespace visfit
