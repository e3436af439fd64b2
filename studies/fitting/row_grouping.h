// Splits rows by the levels of a column. The study key `per` splits them within one fit, and `each`
// splits them into separate fits. The functions throw InputError for a missing column.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "studies/config/study.h"

namespace visfit {

using ObjectiveList = std::vector<std::shared_ptr<const Objective>>;

struct RowGrouping {
  RowGroups groups;
  // For each objective, the group index of each row.
  std::vector<std::vector<int>> row_group_indices;
};

// Groups the rows by the `per` columns in `parameter_overrides`. An objective without data uses the
// parameter values of the first group.
RowGrouping GroupRows(std::span<const ParameterOverride> parameter_overrides,
                      std::span<const ObjectiveConfig> objective_configs,
                      const ObjectiveList& objectives);

// Returns the index of each row's cluster, such as its observer or reference image. Returns an
// empty vector if there are fewer than two clusters.
std::vector<int> GetClusterIndices(const ObjectiveConfig& objective_config,
                                   const Objective& objective);

// Like GetClusterIndices(), but returns an empty vector for fewer than three clusters, which are
// too few for cluster-robust standard errors.
std::vector<int> GetClustersIfSufficient(const ObjectiveConfig& objective_config,
                                         const Objective& objective);

// The data of one fit: the objectives restricted to one level of the `each` column.
struct LevelData {
  std::string column;  // `column` and `name` are empty if no objective has `each`.
  std::string name;
  ObjectiveList objectives;
};

// Returns the levels in order of first appearance. An objective without `each` is included in every
// level with all of its rows. Throws InputError if the objectives have different levels.
std::vector<LevelData> SplitIntoLevels(std::span<const ObjectiveConfig> objective_configs,
                                       const ObjectiveList& objectives);

}  // namespace visfit
