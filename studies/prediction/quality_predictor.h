// Applies a fitted model to unrated images, for `visfit predict`.
#pragma once

#include "datasets/quality/image_quality_dataset.h"
#include "studies/prediction/model_source.h"
#include "visfit/models/capabilities.h"

namespace visfit {

class QualityPredictor {
 public:
  // If `pixels_per_degree` is unset, the value of the fit is used. Throws InputError if the model
  // does not compare images, or if its values do not match its parameters.
  QualityPredictor(const FittedModel& fitted_model, const Catalog& catalog,
                   const std::filesystem::path& study_directory,
                   std::optional<double> pixels_per_degree);

  const std::string& GetLabel() const { return label_; }
  // Returns "MOS" or "DMOS", or an empty string if the model has no score mapping.
  std::string GetQuantity() const {
    return std::string(score_mapping_ ? GetEnumName(score_mapping_->quantity) : "");
  }
  const Model& GetModel() const { return *model_; }

  // Returns the name, distance and predicted score of each pair. The score is NaN if the model has
  // no score mapping. Throws InputError for an unreadable or invalid image.
  std::vector<Prediction> PredictScores(std::span<const ScoredImagePair> pairs,
                                        const Executor& executor) const;

  // Returns a distance for each pixel. Their RMS is the distance of `pair`.
  FloatImage ComputeLocalDistances(const ScoredImagePair& pair) const;
  // Returns a PNG of the distorted image with a heatmap of the local distances.
  std::string EncodeHeatmapOverlay(const ScoredImagePair& pair) const;

 private:
  std::string label_;
  std::optional<ScoreMapping> score_mapping_;
  ViewingConditions viewing_conditions_;
  std::unique_ptr<Model> model_;
  const ImageDistance* image_distance_;
  ParameterValues values_{{}, 0};
};

// Returns predictors for the models of `source` that have one of `labels`, or for all of them if
// `labels` is empty. Throws InputError if a label is unknown, if a model does not compare images,
// or if its code has changed since the fit.
std::vector<QualityPredictor> MakeQualityPredictors(const ModelSource& source,
                                                    const Catalog& catalog,
                                                    std::span<const std::string> labels,
                                                    std::optional<double> pixels_per_degree);

// Returns the only element of `predictors`, as a difference map requires. Throws InputError if
// there are several.
const QualityPredictor& RequireSinglePredictor(std::span<const QualityPredictor> predictors);

// Returns `requested_count`, or 1 if the models of `predictors` cannot use several threads.
int LimitThreadCount(std::span<const QualityPredictor> predictors, int requested_count);

}  // namespace visfit
