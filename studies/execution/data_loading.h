#pragma once

#include <vector>

#include "studies/execution/progress_tracker.h"
#include "studies/fitting/row_grouping.h"

namespace visfit {

// Loads the data of every objective of `study`, without the rows that lack a value that the study
// reads. Throws InputError for invalid data, or if the ranks of `communicator` have different data.
ObjectiveList LoadObjectives(const Study& study, const RunContext& context,
                             const Communicator& communicator, ProgressTracker& tracker);

}  // namespace visfit
