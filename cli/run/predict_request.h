// Applies fitted quality models to image pairs. The command line and the Python binding both use
// it.
#pragma once

#include <variant>

#include "cli/run/execution_options.h"
#include "reports/formats/quality_predictions.h"

namespace visfit {

struct PredictRequest {
  // The source of the fitted models: an in-memory result, or the path of a result file or study
  // file. A null pointer selects the pretrained quality model.
  std::variant<const StudyResult*, std::filesystem::path> model_source = nullptr;
  // The path of a table of image pairs, or a single pair.
  std::variant<std::filesystem::path, ScoredImagePair> image_pairs;
  std::vector<std::string> model_labels;    // If empty, all models are applied.
  std::optional<double> pixels_per_degree;  // If unset, the value of the fit is used.
  ExecutionOptions execution;
};

// The models and image pairs of a `PredictRequest`.
struct PredictionInputs {
  std::vector<QualityPredictor> predictors;
  std::vector<ScoredImagePair> pairs;
  // The requested count (0 selects one thread per core), or 1 if a model is not thread-safe.
  int thread_count = 0;
  std::stop_token stop_token;
};

// Validates `request` and loads its inputs, except the images. Throws `InputError`.
PredictionInputs LoadPredictionInputs(const PredictRequest& request, const Catalog& catalog);

// Returns the distance and score of each model for each pair, in `format`. Throws `InputError` for
// an invalid image, and `CancelledError` after a stop request.
std::string ComputePredictionReport(const PredictionInputs& inputs, const Executor& executor,
                                    PredictionFormat format);

}  // namespace visfit
