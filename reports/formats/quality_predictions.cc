#include "reports/formats/quality_predictions.h"

#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "reports/document/formatting.h"
#include "reports/formats/csv.h"
#include "visfit/core/format.h"

namespace visfit {

std::vector<QualityPredictions> PredictAllScores(std::span<const QualityPredictor> predictors,
                                                 std::span<const ScoredImagePair> pairs,
                                                 const Executor& executor) {
  std::vector<QualityPredictions> predictions;
  predictions.reserve(predictors.size());
  for (const QualityPredictor& predictor : predictors)
    predictions.push_back(
        {predictor.GetLabel(), predictor.GetQuantity(), predictor.PredictScores(pairs, executor)});
  return predictions;
}

std::string FormatQualityPredictions(std::span<const ScoredImagePair> pairs,
                                     std::span<const QualityPredictions> predictions,
                                     PredictionFormat format) {
  const std::vector<ConfigScalar> header = {"model",    "reference", "distorted",
                                            "distance", "score",     "quantity"};
  std::string text = format == PredictionFormat::kCsv ? FormatCsvLine(header) : "";
  nlohmann::ordered_json records = nlohmann::ordered_json::array();
  for (const auto& [model_label, quantity, rows] : predictions) {
    for (size_t i = 0; i < rows.size(); ++i) {
      const std::vector<ConfigScalar> cells = {model_label,
                                               pairs[i].reference_path.string(),
                                               pairs[i].distorted_path.string(),
                                               rows[i].distance,
                                               rows[i].predicted,
                                               quantity};
      if (format == PredictionFormat::kCsv) {
        text += FormatCsvLine(cells);
      } else if (format == PredictionFormat::kText) {
        text += ReplaceControlCharacters(StrFormat(
            "{}: distance {}{}\n", model_label, FormatNumber(rows[i].distance),
            quantity.empty() ? ""
                             : StrFormat(", {} {}", quantity, FormatNumber(rows[i].predicted))));
      } else {
        nlohmann::ordered_json& record = records.emplace_back();
        for (size_t k = 0; k < cells.size(); ++k)
          std::visit([&](const auto& cell) { record[std::get<std::string>(header[k])] = cell; },
                     cells[k]);
      }
    }
  }
  if (format != PredictionFormat::kJson) return text;
  return nlohmann::ordered_json{{"format", kResultFormatVersion},
                                {"predictions", std::move(records)}}
             .dump(1, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace) +
         '\n';
}

}  // namespace visfit
