#include "studies/result/fitted_model.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

namespace visfit {

ConfigTable::Value ParseSettingValue(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  double number = 0;
  const char* const end = text.data() + text.size();
  if (const auto [parse_end, error] = std::from_chars(text.data(), end, number);
      error == std::errc() && parse_end == end)
    return number;
  return text;
}

ConfigTable ExtractModelOptions(const ConfigTable& model_table) {
  constexpr std::array<std::string_view, 5> kStudyKeys = {"name", "label", "level", "nested_in",
                                                          "scores"};
  const auto is_model_option = [&](const ConfigTable::Entry& entry) {
    return !std::ranges::contains(kStudyKeys, entry.key);
  };
  return {model_table.GetSourceLocation("name"), model_table.GetEntries() |
                                                     std::views::filter(is_model_option) |
                                                     std::ranges::to<std::vector>()};
}

FittedModel MakeFittedModel(const FitResult& fit, const ConfigTable& model_table,
                            size_t model_parameter_count) {
  const std::span parameters = fit.parameters;
  FittedModel model{.name = fit.model_name,
                    .label = fit.FormatTitle(),
                    .options = ExtractModelOptions(model_table)};
  for (const ObjectiveResult& objective : fit.objectives) {
    if (!model.score_mapping) model.score_mapping = objective.fit_statistics.score_mapping;
  }
  for (const ParameterResult& parameter : parameters.first(model_parameter_count))
    model.values.push_back({parameter.name, parameter.value, parameter.choice_name});
  return model;
}

}  // namespace visfit
