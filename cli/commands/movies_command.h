#pragma once

#include "cli/arguments.h"
#include "visfit/cli/command_line.h"

namespace visfit {

// Runs `visfit movies`: writes each frame of the study's videos as a PNG file, and an index named
// movies.csv. Without a study file, it writes the built-in videos of the objective `motion`.
void RunMoviesCommand(const Arguments& arguments, const CommandLineContext& context);

}  // namespace visfit
