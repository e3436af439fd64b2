#pragma once

#include <optional>
#include <string>
#include <vector>

#include "studies/exploration/parameter_range.h"
#include "studies/fitting/fit_problem.h"
#include "visfit/studies/study_result.h"

namespace visfit {

// The set of stimuli available to an experiment. Each factor is a condition column with a
// continuous range or a list of levels.
class DesignSpace {
 public:
  // Reads the "stimuli" table. Throws InputError if a factor is invalid.
  explicit DesignSpace(ConfigTable& config);

  // Returns this design space, validated against an objective. If the study specifies no factors,
  // they are derived from the objective's data. Throws InputError if a factor is not a condition
  // column, or if no condition varies.
  DesignSpace ResolveForObjective(const FitProblem& problem, size_t objective_index) const;

  int GetDimensionCount() const { return static_cast<int>(factors_.size()); }
  // Returns one column per factor, with `row_count` identical rows that describe the stimulus at
  // `unit_point`, a point of the unit cube.
  std::vector<Table::Column> MakeConditionColumns(const Point& unit_point, size_t row_count) const;
  // Returns the cells of a result table that describe the stimulus at `unit_point`, one per factor.
  std::vector<ResultTable::Cell> MakeTableRow(const Point& unit_point) const;
  // Returns the index and the chart axis of each factor that has more than one value.
  std::vector<std::pair<int, ChartAxis>> GetVaryingAxes() const;

 private:
  struct Factor {
    ParameterRange range;
    std::vector<std::string> levels;  // If not empty, replaces the bounds of `range`.
  };

  static Factor ReadFactor(ConfigTable& stimuli_config, const ConfigTable::Entry& entry);

  std::vector<Factor> factors_;
};

}  // namespace visfit
