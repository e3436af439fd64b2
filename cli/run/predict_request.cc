#include "cli/run/predict_request.h"

#include "studies/execution/progress_tracker.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

ModelSource LoadRequestedModels(const PredictRequest& request, const Catalog& catalog) {
  if (const auto* const path = std::get_if<fs::path>(&request.model_source))
    return LoadModelSource(*path, catalog);
  const auto* const result = std::get<const StudyResult*>(request.model_source);
  return result != nullptr ? GetModelSource(*result) : LoadModelSource(std::nullopt, catalog);
}

}  // namespace

PredictionInputs LoadPredictionInputs(const PredictRequest& request, const Catalog& catalog) {
  ValidateThreadCount(request.execution.thread_count);
  ValidatePixelsPerDegree(request.pixels_per_degree);
  const Catalog run_catalog = request.execution.ConfigureCatalog(catalog);
  PredictionInputs inputs{
      .predictors = MakeQualityPredictors(LoadRequestedModels(request, run_catalog), run_catalog,
                                          request.model_labels, request.pixels_per_degree),
      .stop_token = request.execution.stop_token};
  if (const auto* const table_path = std::get_if<fs::path>(&request.image_pairs)) {
    inputs.pairs = ReadUnscoredImagePairs(*table_path).pairs;
  } else {
    inputs.pairs = {std::get<ScoredImagePair>(request.image_pairs)};
  }
  inputs.thread_count =
      LimitThreadCount(inputs.predictors, request.execution.thread_count.value_or(0));
  return inputs;
}

std::string ComputePredictionReport(const PredictionInputs& inputs, const Executor& executor,
                                    PredictionFormat format) {
  const ProgressTracker cancellable_executor(executor, {}, inputs.stop_token);
  return FormatQualityPredictions(
      inputs.pairs, PredictAllScores(inputs.predictors, inputs.pairs, cancellable_executor),
      format);
}

}  // namespace visfit
