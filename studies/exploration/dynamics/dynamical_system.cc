#include "studies/exploration/dynamics/dynamical_system.h"

#include <cmath>

#include "visfit/core/input_error.h"

namespace visfit {
namespace {

// Returns the parameter value at `unit_coordinate`, with its derivative with respect to that
// coordinate. Extrapolates outside [0, 1], because a Newton step may leave the range.
Dual MakeParameterVariable(const ParameterRange& range, double unit_coordinate,
                           int variable_index) {
  const double value = range.is_log
                           ? range.lower * std::pow(range.upper / range.lower, unit_coordinate)
                           : std::lerp(range.lower, range.upper, unit_coordinate);
  return Dual::MakeVariable(
      value, variable_index,
      range.is_log ? value * std::log(range.upper / range.lower) : range.upper - range.lower);
}

}  // namespace

DynamicalSystem::DynamicalSystem(const ModelFit& fit, std::vector<ParameterRange> ranges)
    : fit_(fit),
      evaluator_(fit, std::move(ranges), /*should_refit=*/false),
      model_(fit.problem->GetSpec().model_config->model->GetCapability<OdeModel>()) {
  if (model_ == nullptr)
    throw InputError("continuation needs {}, which model '{}' does not provide",
                     OdeModel::kDescription, fit.result.model_name);
  for (const ParameterRange& range : evaluator_.GetRanges()) {
    if (std::isfinite(range.GetValueCount()))
      throw InputError(
          "parameter '{}' is discrete, so it cannot be continued; use method = 'sweep'",
          range.name);
  }
}

double DynamicalSystem::GetNominalCoordinate(size_t range_index) const {
  const double unit_coordinate = GetRanges()[range_index].ToUnitCoordinate(
      fit_.result.parameters[GetRanges()[range_index].entry_index].value);
  return unit_coordinate >= 0 && unit_coordinate <= 1 ? unit_coordinate : 0.5;
}

std::unique_ptr<VectorField> DynamicalSystem::MakeVectorField(
    std::span<const double> unit_point) const {
  std::vector<ParameterSpace::ValueOverride> overrides;
  for (int k = 0; const ParameterRange& range : GetRanges()) {
    overrides.push_back({range.entry_index, MakeParameterVariable(range, unit_point[k], k)});
    ++k;
  }
  return model_->MakeVectorField(
      fit_.problem->GetParameterSpace()
          .ToParameterValues(fit_.solution.best_point.x, /*compute_derivatives=*/false, overrides)
          .groups[0]);
}

ParametrizedVectorField DynamicalSystem::MakeSlice(double second_coordinate) const {
  return {GetStateVariables(), {{0, 1}}, [this, second_coordinate](std::span<const double> x) {
            return MakeVectorField({{x[0], second_coordinate}});
          }};
}

ParametrizedVectorField DynamicalSystem::MakeTwoParameterField() const {
  return {GetStateVariables(), {{0, 1}, {0, 1}}, [this](std::span<const double> x) {
            return MakeVectorField(x);
          }};
}

std::vector<SteadyStateBranch> DynamicalSystem::ComputeBranches(
    const ParametrizedVectorField& slice, const BranchOptions& options) const {
  const double start_coordinate = options.is_descending ? 1 : 0;
  const std::optional<SteadyState> start_state =
      FindSteadyState(slice, {start_coordinate, GetNominalCoordinate(0), 1 - start_coordinate});
  if (!start_state && options.seeds.empty()) return {};
  return ContinueBranches(slice, start_state ? *start_state : options.seeds[0], options);
}

double DynamicalSystem::ComputeMargin(Point unit_point) const {
  unit_point.resize(GetRanges().size());
  return evaluator_.GetCriterionNames().empty()
             ? kNaN
             : evaluator_.EvaluatePoint(evaluator_.ToParameterValues(unit_point)).min_margin.margin;
}

std::vector<ResultTable::Cell> DynamicalSystem::MakeSteadyStateRow(const SteadyState& steady_state,
                                                                   double second_coordinate) const {
  Point unit_point = steady_state.parameters;
  unit_point.resize(GetRanges().size(), second_coordinate);
  const Point values = evaluator_.ToParameterValues(unit_point);
  std::vector<ResultTable::Cell> cells = {{"value", values[0]}};
  for (size_t k = 0; k < values.size(); ++k)
    cells.emplace_back(GetRanges()[k].name, values[k], "parameters");
  for (size_t i = 0; i < steady_state.state.size(); ++i)
    cells.emplace_back(GetStateVariables()[i].name, steady_state.state[i], "state");
  return cells;
}

std::string FormatSpecialPointKind(SpecialPoint::Kind kind) {
  constexpr std::array kNames = {"fold",   "branch-point", "hopf",
                                 "corner", "cusp",         "bogdanov-takens"};
  return kNames.at(static_cast<size_t>(kind));
}

std::vector<ResultTable::Cell> MakeSpecialPointRow(const DynamicalSystem& system,
                                                   const SpecialPoint& point,
                                                   double second_coordinate, double branch_number) {
  std::vector<ResultTable::Cell> cells =
      system.MakeSteadyStateRow(point.steady_state, second_coordinate);
  cells.insert(cells.begin(), {"kind", FormatSpecialPointKind(point.kind)});
  cells.insert(cells.end(),
               {{"frequency", point.angular_frequency},
                {"multiplicity", static_cast<double>(point.multiplicity)},
                {"branch", branch_number},
                {"unstable_after", std::isnan(branch_number) ? kNaN : point.unstable_count_after}});
  return cells;
}

}  // namespace visfit
