#include "studies/prediction/model_source.h"

#include <ranges>

#include "core/base/text.h"
#include "studies/config/study.h"
#include "studies/fitting/bound_model.h"
#include "studies/result/fitted_model.h"
#include "visfit/models/capabilities.h"
#include "visfit/studies/study_result.h"

#ifdef __clang__
#pragma clang diagnostic ignored "-Wc23-extensions"
#endif

namespace visfit {
namespace {

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
constexpr unsigned char kPretrainedModelBytes[] = {
#embed "../parametrizations/colour-cascade.toml"
};

// Returns the initial values of the model's parameters. The overrides in `model_config` are
// validated by the `ParameterSpace` that a fit uses.
std::vector<FittedValue> ComputeInitialValues(const Study& study, const ModelConfig& model_config) {
  ParameterSet parameters = DeclareAllParameters(model_config, study.objectives);
  // A study that was reduced to its model may still set the power of its score mapping.
  if (study.objectives.empty() && model_config.score_mapping)
    parameters.GetOrDeclareParameter({.name = "power"});
  const ParameterSpace space(parameters, model_config.parameter_overrides);
  const std::vector<Dual> initial_values =
      space.ToParameterValues(space.GetInitialPoint(), /*compute_derivatives=*/false).entries;
  std::vector<FittedValue> values;
  for (const auto& [declaration, value] :
       std::views::zip(model_config.parameters.GetDeclarations(), initial_values))
    values.push_back({declaration.name, value.GetValue()});
  return values;
}

ModelSource GetModelSource(const Study& study) {
  ModelSource source{.study_directory = study.path.parent_path()};
  for (const ModelConfig& model_config : study.models) {
    // `QualityPredictor` rejects a model that compares no images or has per-level parameters. The
    // values of such a model may depend on data, so they are not computed.
    const bool can_predict =
        model_config.model->GetCapability<ImageDistance>() != nullptr &&
        std::ranges::none_of(model_config.parameter_overrides, [](const auto& parameter_override) {
          return parameter_override.grouping_column.has_value();
        });
    source.models.push_back({.name = model_config.name,
                             .label = model_config.label,
                             .options = ExtractModelOptions(model_config.resolved_options),
                             .values = can_predict ? ComputeInitialValues(study, model_config)
                                                   : std::vector<FittedValue>(),
                             .score_mapping = model_config.score_mapping});
  }
  return source;
}

}  // namespace

ModelSource GetModelSource(const StudyResult& result) {
  return {result.fits | std::views::transform(&FitResult::fitted_model) |
              std::ranges::to<std::vector>(),
          std::filesystem::path(result.study_path).parent_path(), result.file_checksums};
}

ModelSource LoadModelSource(const std::optional<std::filesystem::path>& path,
                            const Catalog& catalog) {
  if (!path)
    return GetModelSource(*ParseStudy(std::string(std::from_range, kPretrainedModelBytes),
                                      "colour-cascade.toml", catalog));
  if (ToLowercase(path->extension().string()) == ".toml")
    return GetModelSource(*ReadStudy(*path, catalog));
  return GetModelSource(ReadResult(*path));
}

}  // namespace visfit
