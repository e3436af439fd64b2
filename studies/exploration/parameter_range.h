#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/parameters/parameter_space.h"
#include "visfit/core/chart.h"
#include "visfit/objectives/fit_statistics.h"

namespace visfit {

// Returns the index of the entry called `name`, or the indices of all its per-level entries
// ("name[level]"). The result is empty if `name` is unknown.
std::vector<int> FindEntriesByName(const ParameterSpace& space, const std::string& name);

// Throws InputError if `entry` is tied.
void RequireUntiedEntry(const ParameterSpace::Entry& entry);

// The value of the key "scale" of a range.
enum class RangeScale { kAuto, kLinear, kLog };
template <>
inline constexpr std::array kEnumNames<RangeScale> = {"auto", "linear", "log"};

// The parameters that an [[explore]] entry names with "parameters" or "parameter".
class ParameterSelection {
 public:
  explicit ParameterSelection(ConfigTable& config);

  const std::vector<std::string>& GetNames() const { return names_; }
  // Returns the names paired with `values`, in the format of Exploration::GetParameters(). The last
  // value is repeated as needed. If `values` is empty, all values are NaN.
  std::vector<Statistic> GetParameters(std::span<const double> values = {}) const;
  // Returns the indices in `space` of the named entries, or of all free entries if no name is
  // given. Throws InputError if a name is unknown or repeated, or if the result would be empty.
  std::vector<int> ResolveEntries(const ParameterSpace& space) const;

 private:
  std::vector<std::string> names_;
};

// The values over which an exploration varies one parameter, as a function of a unit coordinate in
// [0, 1].
struct ParameterRange {
  int entry_index = 0;
  std::string name;
  std::string unit;
  double lower = 0;
  double upper = 1;
  bool is_log = false;
  bool is_integer = false;
  std::vector<double> choices;

  // Returns the number of distinct values, or infinity for a continuous range.
  double GetValueCount() const;
  double ToValue(double unit_coordinate) const;
  double ToUnitCoordinate(double value) const;
  // Returns `point_count` values, including both endpoints, that are equally spaced in the unit
  // coordinate. A discrete range returns at most GetValueCount() values.
  std::vector<double> MakeGrid(int point_count) const;
  ChartAxis MakeChartAxis() const;
};

// A parameter selection with the keys "from", "to" and "scale", whose defaults come from the
// parameter declarations.
class ParameterRangeConfig {
 public:
  explicit ParameterRangeConfig(ConfigTable& config);

  std::vector<Statistic> GetParameters() const { return selection_.GetParameters(from_); }
  bool IsDescending() const { return !from_.empty() && !to_.empty() && from_[0] > to_[0]; }
  // Returns one range per selected entry of `space`. Throws InputError if a range is invalid, or if
  // more than `max_parameter_count` entries are selected.
  std::vector<ParameterRange> ResolveRanges(const ParameterSpace& space,
                                            size_t max_parameter_count) const;

 private:
  ParameterSelection selection_;
  std::vector<double> from_;
  std::vector<double> to_;
  RangeScale scale_;
};

ChartAxis MakeParameterChartAxis(const ParameterDeclaration& parameter);

}  // namespace visfit
