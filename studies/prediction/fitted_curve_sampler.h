#pragma once

#include <optional>
#include <span>
#include <vector>

#include "studies/prediction/condition_predictor.h"
#include "visfit/core/chart.h"

namespace visfit {

// Samples a fitted model's curves for the charts of one objective. `problem` must outlive the
// sampler.
class FittedCurveSampler {
 public:
  FittedCurveSampler(const FitProblem& problem, size_t objective_index);

  // Returns the predictions for each data row, followed by those for the grid points between the
  // rows. `values` has one element per entry of the problem's parameter space. If `rows` is not
  // empty, it supplies the predictions for the data rows.
  std::vector<double> PredictSamples(std::span<const double> values,
                                     std::span<const Prediction> rows = {}) const;

  // Returns one chart per panel. `predicted`, `lower` and `upper` use the layout of
  // PredictSamples(). If `lower` is empty, no confidence band is drawn.
  std::vector<Chart> MakeCharts(std::span<const Prediction> rows, std::span<const double> predicted,
                                std::span<const double> lower = {},
                                std::span<const double> upper = {}) const;

 private:
  // The x values of one curve in ascending order, and the index of the prediction for each.
  struct SampledCurve {
    std::vector<double> x;
    std::vector<size_t> prediction_indices;
  };

  void AddGridSamples(size_t panel_index);

  const FitProblem& problem_;
  size_t objective_index_;
  PlotSpec plot_spec_;
  size_t prediction_count_;
  std::vector<std::vector<SampledCurve>> sampled_curves_;  // Indexed by panel, then by curve.
  std::vector<ConditionPredictor> predictors_;
};

}  // namespace visfit
