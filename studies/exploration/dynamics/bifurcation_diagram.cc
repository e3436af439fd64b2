#include "studies/exploration/dynamics/bifurcation_diagram.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "core/base/text.h"
#include "objectives/probes/attractor_statistics.h"
#include "visfit/core/format.h"

namespace visfit {

// The values of the `kind` column of the attractor table.
template <>
inline constexpr std::array kEnumNames<Attractor::Kind> = {"steady", "oscillation", "diverges",
                                                           "unsettled"};

namespace {

constexpr size_t kMaxPlottedVariableCount = 3;

// The verdict as a piecewise constant function of the first parameter's unit coordinate. It changes
// at special points, or where sampling and bisection between them detect a change.
class PiecewiseVerdict {
 public:
  PiecewiseVerdict(const DynamicalSystem& system, double second_coordinate,
                   std::span<const SteadyStateBranch> branches, const Executor& executor) {
    if (system.GetEvaluator().GetCriterionNames().empty()) return;
    std::set<double> breakpoint_set = {0, 1};
    for (const SteadyStateBranch& branch : branches) {
      for (const SpecialPoint& point : branch.special_points)
        breakpoint_set.insert(point.steady_state.parameters[0]);
    }
    const std::vector<double> breakpoints(breakpoint_set.begin(), breakpoint_set.end());
    const auto compute_margin = [&](double unit_coordinate) {
      return system.ComputeMargin({unit_coordinate, second_coordinate});
    };
    const auto search_interval = [&](size_t k) {
      return FindVerdictChanges(breakpoints[k], breakpoints[k + 1], compute_margin);
    };
    for (const std::vector<VerdictChange>& changes :
         ParallelMap(executor, "continuation.verdicts", breakpoints.size() - 1, search_interval)) {
      for (const auto& [start_coordinate, outcome] : changes) {
        if (outcome != GetVerdict(start_coordinate)) verdict_by_start_[start_coordinate] = outcome;
      }
    }
  }

  Outcome GetVerdict(double unit_coordinate) const {
    return std::prev(verdict_by_start_.upper_bound(unit_coordinate))->second;
  }

  // Returns the unit coordinates strictly between `a` and `b` at which the verdict changes, ordered
  // from `a` to `b`.
  std::vector<double> GetChangePoints(double a, double b) const {
    std::vector<double> change_points;
    for (const auto& change : verdict_by_start_) {
      if ((change.first - a) * (b - change.first) > 1e-18) change_points.push_back(change.first);
    }
    if (a > b) std::ranges::reverse(change_points);
    return change_points;
  }

 private:
  struct VerdictChange {
    double start_coordinate;  // The unit coordinate from which `outcome` applies.
    Outcome outcome;
  };

  // Returns the outcome at `lower_coordinate`, followed by each change of outcome up to
  // `upper_coordinate`. The result is empty for an interval shorter than 1e-7.
  static std::vector<VerdictChange> FindVerdictChanges(
      double lower_coordinate, double upper_coordinate,
      const std::function<double(double)>& compute_margin) {
    constexpr int kBisectionCount = 12;
    if (upper_coordinate - lower_coordinate < 1e-7) return {};
    const int sample_count = 2 + static_cast<int>(30 * (upper_coordinate - lower_coordinate));
    const auto get_sample_coordinate = [&](int k) {
      return std::lerp(lower_coordinate, upper_coordinate, (k + 0.5) / sample_count);
    };
    std::vector<VerdictChange> changes = {
        {lower_coordinate, ClassifyMargin(compute_margin(get_sample_coordinate(0)))}};
    for (int k = 1; k < sample_count; ++k) {
      const Outcome previous_outcome = changes.back().outcome;
      const Outcome outcome = ClassifyMargin(compute_margin(get_sample_coordinate(k)));
      if (outcome == previous_outcome) continue;
      std::array<double, 2> bracket = {get_sample_coordinate(k - 1), get_sample_coordinate(k)};
      for (int step = 0; step < kBisectionCount; ++step) {
        const double middle = (bracket[0] + bracket[1]) / 2;
        bracket.at(ClassifyMargin(compute_margin(middle)) == previous_outcome ? 0 : 1) = middle;
      }
      changes.push_back({bracket[1], outcome});
    }
    return changes;
  }

