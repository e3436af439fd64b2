#pragma once

#include <string>
#include <vector>

#include "visfit/studies/study_result.h"

namespace visfit {

// Merges `results` into one result for a joint report. A label that occurs in several results gets
// the corresponding element of `result_names` as a suffix. Fits to the same data are compared by
// AIC; those comparisons have no text until FormatResultText() is called.
StudyResult MergeResults(std::vector<StudyResult> results,
                         const std::vector<std::string>& result_names);

}  // namespace visfit
