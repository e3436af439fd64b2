#pragma once

#include <span>
#include <string>
#include <vector>

#include "studies/exploration/parameter_range.h"

namespace visfit {

// Plots results at `points`, each of which has one parameter value per range. If `is_grid` is true,
// the points form a grid in which the last parameter varies fastest.
struct ParameterMapPlotter {
  std::span<const ParameterRange> ranges;
  std::span<const Point> points;
  bool is_grid = false;

  // Appends one or more charts of `values`, which has one element per point, to `charts`.
  void PlotValues(const std::string& name, std::span<const double> values,
                  std::vector<Chart>& charts) const;
  // Appends one or more charts of `categories`, which has one label per point, to `charts`.
  void PlotCategories(const std::string& name, std::span<const std::string> categories,
                      std::vector<Chart>& charts) const;
};

}  // namespace visfit