  std::map<double, Outcome> verdict_by_start_ = {{-kInfinity, Outcome::kInconclusive}};
};

struct AttractorSample {
  double unit_coordinate;
  Attractor attractor;
};

std::vector<AttractorSample> SimulateAttractors(const ParametrizedVectorField& slice,
                                                int simulation_count, const Executor& executor) {
  const auto find_attractors = [&](size_t k) {
    const double unit_coordinate = (static_cast<double>(k) + 0.5) / simulation_count;
    std::vector<AttractorSample> samples;
    for (Attractor& attractor : FindAttractors(*slice.make_vector_field({{unit_coordinate}}),
                                               slice.variables, kDefaultInitialStateCount)) {
      // The maximum state represents the attractor when it seeds a branch or is matched to one.
      attractor.state = attractor.max_state;
      samples.push_back({unit_coordinate, std::move(attractor)});
    }
    return samples;
  };
  return ParallelMap(executor, "continuation.attractors", simulation_count, find_attractors) |
         std::views::join | std::ranges::to<std::vector>();
}

SteadyState InterpolateSteadyState(const SteadyState& a, const SteadyState& b,
                                   double unit_coordinate) {
  const double fraction = (unit_coordinate - a.parameters[0]) / (b.parameters[0] - a.parameters[0]);
  SteadyState steady_state{a.state, {unit_coordinate}};
  for (size_t i = 0; i < steady_state.state.size(); ++i)
    steady_state.state[i] = std::lerp(a.state[i], b.state[i], fraction);
  return steady_state;
}

// Returns the legend entry of the attractors of `kind` that lie on no branch.
std::string FormatAttractorGroup(Attractor::Kind kind) {
  return kind == Attractor::Kind::kSteadyState ? "other stable states" : "oscillations";
}

class DiagramBuilder {
 public:
  DiagramBuilder(const DynamicalSystem& system, double second_coordinate,
                 std::vector<SteadyStateBranch> branches, const Executor& executor)
      : system_(system),
        second_coordinate_(second_coordinate),
        branches_(std::move(branches)),
        verdicts_(system, second_coordinate, branches_, executor) {
    const std::span<const StateVariable> variables = system.GetStateVariables();
    for (size_t i = 0; i < (variables.size() > kMaxPlottedVariableCount ? 1 : variables.size());
         ++i) {
      const std::string name = variables.size() > kMaxPlottedVariableCount
                                   ? "maximum state variable"
                                   : variables[i].name;
      result_.charts.push_back({"Steady states of " + name,
                                "Solid segments are stable, and dashed segments are unstable.",
                                system.GetRanges()[0].MakeChartAxis(),
                                {name}});
    }
  }

  ExplorationResult BuildResult(std::span<const AttractorSample> attractors) && {
    for (size_t k = 0; k < branches_.size(); ++k)
      AddBranch(branches_[k], static_cast<double>(k + 1));
    for (const AttractorSample& attractor_sample : attractors) AddAttractor(attractor_sample);
    for (size_t k = 0; k < branches_.size(); ++k) {
      for (const SpecialPoint& point : branches_[k].special_points) {
        special_point_table_.AddRow(
            MakeSpecialPointRow(system_, point, second_coordinate_, static_cast<double>(k + 1)));
        PlotSteadyState(FormatSpecialPointKind(point.kind), SeriesType::kPoints,
                        point.steady_state);
      }
    }
    AddFindings();
    result_.tables = {std::move(special_point_table_), std::move(segment_table_),
                      std::move(sample_table_), std::move(attractor_table_)};
    return std::move(result_);
  }

 private:
  double GetParameterValue(const SteadyState& steady_state) const {
    return system_.GetRanges()[0].ToValue(steady_state.parameters[0]);
  }

  void PlotSteadyState(const std::string& name, SeriesType series_type,
                       const SteadyState& steady_state) {
    for (size_t i = 0; i < result_.charts.size(); ++i)
      result_.charts[i].AddPoint(name, series_type, GetParameterValue(steady_state),
                                 steady_state.state.size() > kMaxPlottedVariableCount
                                     ? std::ranges::max(steady_state.state)
                                     : steady_state.state[i]);
  }

  // Splits `branch` into segments and adds them to the result. A segment ends at a special point,
  // or where the stability or the verdict changes.
  void AddBranch(const SteadyStateBranch& branch, double branch_number) {
    std::vector<SteadyState> segment = {branch.samples[0].steady_state};
    for (size_t i = 1; i < branch.samples.size(); ++i) {
      const SteadyStateBranch::Sample& previous_sample = branch.samples[i - 1];
      const SteadyStateBranch::Sample& next_sample = branch.samples[i];
      for (const double unit_coordinate :
           verdicts_.GetChangePoints(previous_sample.steady_state.parameters[0],
                                     next_sample.steady_state.parameters[0])) {
        segment.push_back(InterpolateSteadyState(previous_sample.steady_state,
                                                 next_sample.steady_state, unit_coordinate));
        FinishSegment(segment, previous_sample.unstable_count, branch_number);
      }
      segment.push_back(next_sample.steady_state);
      if (next_sample.is_special || next_sample.unstable_count != previous_sample.unstable_count ||
          i + 1 == branch.samples.size())
        FinishSegment(segment, previous_sample.unstable_count, branch_number);
    }
  }

