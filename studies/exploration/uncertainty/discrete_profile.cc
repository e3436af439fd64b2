#include "studies/exploration/uncertainty/discrete_profile.h"

#include <algorithm>
#include <ranges>

#include "core/base/text.h"
#include "optimizers/inference/conditional_minimization.h"
#include "studies/exploration/parameter_range.h"
#include "visfit/core/format.h"

namespace visfit {

bool IsEnumerableDimension(const SearchDimension& dimension) {
  constexpr int kMaxValueCount = 64;
  return dimension.IsDiscrete() && dimension.upper - dimension.lower < kMaxValueCount;
}

std::vector<Optimum> ComputeDiscreteProfile(const FitProblem& problem, const Point& x,
                                            int coordinate_index, const Executor& executor) {
  const SearchDimension& dimension = problem.GetSearchSpace()[coordinate_index];
  const int value_count = static_cast<int>(dimension.upper - dimension.lower) + 1;
  std::vector<Optimum> profile_points(value_count, {x});
  for (const int neighbor_offset : {0, -1, 1}) {
    const auto minimize_at_value = [&](size_t index) -> std::optional<Optimum> {
      const int k = static_cast<int>(index);
      if (k + neighbor_offset < 0 || k + neighbor_offset >= value_count) return std::nullopt;
      Point start_point = profile_points[k + neighbor_offset].x;
      start_point[coordinate_index] = dimension.lower + k;
      const Optimum optimum = MinimizeLocally(problem, start_point,
                                              {.fixed_coordinate_indices = {&coordinate_index, 1},
                                               .uses_loose_tolerance = true,
                                               .is_near_optimum = false});
      return optimum.x.empty() ? Optimum{start_point} : Optimum{optimum.x, optimum.cost};
    };
    const std::vector<std::optional<Optimum>> optima =
        ParallelMap(executor, "profile.discrete_values", value_count, minimize_at_value);
    for (auto&& [profile_point, optimum] : std::views::zip(profile_points, optima)) {
      if (optimum && (neighbor_offset == 0 || optimum->cost < profile_point.cost))
        profile_point = *optimum;
    }
  }
  return profile_points;
}

void AddDiscreteProfile(const FitProblem& problem, int coordinate_index,
                        std::span<const Optimum> profile_points, double cost_threshold,
                        ExplorationResult& result) {
  const ParameterSpace& space = problem.GetParameterSpace();
  const int entry_index = space.GetCoordinates()[coordinate_index].entry_index;
  const ParameterDeclaration& parameter = space.GetEntries()[entry_index].declaration;
  const auto get_value = [&](const Optimum& profile_point) {
    return space.ToParameterValues(profile_point.x, /*compute_derivatives=*/false)
        .entries[entry_index]
        .GetValue();
  };
  const Optimum& best_point = *std::ranges::min_element(profile_points, {}, &Optimum::cost);
  Chart chart{"Profile of " + parameter.name,
              "The 95 % confidence set has the values below the threshold line.",
              MakeParameterChartAxis(parameter),
              {"cost increase"}};
  Statistic interval{parameter.name, get_value(best_point), get_value(best_point),
                     get_value(best_point)};
  std::vector<std::string> accepted_values;
  for (const Optimum& profile_point : profile_points) {
    const double value = get_value(profile_point);
    AddProfilePoint(problem, parameter.name, value, profile_point, result.tables[1]);
    chart.AddPoint("", SeriesType::kPoints, value, profile_point.cost - best_point.cost);
    if (&profile_point == &profile_points.front() || &profile_point == &profile_points.back())
      chart.AddPoint("", SeriesType::kRule, value, cost_threshold);
    if (!(profile_point.cost <= best_point.cost + std::fmax(cost_threshold, 0))) continue;
    accepted_values.push_back(parameter.choices.empty()
                                  ? StrFormat("{}", value)
                                  : parameter.choices[&profile_point - profile_points.data()].name);
    interval.lower = std::min(interval.lower, value);
    interval.upper = std::max(interval.upper, value);
  }
  result.charts.push_back(std::move(chart));
  result.findings.push_back(StrFormat("Of {} values, the 95 % confidence set contains {} = {}.",
                                      profile_points.size(), parameter.name,
                                      JoinStrings(accepted_values)));
  if (parameter.kind == ParameterKind::kChoice) return;
  const bool is_open_below = interval.lower == parameter.min;
  const bool is_open_above = interval.upper == parameter.max;
  result.tables[0].AddRow({{"parameter", parameter.name},
                           {"value", interval.value},
                           {"from", interval.lower},
                           {"to", interval.upper},
                           {"below", is_open_below ? "open to its bound" : "closed"},
                           {"above", is_open_above ? "open to its bound" : "closed"}});
  result.parameter_intervals.push_back({parameter.name, interval.value,
                                        is_open_below ? kNaN : interval.lower,
                                        is_open_above ? kNaN : interval.upper});
}

void AddProfilePoint(const FitProblem& problem, const std::string& name, double value,
                     const Optimum& point, ResultTable& table) {
  std::vector<ResultTable::Cell> cells = {
      {"parameter", name}, {"value", value}, {"cost", point.cost}};
  for (size_t j = 0;
       const ParameterSpace::Coordinate& coordinate : problem.GetParameterSpace().GetCoordinates())
    cells.emplace_back(
        problem.GetParameterSpace().GetEntries()[coordinate.entry_index].declaration.name,
        coordinate.dimension.ToConstrained(point.x[j++]), "parameters");
  table.AddRow(std::move(cells));
}

}  // namespace visfit
