#include "cli/run/execution_options.h"

#include "visfit/core/input_error.h"

namespace visfit {

Catalog ExecutionOptions::ConfigureCatalog(Catalog catalog) const {
  catalog.allows_programs = catalog.allows_programs || allows_programs;
  catalog.stop_token = stop_token;
  return catalog;
}

void ValidateThreadCount(std::optional<int> thread_count) {
  if (thread_count) CheckInRange(/*location=*/"", "--threads", *thread_count, {1, 1024});
}

void ValidatePixelsPerDegree(std::optional<double> pixels_per_degree) {
  if (pixels_per_degree)
    CheckInRange(/*location=*/"", "--pixels-per-degree", *pixels_per_degree, {2, 2000});
}

}  // namespace visfit
