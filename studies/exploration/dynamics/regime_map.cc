#include "studies/exploration/dynamics/regime_map.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "optimizers/continuation/bifurcation_curves.h"
#include "studies/exploration/mapping/parameter_map_plotter.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

constexpr int kCellCountPerSlice = 160;
constexpr size_t kSampleCountPerRegime = 9;

double ComputeCellCenter(int cell_index, int cell_count) { return (cell_index + 0.5) / cell_count; }

// The steady states at one value of the second parameter.
struct SliceAnalysis {
  std::array<int, kCellCountPerSlice> steady_state_counts{};
  std::array<int, kCellCountPerSlice> stable_state_counts{};
  std::vector<SpecialPoint> special_points;  // Each has the unit coordinates of both parameters.
};

SliceAnalysis AnalyzeSlice(const DynamicalSystem& system, const BranchOptions& options,
                           double second_coordinate) {
  SliceAnalysis analysis;
  for (const SteadyStateBranch& branch :
       system.ComputeBranches(system.MakeSlice(second_coordinate), options)) {
    for (size_t i = 0; i + 1 < branch.samples.size(); ++i) {
      const auto [lower_coordinate, upper_coordinate] =
          std::minmax(branch.samples[i].steady_state.parameters[0],
                      branch.samples[i + 1].steady_state.parameters[0]);
      for (int cell_index = 0; cell_index < kCellCountPerSlice; ++cell_index) {
        if (ComputeCellCenter(cell_index, kCellCountPerSlice) < lower_coordinate ||
            ComputeCellCenter(cell_index, kCellCountPerSlice) >= upper_coordinate)
          continue;
        ++analysis.steady_state_counts[cell_index];
        analysis.stable_state_counts[cell_index] += branch.samples[i].unstable_count == 0 ? 1 : 0;
      }
    }
    for (const SpecialPoint& point : branch.special_points)
      analysis.special_points.push_back(
          {point.kind,
           {point.steady_state.state, {point.steady_state.parameters[0], second_coordinate}},
           point.multiplicity,
           point.angular_frequency});
  }
  return analysis;
}

// Returns one row per regime. `regimes` names the regime at each of `cell_centers`, which are in
// unit coordinates. The verdict of each regime is evaluated at `kSampleCountPerRegime` of its
// cells.
ResultTable MakeRegimeTable(const DynamicalSystem& system, const std::vector<Point>& cell_centers,
                            const std::vector<std::string>& regimes, const Executor& executor) {
  std::map<std::string, std::vector<size_t>> cell_indices_by_regime;
  for (size_t i = 0; i < cell_centers.size(); ++i) cell_indices_by_regime[regimes[i]].push_back(i);
  std::vector<size_t> sampled_cell_indices;
  for (const auto& [name, cell_indices] : cell_indices_by_regime) {
    for (size_t k = 0; k < kSampleCountPerRegime; ++k)
      sampled_cell_indices.push_back(
          cell_indices[(2 * k + 1) * cell_indices.size() / (2 * kSampleCountPerRegime)]);
  }
  const std::vector<Outcome> outcomes = ParallelMap(
      executor, "continuation.regime_verdicts", sampled_cell_indices.size(), [&](size_t k) {
        return ClassifyMargin(system.ComputeMargin(cell_centers[sampled_cell_indices[k]]));
      });
  ResultTable table{"regimes", TableRole::kSummary};
  for (size_t offset = 0; const auto& [name, cell_indices] : cell_indices_by_regime) {
    const bool is_mixed =
        std::ranges::any_of(std::span(outcomes).subspan(offset, kSampleCountPerRegime),
                            [&](Outcome outcome) { return outcome != outcomes[offset]; });
    std::vector<ResultTable::Cell> row = {
        {"regime", name},
        {"share",
         static_cast<double>(cell_indices.size()) / static_cast<double>(cell_centers.size())},
        {"verdict", std::string(is_mixed ? "mixed" : GetEnumName(outcomes[offset]))}};
    const Point example_values = system.GetEvaluator().ToParameterValues(
        cell_centers[sampled_cell_indices[offset + kSampleCountPerRegime / 2]]);
    for (size_t k = 0; k < example_values.size(); ++k)
      row.emplace_back(system.GetRanges()[k].name, example_values[k], "example");
    table.AddRow(std::move(row));
    offset += kSampleCountPerRegime;
  }
  return table;
}

