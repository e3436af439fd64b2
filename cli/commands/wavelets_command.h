#pragma once

#include "cli/arguments.h"
#include "visfit/cli/command_line.h"

namespace visfit {

// Runs `visfit wavelets`: writes the maps and figures.json to the output directory, and prints a
// summary.
void RunWaveletsCommand(const Arguments& arguments, const CommandLineContext& context);

}  // namespace visfit
