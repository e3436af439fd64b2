#pragma once

#include <string>

#include "visfit/studies/study_result.h"

namespace visfit {

// Returns the boolean, number or string that the text of a `ConfigTable::Setting` stands for.
ConfigTable::Value ParseSettingValue(const std::string& text);

// Returns `model_table`, a [[model]] table, without the keys that identify it in its study and
// without `scores`.
ConfigTable ExtractModelOptions(const ConfigTable& model_table);

// Returns the model of `fit`. `model_table` is its [[model]] table with resolved defaults, and the
// first `model_parameter_count` parameters of `fit` belong to the model.
FittedModel MakeFittedModel(const FitResult& fit, const ConfigTable& model_table,
                            size_t model_parameter_count);

}  // namespace visfit
