#include "studies/fitting/stored_values.h"

#include <algorithm>

#include "core/base/text.h"

namespace visfit {
namespace {

// Returns the fit in `source_result` that matches `target_fit`, or throws InputError. A fit to all
// the data matches every level, and a fit to one level matches only that level.
const FitResult& FindFit(const StudyResult& source_result, const FitResult& target_fit) {
  std::vector<const FitResult*> candidates;
  for (const FitResult& fit : source_result.fits) {
    if (fit.model_name == target_fit.model_name &&
        (fit.level_column.empty() || fit.level == target_fit.level))
      candidates.push_back(&fit);
  }
  for (const FitResult* const fit : candidates) {
    if (candidates.size() == 1 || fit->label == target_fit.label) return *fit;
  }
  throw InputError("the result has no fit of '{}' with the label '{}'", target_fit.model_name,
                   target_fit.FormatTitle());
}

// Throws InputError if the model options differ, because a parameter with the same name may then
// have a different meaning.
void RequireSameOptions(const FitResult& stored_fit, const FitResult& target_fit) {
  for (const ConfigTable::Setting& stored_setting : stored_fit.settings) {
    const auto current_setting =
        std::ranges::find(target_fit.settings, stored_setting.key, &ConfigTable::Setting::key);
    if (IsStudyKey(stored_setting.key) || current_setting == target_fit.settings.end() ||
        ToLowercase(current_setting->value) == ToLowercase(stored_setting.value))
      continue;
    throw InputError("the fit '{}' in the result has {} = {}, and the study has {}",
                     stored_fit.label, stored_setting.key, stored_setting.value,
                     current_setting->value);
  }
}

bool HasSameRows(const ObjectiveResult& stored_objective, const ObjectiveConfig& objective_config) {
  const auto filter_setting =
      std::ranges::find(stored_objective.settings, "where", &ConfigTable::Setting::key);
  return stored_objective.kind == objective_config.kind &&
         (filter_setting == stored_objective.settings.end() ? "" : filter_setting->value) ==
             (objective_config.row_filter.condition
                  ? objective_config.row_filter.condition->GetText()
                  : "");
}

}  // namespace

NamedValues LoadParameterValues(const StudyResult& source_result,
                                std::span<const FileChecksum> file_checksums,
                                const FitProblem& problem, FitResult& target_fit) {
  const FitResult& stored_fit = FindFit(source_result, target_fit);
  RequireSameOptions(stored_fit, target_fit);
  NamedValues values;
  for (const ParameterSpace::Entry& entry : problem.GetParameterSpace().GetEntries()) {
    const ParameterDeclaration& declaration = entry.declaration;
    const auto stored_parameter =
        std::ranges::find(stored_fit.parameters, declaration.name, &ParameterResult::name);
    if (stored_parameter != stored_fit.parameters.end()) {
      const ParameterChoice* const choice =
          FindChoice(declaration.choices, stored_parameter->choice_name);
      if (choice == nullptr && !stored_parameter->choice_name.empty())
        throw InputError("'{}' is '{}' in the result, which is not one of its choices",
                         declaration.name, stored_parameter->choice_name);
      values[declaration.name] = choice != nullptr ? choice->value : stored_parameter->value;
    } else if (entry.parameter_index <
               std::ssize(problem.GetSpec().model_config->parameters.GetParameterIds())) {
      throw InputError("the fit '{}' in the result has no parameter '{}'", stored_fit.FormatTitle(),
                       declaration.name);
    }
  }
  const bool has_same_data =
      std::ranges::equal(source_result.file_checksums, file_checksums, {}, &FileChecksum::crc32,
                         &FileChecksum::crc32) &&
      std::ranges::equal(stored_fit.objectives, problem.GetSpec().objective_configs, HasSameRows);
  target_fit.fitted_parameter_count =
      has_same_data && stored_fit.level == target_fit.level ? stored_fit.fitted_parameter_count : 0;
  return values;
}

}  // namespace visfit
