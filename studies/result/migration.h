// Upgrades results that earlier versions stored with fewer keys.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "visfit/studies/study_result.h"

namespace visfit {

// Returns the result in `tree`, the contents of a result file. If the file lacks all the keys that
// a later version added, their values are derived from its stored text. Throws InputError if any
// other key is missing.
StudyResult MigrateResult(nlohmann::json tree);

}  // namespace visfit
