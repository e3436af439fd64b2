#include "models/cascade/layers.h"

#include <map>

#include "core/base/text.h"
#include "visfit/core/format.h"
#include "visfit/core/input_error.h"
#include "visfit/core/registry.h"

namespace visfit {

std::vector<std::unique_ptr<Layer>> ReadLayers(ConfigTable& config, ParameterSet& parameters) {
  constexpr size_t kMaxStageCount = 16;
  Registry<LayerFactory> registry("stage");
  VISFIT_REGISTER(registry, MakeOpticsFactory);
  VISFIT_REGISTER(registry, MakeBrightnessFactory);
  VISFIT_REGISTER(registry, MakePowerLawFactory);
  VISFIT_REGISTER(registry, MakeLocalContrastFactory);
  VISFIT_REGISTER(registry, MakeCsfFilterFactory);
  VISFIT_REGISTER(registry, MakeEnergyMaskingFactory);
  VISFIT_REGISTER(registry, MakeWaveletsFactory);

  const std::vector<std::string> default_stage_names = {"brightness", "contrast", "csf", "masking"};
  const std::vector<std::string> stage_names = config.GetStringList(
      "stages", StrFormat("stages before the cortex, chosen from {}; by default {}",
                          JoinStrings(registry.GetNames()), JoinStrings(default_stage_names)));
  std::vector<std::string> fixed_labels = config.GetStringList(
      "held", "stages whose parameters are fixed unless the study sets a start value");
  return WithErrorContext(config.GetSourceLocation("stages"), [&] {
    CheckInRange("", "the number of stages", static_cast<double>(stage_names.size()),
                 {.min = 0, .max = kMaxStageCount});
    std::vector<std::unique_ptr<Layer>> layers;
    std::map<std::string, int> occurrence_counts;
    std::vector<std::string> labels;
    bool is_signed = false;
    for (const std::string& name : config.HasKey("stages") ? stage_names : default_stage_names) {
      const LayerFactory& factory = registry.GetEntry(name);
      const int occurrence_count = ++occurrence_counts[factory.name];
      const std::string& label = labels.emplace_back(
          occurrence_count == 1 ? factory.name
                                : StrFormat("{}_{}", factory.name, occurrence_count));
      const bool is_fixed = std::erase_if(fixed_labels, [&](const std::string& fixed_label) {
                              return ToLowercase(fixed_label) == label;
                            }) > 0;
      layers.push_back(factory.make_layer({parameters, label + '.', is_fixed, is_signed}));
      is_signed = is_signed || factory.has_signed_output;
    }
    if (!fixed_labels.empty())
      throw InputError("'held' names '{}', which is not in 'stages'; {}", fixed_labels[0],
                       FormatSuggestion(fixed_labels[0], labels));
    return layers;
  });
}

}  // namespace visfit
