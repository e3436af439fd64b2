#include "studies/fitting/row_grouping.h"

#include <algorithm>
#include <map>

namespace visfit {

RowGrouping GroupRows(std::span<const ParameterOverride> parameter_overrides,
                      std::span<const ObjectiveConfig> objective_configs,
                      const ObjectiveList& objectives) {
  RowGrouping grouping{.groups = {.levels = {}}};
  std::vector<std::string>& columns = grouping.groups.columns;
  std::vector<std::string> source_locations;
  for (const ParameterOverride& parameter_override : parameter_overrides) {
    if (!parameter_override.grouping_column ||
        std::ranges::count(columns, *parameter_override.grouping_column) > 0)
      continue;
    columns.push_back(*parameter_override.grouping_column);
    source_locations.push_back(parameter_override.source_location);
  }
  if (objectives.empty()) return {};
  std::map<std::vector<std::string>, int> group_index_by_levels;
  const bool has_cost = std::ranges::any_of(objective_configs, &ObjectiveConfig::HasCost);
  for (const auto& objective : objectives) {
    if (has_cost && !objective_configs[grouping.row_group_indices.size()].HasCost()) {
      grouping.row_group_indices.push_back({0});
      continue;
    }
    std::vector<std::vector<std::string>> levels_by_row(objective->GetTable().size());
    for (size_t k = 0; k < columns.size(); ++k) {
      std::vector<std::string> levels = WithErrorContext(
          source_locations[k], [&] { return objective->GetTable().GetFactorLevels(columns[k]); });
      for (size_t row = 0; row < levels_by_row.size(); ++row)
        levels_by_row[row].push_back(std::move(levels[row]));
    }
    std::vector<int>& group_indices = grouping.row_group_indices.emplace_back();
    for (const std::vector<std::string>& levels : levels_by_row) {
      const auto [group_entry, is_new] =
          group_index_by_levels.try_emplace(levels, group_index_by_levels.size());
      if (is_new) grouping.groups.levels.push_back(levels);
      group_indices.push_back(group_entry->second);
    }
  }
  return grouping;
}

std::vector<int> GetClusterIndices(const ObjectiveConfig& objective_config,
                                   const Objective& objective) {
  const std::string column =
      objective_config.cluster_column.value_or(objective.GetData().cluster_column);
  if (objective_config.is_clustering_disabled ||
      (!objective_config.cluster_column && !objective.GetTable().HasColumn(column)))
    return {};
  std::vector<int> cluster_indices = objective.GetTable().ComputeGroupIndices({&column, 1});
  if (std::ranges::max(cluster_indices) == 0) cluster_indices.clear();
  return cluster_indices;
}

std::vector<int> GetClustersIfSufficient(const ObjectiveConfig& objective_config,
                                         const Objective& objective) {
  constexpr int kMinClusterCount = 3;
  std::vector<int> cluster_indices = GetClusterIndices(objective_config, objective);
  if (!cluster_indices.empty() && std::ranges::max(cluster_indices) + 1 < kMinClusterCount)
    cluster_indices.clear();
  return cluster_indices;
}

std::vector<LevelData> SplitIntoLevels(std::span<const ObjectiveConfig> objective_configs,
                                       const ObjectiveList& objectives) {
  std::vector<LevelData> levels;
  std::map<std::string, size_t> level_index_by_name;
  for (size_t k = 0; k < objective_configs.size(); ++k) {
    const ObjectiveConfig& objective_config = objective_configs[k];
    if (!objective_config.level_column) continue;
    const bool is_first_split = levels.empty();
    std::vector<std::vector<size_t>> row_indices_by_level(levels.size());
    const auto reject_level = [&](const std::string& name) {
      throw InputError(
          "{}: {} '{}' occurs in the data of only some objectives; exclude it with 'where'",
          objective_config.source_location, *objective_config.level_column, name);
    };
    size_t row = 0;
    for (const std::string& name : WithErrorContext(objective_config.source_location, [&] {
           return objectives[k]->GetTable().GetFactorLevels(*objective_config.level_column);
         })) {
      const auto [level_entry, is_new] =
          level_index_by_name.try_emplace(name, level_index_by_name.size());
      if (is_new && !is_first_split) reject_level(name);
      if (is_new) levels.push_back({*objective_config.level_column, name, objectives});
      row_indices_by_level.resize(levels.size());
      row_indices_by_level[level_entry->second].push_back(row++);
    }
    for (size_t i = 0; i < levels.size(); ++i) {
      if (row_indices_by_level[i].empty()) reject_level(levels[i].name);
      levels[i].objectives[k] = objectives[k]->SelectRows(row_indices_by_level[i]);
    }
  }
  if (levels.empty()) levels.push_back({.objectives = objectives});
  return levels;
}

}  // namespace visfit
