#pragma once

#include <string>

#include "visfit/studies/study_result.h"

namespace visfit {

// Returns the study of `result` as TOML with the fitted values as initial values, so that `visfit
// evaluate` reproduces its predictions. Throws InputError if `result` was merged from several
// results.
std::string FormatFittedStudy(const StudyResult& result);

}  // namespace visfit
