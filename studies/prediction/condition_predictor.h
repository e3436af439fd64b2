#pragma once

#include <expected>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "studies/fitting/fit_problem.h"

namespace visfit {

// Computes a fitted model's predictions for conditions that are not in its data.
class ConditionPredictor {
 public:
  // Returns one prediction per condition. `values` has one element per entry of the fitted
  // problem's parameter space.
  std::vector<Prediction> PredictRows(std::span<const double> values) const;

  // Returns the d′ of each condition at the corresponding element of `contrasts`, or an empty
  // vector if the objective's `CostFunction` defines no d′. `values` has the layout of
  // PredictRows(). `d_prime_exponent` is the exponent of contrast in d′ for a model that predicts
  // only a sensitivity.
  std::vector<double> ComputeDPrimes(std::span<const double> values, std::vector<double> contrasts,
                                     double d_prime_exponent) const;

 private:
  friend std::expected<ConditionPredictor, std::string> MakeConditionPredictor(
      const FitProblem&, size_t, std::vector<size_t>, std::vector<Table::Column>);

  ConditionPredictor(const FitProblem& fitted_problem, size_t condition_count)
      : problem_(&fitted_problem), condition_count_(condition_count) {}

  ParameterSpace::Values MapParameterValues(std::span<const double> values) const;

  const FitProblem* problem_;
  size_t condition_count_;  // The conditions are the leading rows of `objective_`.
  std::unique_ptr<const Objective> objective_;
  std::unique_ptr<const CostFunction> cost_function_;
  // Set if the conditions combine levels of `per` columns that no row of the data combines.
  std::optional<ParameterSpace> extended_space_;
};

// Returns a predictor for the objective's rows `row_indices`, with the values of `replaced_columns`
// substituted. Returns an error message if the objective or the model does not support those
// conditions. `fitted_problem` must outlive the predictor.
std::expected<ConditionPredictor, std::string> MakeConditionPredictor(
    const FitProblem& fitted_problem, size_t objective_index, std::vector<size_t> row_indices,
    std::vector<Table::Column> replaced_columns);

// Returns the predictions for the rows of any objective of `problem`. `values` has one element per
// entry of its parameter space.
std::vector<Prediction> PredictObjectiveRows(const FitProblem& problem, size_t objective_index,
                                             std::span<const double> values);

}  // namespace visfit
