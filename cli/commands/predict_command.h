#pragma once

#include "cli/arguments.h"
#include "core/parallel/communicator.h"
#include "visfit/cli/command_line.h"

namespace visfit {

// Runs `visfit predict`: computes the distance and score of one image pair or a table of pairs, and
// optionally their difference maps. Throws `InputError` for invalid input.
void RunPredictCommand(const Arguments& arguments, const CommandLineContext& context,
                       const Communicator& communicator);

}  // namespace visfit
