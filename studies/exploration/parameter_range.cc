#include "studies/exploration/parameter_range.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

// Returns `values[index]`, or `default_value` if `values` is empty. A single value applies to all
// parameters. Throws InputError if there are several values but not `parameter_count` of them.
double GetBroadcastValue(std::span<const double> values, size_t index, size_t parameter_count,
                         std::string_view key, double default_value) {
  if (values.size() > 1 && values.size() != parameter_count)
    throw InputError("'{}' has {} values for {}; it must have one value, or one per parameter", key,
                     values.size(),
                     FormatCount(static_cast<int64_t>(parameter_count), "parameter"));
  return values.empty() ? default_value : values[std::min(index, values.size() - 1)];
}

std::string FormatAxisTitle(const std::string& name, const std::string& unit) {
  return unit.empty() ? name : StrFormat("{} ({})", name, unit);
}

}  // namespace

std::vector<int> FindEntriesByName(const ParameterSpace& space, const std::string& name) {
  std::vector<int> entry_indices;
  for (int entry_index = 0; const ParameterSpace::Entry& entry : space.GetEntries()) {
    if (entry.declaration.name == name || entry.base_name == name)
      entry_indices.push_back(entry_index);
    ++entry_index;
  }
  return entry_indices;
}

void RequireUntiedEntry(const ParameterSpace::Entry& entry) {
  if (entry.tie)
    throw InputError("parameter '{}' is tied, so it cannot be varied", entry.declaration.name);
}

ParameterSelection::ParameterSelection(ConfigTable& config)
    : names_(config.GetStringList(
          "parameters", "names of the parameters to vary; by default all free parameters")) {
  names_.append_range(config.GetStringList("parameter", "the name of a single parameter to vary"));
}

std::vector<Statistic> ParameterSelection::GetParameters(std::span<const double> values) const {
  std::vector<Statistic> named_values;
  named_values.reserve(names_.size());
  for (const std::string& name : names_)
    named_values.push_back(
        {name, values.empty() ? kNaN : values[std::min(named_values.size(), values.size() - 1)]});
  return named_values;
}

std::vector<int> ParameterSelection::ResolveEntries(const ParameterSpace& space) const {
  std::vector<int> entry_indices;
  for (const std::string& name : names_) {
    const std::vector<int> matching_indices = FindEntriesByName(space, name);
    if (matching_indices.empty())
      throw InputError("unknown parameter '{}'; {}", name,
                       FormatSuggestion(name, space.GetEntryNames()));
    if (std::ranges::find_first_of(entry_indices, matching_indices) != entry_indices.end())
      throw InputError("parameter '{}' is listed twice", name);
    entry_indices.append_range(matching_indices);
  }
  for (const ParameterSpace::Coordinate& coordinate : space.GetCoordinates()) {
    if (names_.empty()) entry_indices.push_back(coordinate.entry_index);
  }
  if (entry_indices.empty()) throw InputError("no parameter is free, and 'parameters' is not set");
  return entry_indices;
}

double ParameterRange::GetValueCount() const {
  if (!choices.empty()) return static_cast<double>(choices.size());
  return is_integer ? upper - lower + 1 : kInfinity;
}

double ParameterRange::ToValue(double unit_coordinate) const {
  const double value_index =
      std::min(std::floor(unit_coordinate * GetValueCount()), GetValueCount() - 1);
  if (!choices.empty()) return choices[static_cast<size_t>(value_index)];
  if (is_integer) return lower + value_index;
  return is_log && unit_coordinate < 1 ? lower * std::pow(upper / lower, unit_coordinate)
                                       : std::lerp(lower, upper, unit_coordinate);
}

double ParameterRange::ToUnitCoordinate(double value) const {
  if (!choices.empty())
    return (static_cast<double>(std::ranges::find(choices, value) - choices.begin()) + 0.5) /
           GetValueCount();
  if (is_integer) return (value - lower + 0.5) / GetValueCount();
  return is_log ? std::log(value / lower) / std::log(upper / lower)
                : (value - lower) / (upper - lower);
}

std::vector<double> ParameterRange::MakeGrid(int point_count) const {
  point_count = static_cast<int>(std::min<double>(point_count, GetValueCount()));
  std::vector<double> values(point_count);
  for (int k = 0; k < point_count; ++k)
    values[k] =
        ToValue(point_count == GetValueCount() ? (k + 0.5) / point_count : k / (point_count - 1.0));
  return values;
}

ChartAxis ParameterRange::MakeChartAxis() const {
  return {FormatAxisTitle(name, unit), is_log ? AxisScale::kLog : AxisScale::kLinear};
}

ChartAxis MakeParameterChartAxis(const ParameterDeclaration& parameter) {
  return {FormatAxisTitle(parameter.name, parameter.unit),
          parameter.kind == ParameterKind::kPositive ? AxisScale::kLog : AxisScale::kLinear};
}

ParameterRangeConfig::ParameterRangeConfig(ConfigTable& config)
    : selection_(config),
      from_(config.GetDoubleList("from", "start of each parameter's range; by default its min")),
      to_(config.GetDoubleList("to", "end of each parameter's range; by default its max")),
      scale_(config.GetEnum<RangeScale>(
          "scale", "scale of the ranges; auto is log for a positive parameter")) {}

std::vector<ParameterRange> ParameterRangeConfig::ResolveRanges(const ParameterSpace& space,
                                                                size_t max_parameter_count) const {
  const std::vector<int> entry_indices = selection_.ResolveEntries(space);
  if (entry_indices.size() > max_parameter_count)
    throw InputError(
        "this method supports at most {} parameters, got {}; select fewer with 'parameters'",
        max_parameter_count, entry_indices.size());
  std::vector<ParameterRange> ranges;
  for (const int entry_index : entry_indices) {
    const ParameterDeclaration& declaration = space.GetEntries()[entry_index].declaration;
    RequireUntiedEntry(space.GetEntries()[entry_index]);
    const auto [lower, upper] = std::minmax(
        {GetBroadcastValue(from_, ranges.size(), entry_indices.size(), "from", declaration.min),
         GetBroadcastValue(to_, ranges.size(), entry_indices.size(), "to", declaration.max)});
    ParameterRange range{
        entry_index,
        declaration.name,
        declaration.unit,
        lower,
        upper,
        !declaration.IsDiscrete() &&
            (scale_ == RangeScale::kAuto ? declaration.kind == ParameterKind::kPositive
                                         : scale_ == RangeScale::kLog),
        declaration.kind == ParameterKind::kInteger};
    std::ranges::transform(declaration.choices, std::back_inserter(range.choices),
                           &ParameterChoice::value);
    if (range.choices.empty()) {
      if (!std::isfinite(upper - lower) || lower == upper)
        throw InputError(
            "parameter '{}' needs a range of finite, nonzero width, got [{}, {}]; set 'from' and "
            "'to', or the parameter's 'min' and 'max'",
            declaration.name, lower, upper);
      ValidateParameterValue(declaration, "range", lower);
      ValidateParameterValue(declaration, "range", upper);
      if (range.is_log)
        CheckInRange("", StrFormat("the log-scaled range of '{}'", declaration.name), lower,
                     kPositiveRange);
    }
    ranges.push_back(std::move(range));
  }
  return ranges;
}

}  // namespace visfit
