#pragma once

#include "visfit/core/config_table.h"
#include "visfit/objectives/fit_statistics.h"

namespace visfit {

// Reads the table `scores` of a model. Throws `InputError` if a key is missing, invalid or unknown.
ScoreMapping ReadScoreMapping(ConfigTable config);

}  // namespace visfit
