// The options that the requests of all front ends share. Error messages name each option by its
// command-line flag.
#pragma once

#include <optional>
#include <stop_token>

#include "visfit/studies/catalog.h"

namespace visfit {

struct ExecutionOptions {
  std::optional<int> thread_count;  // If unset, one thread per core is used.
  bool allows_programs = false;     // Whether a model may start an external program.
  std::stop_token stop_token;

  // Returns a copy of `catalog` with `allows_programs` and `stop_token` applied.
  Catalog ConfigureCatalog(Catalog catalog) const;
};

// Each function throws `InputError` if its argument is set and out of range. The ranges are [1,
// 1024] for `thread_count` and [2, 2000] for `pixels_per_degree`.
void ValidateThreadCount(std::optional<int> thread_count);
void ValidatePixelsPerDegree(std::optional<double> pixels_per_degree);

}  // namespace visfit
