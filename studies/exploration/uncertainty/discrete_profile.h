#pragma once

#include "studies/fitting/fit_problem.h"
#include "visfit/studies/exploration.h"

namespace visfit {

// Returns true if `dimension` is discrete and has at most 64 values, so that each can be fitted.
bool IsEnumerableDimension(const SearchDimension& dimension);

// Fixes the coordinate `coordinate_index` at each of its values, in ascending order, and minimizes
// over the other coordinates. Returns for each value the best result of the local minimizations
// that start from `x` and from the optima of the adjacent values.
std::vector<Optimum> ComputeDiscreteProfile(const FitProblem& problem, const Point& x,
                                            int coordinate_index, const Executor& executor);

// Adds `profile_points`, from ComputeDiscreteProfile(), to `result`, and reports the values whose
// cost exceeds the minimum by at most `cost_threshold`. `result.tables` must start with the tables
// "ends" and "points".
void AddDiscreteProfile(const FitProblem& problem, int coordinate_index,
                        std::span<const Optimum> profile_points, double cost_threshold,
                        ExplorationResult& result);

// Appends one point of a continuous or discrete profile to `table`, the "points" table.
void AddProfilePoint(const FitProblem& problem, const std::string& name, double value,
                     const Optimum& point, ResultTable& table);

}  // namespace visfit