void AddBifurcationCurves(const DynamicalSystem& system, std::span<const BifurcationCurve> curves,
                          Chart& chart, ExplorationResult& result) {
  ResultTable table{"curves"};
  const auto plot_point = [&](SpecialPoint::Kind kind, SeriesType series_type,
                              const Point& values) {
    chart.AddPoint(FormatSpecialPointKind(kind), series_type, values[0], values[1]);
    chart.GetOrAddSeries(FormatSpecialPointKind(kind), series_type).color_index = -1;
  };
  for (double curve_number = 1; const BifurcationCurve& curve : curves) {
    const SeriesType series_type =
        curve.kind == SpecialPoint::Kind::kFold ? SeriesType::kLine : SeriesType::kDashes;
    for (const SteadyState& steady_state : curve.samples) {
      std::vector<ResultTable::Cell> cells = system.MakeSteadyStateRow(steady_state, 0);
      cells.insert(cells.begin(),
                   {{"curve", curve_number}, {"kind", FormatSpecialPointKind(curve.kind)}});
      table.AddRow(std::move(cells));
      plot_point(curve.kind, series_type,
                 system.GetEvaluator().ToParameterValues(steady_state.parameters));
    }
    plot_point(curve.kind, series_type, {kNaN, kNaN});
    for (const SpecialPoint& point : curve.special_points) {
      result.tables[0].AddRow(MakeSpecialPointRow(system, point, 0, kNaN));
      plot_point(
          point.kind,
          point.kind == SpecialPoint::Kind::kCusp ? SeriesType::kPoints : SeriesType::kCrosses,
          system.GetEvaluator().ToParameterValues(point.steady_state.parameters));
    }
    ++curve_number;
  }
  result.tables.push_back(std::move(table));
}

}  // namespace

void AddRegimeMap(const DynamicalSystem& system, const BranchOptions& options, int slice_count,
                  const Executor& executor, ExplorationResult& result) {
  // The additional last slice is at the nominal value of the second parameter.
  const auto analyze_slice = [&](size_t index) {
    const int k = static_cast<int>(index);
    return AnalyzeSlice(
        system, options,
        k < slice_count ? ComputeCellCenter(k, slice_count) : system.GetNominalCoordinate(1));
  };
  const std::vector<SliceAnalysis> slices =
      ParallelMap(executor, "continuation.slices", slice_count + 1, analyze_slice);
  std::vector<SpecialPoint> seeds;
  for (const SliceAnalysis& slice : slices) seeds.append_range(slice.special_points);
  std::vector<Point> cell_centers;
  std::vector<Point> values;
  std::vector<std::string> regimes;
  for (int cell_index = 0; cell_index < kCellCountPerSlice; ++cell_index) {
    for (int k = 0; k < slice_count; ++k) {
      values.push_back(system.GetEvaluator().ToParameterValues(cell_centers.emplace_back(Point{
          ComputeCellCenter(cell_index, kCellCountPerSlice), ComputeCellCenter(k, slice_count)})));
      regimes.push_back(StrFormat("{} steady, {} stable", slices[k].steady_state_counts[cell_index],
                                  slices[k].stable_state_counts[cell_index]));
    }
  }
  std::vector<Chart> charts;
  ParameterMapPlotter{.ranges = system.GetRanges(), .points = values, .is_grid = true}
      .PlotCategories("regime", regimes, charts);
  const ParametrizedVectorField two_parameter_field = system.MakeTwoParameterField();
  const std::vector<BifurcationCurve> curves =
      ContinueBifurcationCurves(two_parameter_field, seeds);
  AddBifurcationCurves(system, curves, charts[0], result);
  result.charts.insert(result.charts.begin(), std::move(charts[0]));
  result.tables.push_back(MakeRegimeTable(system, cell_centers, regimes, executor));
  const auto fold_count =
      std::ranges::count(curves, SpecialPoint::Kind::kFold, &BifurcationCurve::kind);
  const ParameterRange& second_range = system.GetRanges()[1];
  result.findings[0] =
      StrFormat("At {} = {:.6g}: {}", second_range.name,
                second_range.ToValue(system.GetNominalCoordinate(1)), result.findings[0]);
  result.findings.push_back(
      StrFormat("In the parameter plane, {} of folds and {} of Hopf points bound {}.",
                FormatCount(fold_count, "curve"), std::ssize(curves) - fold_count,
                FormatCount(static_cast<int64_t>(result.tables.back().size()), "regime")));
}

}  // namespace visfit