  // Adds `segment` to the tables and charts, and reduces it to its last steady state, which starts
  // the next segment.
  void FinishSegment(std::vector<SteadyState>& segment, int unstable_count, double branch_number) {
    const std::string verdict(GetEnumName(
        verdicts_.GetVerdict((segment[0].parameters[0] + segment.back().parameters[0]) / 2)));
    segment_table_.AddRow({{"branch", branch_number},
                           {"from", GetParameterValue(segment[0])},
                           {"to", GetParameterValue(segment.back())},
                           {"stability", unstable_count == 0 ? "stable" : "unstable"},
                           {"unstable", static_cast<double>(unstable_count)},
                           {"verdict", verdict}});
    const std::string name =
        system_.GetEvaluator().GetCriterionNames().empty() ? "steady states" : verdict;
    for (const SteadyState& steady_state : segment) {
      std::vector<ResultTable::Cell> cells =
          system_.MakeSteadyStateRow(steady_state, second_coordinate_);
      cells.insert(cells.end(), {{"branch", branch_number},
                                 {"unstable", static_cast<double>(unstable_count)},
                                 {"verdict", verdict}});
      sample_table_.AddRow(std::move(cells));
      PlotSteadyState(name, unstable_count == 0 ? SeriesType::kLine : SeriesType::kDashes,
                      steady_state);
    }
    for (Chart& chart : result_.charts)
      chart.AddPoint(name, unstable_count == 0 ? SeriesType::kLine : SeriesType::kDashes, kNaN,
                     kNaN);
    segment.erase(segment.begin(), segment.end() - 1);
  }

  bool IsOnBranch(const AttractorSample& attractor_sample) const {
    const auto is_on_segment = [&](const SteadyStateBranch::Sample& a,
                                   const SteadyStateBranch::Sample& b) {
      if ((a.steady_state.parameters[0] - attractor_sample.unit_coordinate) *
              (b.steady_state.parameters[0] - attractor_sample.unit_coordinate) >
          0)
        return false;
      const Point state =
          InterpolateSteadyState(a.steady_state, b.steady_state, attractor_sample.unit_coordinate)
              .state;
      for (size_t i = 0; i < state.size(); ++i) {
        const StateVariable& variable = system_.GetStateVariables()[i];
        if (std::abs(state[i] - attractor_sample.attractor.state[i]) >
            std::abs(a.steady_state.state[i] - b.steady_state.state[i]) +
                1e-3 * (variable.max_initial_value - variable.min_initial_value))
          return false;
      }
      return true;
    };
    return attractor_sample.attractor.kind == Attractor::Kind::kSteadyState &&
           std::ranges::any_of(branches_, [&](const SteadyStateBranch& branch) {
             return std::ranges::adjacent_find(branch.samples, is_on_segment) !=
                    branch.samples.end();
           });
  }

  void AddAttractor(const AttractorSample& attractor_sample) {
    const Attractor& attractor = attractor_sample.attractor;
    const bool is_on_branch = IsOnBranch(attractor_sample);
    std::vector<ResultTable::Cell> cells = {
        {"value", system_.GetRanges()[0].ToValue(attractor_sample.unit_coordinate)},
        {"kind", std::string(GetEnumName(attractor.kind))},
        {"on_branch", is_on_branch ? "yes" : "no"},
        {"share", static_cast<double>(attractor.start_count) / kDefaultInitialStateCount},
        {"period", attractor.period}};
    for (size_t i = 0; const StateVariable& variable : system_.GetStateVariables()) {
      cells.insert(cells.end(), {{variable.name, attractor.min_state[i], "lowest"},
                                 {variable.name, attractor.max_state[i], "highest"}});
      ++i;
    }
    attractor_table_.AddRow(std::move(cells));
    if (is_on_branch || attractor.kind > Attractor::Kind::kOscillation) return;
    off_branch_values_[attractor.kind].push_back(
        system_.GetRanges()[0].ToValue(attractor_sample.unit_coordinate));
    for (const Point& extreme_state : {attractor.min_state, attractor.max_state})
      PlotSteadyState(FormatAttractorGroup(attractor.kind), SeriesType::kCrosses,
                      {extreme_state, {attractor_sample.unit_coordinate}});
  }

