#pragma once

#include <unistd.h>

#include <iostream>
#include <string>
#include <vector>

#include "visfit/reports/report_format.h"
#include "visfit/studies/catalog.h"

namespace visfit {

// The registries and output streams of the command-line interface. A program that embeds it can
// register additional models, objectives, optimizers and report formats.
struct CommandLineContext {
  Catalog catalog;
  Registry<ReportFormat> formats = MakeBuiltinReportFormats();
  std::ostream& output_stream = std::cout;
  std::ostream& error_stream = std::cerr;
  bool is_error_stream_terminal = &error_stream == &std::cerr && isatty(STDERR_FILENO) != 0;
};

// Runs the command in `tokens`, the arguments after the program name. Returns the exit status: 0 if
// the command completed, regardless of the verdict; 2 for invalid input; 1 for any other failure.
int RunCommandLine(const std::vector<std::string>& tokens, const CommandLineContext& context = {});

}  // namespace visfit
