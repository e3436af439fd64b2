#pragma once

#include <span>

#include "studies/prediction/quality_predictor.h"
#include "visfit/core/enum_names.h"

namespace visfit {

// One model's distances and scores, with one element of `rows` per image pair.
struct QualityPredictions {
  std::string model_label;
  // The name of the predicted score type, "MOS" or "DMOS", or empty if the model predicts only
  // distances.
  std::string quantity;
  std::vector<Prediction> rows;
};

// Returns the predictions of each of `predictors` for all `pairs`.
std::vector<QualityPredictions> PredictAllScores(std::span<const QualityPredictor> predictors,
                                                 std::span<const ScoredImagePair> pairs,
                                                 const Executor& executor);

enum class PredictionFormat { kText, kCsv, kJson };
template <>
inline constexpr std::array kEnumNames<PredictionFormat> = {"text", "csv", "json"};

// Returns one record per model and image pair.
std::string FormatQualityPredictions(std::span<const ScoredImagePair> pairs,
                                     std::span<const QualityPredictions> predictions,
                                     PredictionFormat format);

}  // namespace visfit
