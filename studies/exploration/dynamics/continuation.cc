// The "continuation" exploration: steady states and their bifurcations in one or two parameters.
#include "studies/exploration/dynamics/bifurcation_diagram.h"
#include "studies/exploration/dynamics/regime_map.h"

namespace visfit {
namespace {

// The value of the key "branches". `kFirst` follows only the initial branch, and `kCrossing` also
// the branches through simple branch points. `kAll` adds those through branch points of
// multiplicity up to 4 and through simulated attractors.
enum class BranchMode { kCrossing, kFirst, kAll };

}  // namespace

template <>
inline constexpr std::array kEnumNames<BranchMode> = {"crossing", "first", "all"};

namespace {

constexpr int kDefaultSimulationCount = 16;

class ContinuationExploration final : public Exploration {
 public:
  explicit ContinuationExploration(ConfigTable& config)
      : range_config_(config),
        branch_mode_(config.GetEnum<BranchMode>("branches",
                                                "branches to follow; all includes those at "
                                                "multiple branch points and through attractors")),
        simulation_count_(
            config.GetInt("attractors", {0, 1000},
                          "number of parameter values at which attractors are found by "
                          "simulation; by default 16 if there are criteria or "
                          "branches = 'all', and otherwise 0")),
        slice_count_(
            config
                .GetInt("points", {2, 250},
                        "number of values of the second parameter in the regime map; by default 60")
                .value_or(60)) {}

  std::vector<Statistic> GetParameters() const override { return range_config_.GetParameters(); }

  ResourceEstimate EstimateResources(const ExplorationContext& context) const override {
    return MakeDynamicalSystem(context.fit).GetEvaluator().EstimateResources(100);
  }

  std::expected<ExplorationResult, std::string> RunExploration(
      const ExplorationContext& context) const override {
    const DynamicalSystem system = MakeDynamicalSystem(context.fit);
    const bool has_two_parameters = system.GetRanges().size() == 2;
    const bool follows_all_branches = branch_mode_ == BranchMode::kAll;
    const BranchOptions branch_options{
        .max_multiplicity = follows_all_branches ? 4 : (branch_mode_ == BranchMode::kFirst ? 0 : 1),
        .is_descending = range_config_.IsDescending()};
    const Executor& executor = context.BeginActivity(has_two_parameters ? 4 : 2);
    const int simulation_count = simulation_count_.value_or(
        follows_all_branches || !system.GetEvaluator().GetCriterionNames().empty()
            ? kDefaultSimulationCount
            : 0);
    ExplorationResult result = ComputeBifurcationDiagram(
        system,
        {branch_options, has_two_parameters ? system.GetNominalCoordinate(1) : 0, simulation_count,
         follows_all_branches},
        executor);
    if (has_two_parameters) AddRegimeMap(system, branch_options, slice_count_, executor, result);
    return result;
  }

 private:
  DynamicalSystem MakeDynamicalSystem(const ModelFit& fit) const {
    return {fit, range_config_.ResolveRanges(fit.problem->GetParameterSpace(), 2)};
  }

  ParameterRangeConfig range_config_;
  BranchMode branch_mode_;
  std::optional<int> simulation_count_;
  int slice_count_;
};

}  // namespace

ExplorationFactory MakeContinuationFactory() {
  return MakeExplorationFactory<ContinuationExploration>(
      "continuation", "steady states, their stability and their bifurcations",
      "pseudo-arclength continuation");
}

}  // namespace visfit
