#include "studies/prediction/quality_predictor.h"

#include <ranges>

#include "core/base/text.h"
#include "datasets/image_io/encoders.h"
#include "objectives/quality/difference_map.h"
#include "objectives/quality/image_pairs.h"
#include "studies/config/study.h"

namespace visfit {
namespace {

ParameterValues AssignValues(const FittedModel& fitted_model, const ParameterSet& parameters) {
  std::vector<Dual> values;
  for (const ParameterDeclaration& declaration : parameters.GetDeclarations()) {
    const auto stored_value =
        std::ranges::find(fitted_model.values, declaration.name, &FittedValue::name);
    if (stored_value == fitted_model.values.end())
      throw InputError("the fit '{}' has no value for the parameter '{}' of the model '{}'",
                       fitted_model.label, declaration.name, fitted_model.name);
    const ParameterChoice* const choice =
        FindChoice(declaration.choices, stored_value->choice_name);
    values.emplace_back(choice != nullptr ? choice->value : stored_value->value);
    if (stored_value->choice_name.empty())
      ValidateParameterValue(declaration, "value", stored_value->value);
  }
  return {std::move(values), 0};
}

// Throws InputError if a file of the model differs from `stored_checksums`. The values and the
// score mapping of a fit are valid only for the code that was fitted.
void RequireUnchangedCode(const QualityPredictor& predictor,
                          std::span<const FileChecksum> stored_checksums) {
  for (const FileChecksum& checksum : predictor.GetModel().ComputeFileChecksums()) {
    const auto stored_checksum =
        std::ranges::find(stored_checksums, checksum.path, &FileChecksum::path);
    if (stored_checksum != stored_checksums.end() && stored_checksum->crc32 != checksum.crc32)
      throw InputError(
          "{} has changed since '{}' was fitted; fit it again or, if its predictions are the same, "
          "predict from the study file that 'visfit report --format toml' writes",
          checksum.path, predictor.GetLabel());
  }
}

}  // namespace

QualityPredictor::QualityPredictor(const FittedModel& fitted_model, const Catalog& catalog,
                                   const std::filesystem::path& study_directory,
                                   std::optional<double> pixels_per_degree)
    : label_(fitted_model.label),
      score_mapping_(fitted_model.score_mapping),
      viewing_conditions_(score_mapping_ ? score_mapping_->viewing_conditions
                                         : ViewingConditions()) {
  viewing_conditions_.pixels_per_degree =
      pixels_per_degree.value_or(viewing_conditions_.pixels_per_degree);
  ConfigTable model_table = fitted_model.options;
  ParameterSet parameters;
  for (const ParameterOverride& parameter_override :
       ReadParameterOverrides(model_table.GetTable("parameters"))) {
    if (parameter_override.grouping_column)
      throw InputError(
          "the parameter '{}' has one value per level of '{}', and new images have no such column",
          parameter_override.name, *parameter_override.grouping_column);
    // An override without a stored value belongs to a parameter of an objective.
    if (!std::ranges::contains(fitted_model.values, parameter_override.name, &FittedValue::name))
      parameters.ReserveName(parameter_override.name);
  }
  model_ = catalog.models.GetEntry(fitted_model.name).make_model(model_table, parameters);
  // Reads the key so that it is not rejected; it has no effect on predictions.
  model_table.GetStringList("tested_on", "");
  model_table.RejectUnknownKeys();
  model_->ResolveResources(catalog.MakeEnvironment(study_directory));
  image_distance_ = model_->GetCapability<ImageDistance>();
  if (image_distance_ == nullptr)
    throw InputError("the model '{}' does not provide {}", label_, ImageDistance::kDescription);
  values_ = AssignValues(fitted_model, parameters);
}

std::vector<Prediction> QualityPredictor::PredictScores(std::span<const ScoredImagePair> pairs,
                                                        const Executor& executor) const {
  const std::vector<double> distances = ImagePairs::ComputeDistancesStreaming(
      pairs, viewing_conditions_, *image_distance_, values_, executor);
  model_->FinishRun();
  std::vector<Prediction> rows;
  rows.reserve(pairs.size());
  for (const auto& [pair, distance] : std::views::zip(pairs, distances))
    rows.push_back({.name = pair.name,
                    .predicted = score_mapping_ ? score_mapping_->ComputeScore(distance) : kNaN,
                    .distance = distance});
  return rows;
}

FloatImage QualityPredictor::ComputeLocalDistances(const ScoredImagePair& pair) const {
  const ImagePairs images({&pair, 1}, viewing_conditions_, GetSerialExecutor());
  images.ValidateMinImageSize(image_distance_->GetDistanceInfo().min_image_size);
  const auto [reference, distorted] = images.GetImagePair(0);
  return ComputeLocalDistanceMap(*image_distance_, {reference, viewing_conditions_},
                                 {distorted, viewing_conditions_}, values_);
}

// The overlay's intensity increases as the local score decreases, and saturates at the score of the
// worst rated pair. Without a score mapping, it saturates at the largest local distance.
std::string QualityPredictor::EncodeHeatmapOverlay(const ScoredImagePair& pair) const {
  FloatImage distance_map = ComputeLocalDistances(pair);
  const double max_distance =
      score_mapping_ ? score_mapping_->max_distance : std::ranges::max(distance_map.GetSamples());
  const double power = score_mapping_ ? score_mapping_->power : 1;
  for (float& sample : distance_map.GetSamples())
    sample = sample == 0 ? 0 : static_cast<float>(std::pow(sample / max_distance, power));
  return RenderHeatmapOverlay({ReadImage(pair.distorted_path).pixels, viewing_conditions_},
                              distance_map);
}

std::vector<QualityPredictor> MakeQualityPredictors(const ModelSource& source,
                                                    const Catalog& catalog,
                                                    std::span<const std::string> labels,
                                                    std::optional<double> pixels_per_degree) {
  const auto known_labels =
      source.models | std::views::transform(&FittedModel::label) | std::ranges::to<std::vector>();
  std::vector<QualityPredictor> predictors;
  for (const std::string& label : labels.empty() ? known_labels : labels) {
    const auto model = std::ranges::find(source.models, label, &FittedModel::label);
    if (model == source.models.end())
      throw InputError("no model has the label '{}'; {}", label,
                       FormatSuggestion(label, known_labels));
    predictors.emplace_back(*model, catalog, source.study_directory, pixels_per_degree);
    RequireUnchangedCode(predictors.back(), source.file_checksums);
  }
  return predictors;
}

const QualityPredictor& RequireSinglePredictor(std::span<const QualityPredictor> predictors) {
  if (predictors.size() > 1)
    throw InputError("--map requires exactly one model, got {}; select one with --model",
                     predictors.size());
  return predictors[0];
}

int LimitThreadCount(std::span<const QualityPredictor> predictors, int requested_count) {
  std::vector<const Model*> models;
  for (const QualityPredictor& predictor : predictors) models.push_back(&predictor.GetModel());
  return LimitThreadCount(models, requested_count);
}

}  // namespace visfit