  void AddFindings() {
    static const std::map<PathTermination, std::string> kTerminationMessages = {
        {PathTermination::kClosed, "is closed"},
        {PathTermination::kDivergent, "diverges to infinity"},
        {PathTermination::kStalled, "could not be followed further"},
        {PathTermination::kPointLimitReached, "reached the limit of 5000 steps"}};
    const std::string& name = system_.GetRanges()[0].name;
    std::vector<std::string>& findings = result_.findings;
    const auto closed_count = std::ranges::count(branches_, PathTermination::kClosed,
                                                 &SteadyStateBranch::end_termination);
    result_.statistics = {{"branches", static_cast<double>(branches_.size())},
                          {"closed", static_cast<double>(closed_count)}};
    findings = {branches_.empty()
                    ? "No isolated steady state was found. Set 'state' to an initial guess closer "
                      "to a steady state."
                    : StrFormat("{} {} of steady states in {}, with {}.", branches_.size(),
                                branches_.size() == 1 ? "branch" : "branches", name,
                                FormatCount(static_cast<int64_t>(special_point_table_.size()),
                                            "special point"))};
    for (size_t k = 0; k < branches_.size(); ++k) {
      const SteadyStateBranch& branch = branches_[k];
      for (const auto& [termination, sample] :
           {std::pair(branch.end_termination, branch.samples.back()),
            {branch.start_termination, branch.samples[0]}}) {
        if (!kTerminationMessages.contains(termination)) continue;
        findings.push_back(StrFormat(
            "Branch {} {}{}.", k + 1, kTerminationMessages.at(termination),
            termination == PathTermination::kClosed
                ? ""
                : StrFormat(" at {} = {:.6g}", name, GetParameterValue(sample.steady_state))));
        if (termination == PathTermination::kClosed) break;
      }
    }
    for (const auto& [kind, values] : off_branch_values_)
      findings.push_back(
          StrFormat("Simulation finds {}, which no branch reaches, from {} = {:.4g} to {:.4g}.",
                    FormatAttractorGroup(kind), name, values[0], values.back()));
  }

  const DynamicalSystem& system_;
  double second_coordinate_;
  std::vector<SteadyStateBranch> branches_;
  PiecewiseVerdict verdicts_;
  ResultTable special_point_table_{"points", TableRole::kSummary};
  ResultTable segment_table_{"stretches", TableRole::kSummary};
  ResultTable sample_table_{"samples"};
  ResultTable attractor_table_{"attractors"};
  std::map<Attractor::Kind, std::vector<double>> off_branch_values_;
  ExplorationResult result_;
};

}  // namespace

ExplorationResult ComputeBifurcationDiagram(const DynamicalSystem& system,
                                            BifurcationDiagramOptions options,
                                            const Executor& executor) {
  const ParametrizedVectorField slice = system.MakeSlice(options.second_coordinate);
  const std::vector<AttractorSample> attractors =
      SimulateAttractors(slice, options.simulation_count, executor);
  for (const auto& [unit_coordinate, attractor] : attractors) {
    if (options.follows_attractors && attractor.kind == Attractor::Kind::kSteadyState)
      options.branch_options.seeds.push_back({attractor.state, {unit_coordinate}});
  }
  std::vector<SteadyStateBranch> branches = system.ComputeBranches(slice, options.branch_options);
  int64_t skipped_branch_point_count = 0;
  for (const SteadyStateBranch& branch : branches) {
    skipped_branch_point_count +=
        std::ranges::count_if(branch.special_points, [&](const SpecialPoint& point) {
          return point.kind == SpecialPoint::Kind::kBranchPoint &&
                 point.multiplicity > options.branch_options.max_multiplicity;
        });
  }
  const bool is_branch_limit_reached = branches.size() == options.branch_options.max_branch_count;
  ExplorationResult result =
      DiagramBuilder(system, options.second_coordinate, std::move(branches), executor)
          .BuildResult(attractors);
  if (skipped_branch_point_count > 0)
    result.findings.push_back(
        StrFormat("The other branches at {} were not followed; branches = 'all' follows them.",
                  FormatCount(skipped_branch_point_count, "branch point")));
  if (is_branch_limit_reached)
    result.findings.emplace_back(
        "The branch count reached its limit, so there may be more branches.");
  return result;
}

}  // namespace visfit
