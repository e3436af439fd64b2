// The objective `search` computes the efficiency of a random walk between two targets on a line,
// where a step that would pass a target stops at it (Viswanathan et al. 1999, Nature 401). The mean
// distance traveled is the solution of one linear system.
#include <cmath>

#include "models/gaze/step_length_distribution.h"
#include "objectives/base/model_probe.h"
#include "optimizers/base/linear_algebra.h"

namespace visfit {
namespace {

// Efficiency is the target spacing / the mean distance traveled to reach a target. The walk starts
// beside a target if targets are revisitable, and midway between two if they are consumed.
const std::vector<std::string> kStatisticNames = {"efficiency_revisitable", "efficiency_consumed"};

class SearchEfficiencyProbe final : public ModelProbe {
 public:
  SearchEfficiencyProbe(int target_spacing, const CostFunctionContext& context)
      : model_(*context.model.GetCapability<StepLengthDistribution>()),
        target_spacing_(target_spacing) {
    InitializeProbe(kStatisticNames,
                    {.relative_noise = 1e-10, .operation_count = std::pow(target_spacing, 3) / 12});
  }

  // The line is symmetric, so the unknowns are the mean distances from positions 1 to
  // `target_spacing_` / 2.
  Evaluation EvaluateCost(GroupValues p, Derivatives /*derivatives*/,
                          const Executor& /*executor*/) const override {
    std::vector<double> survival_probabilities(target_spacing_ + 1, 1);
    // Element n is the mean length of a step that is truncated at n.
    std::vector<double> truncated_mean_lengths(target_spacing_ + 1);
    for (int length = 1; length <= target_spacing_; ++length) {
      survival_probabilities[length] = model_.ComputeSurvivalProbability(length, p[0]);
      truncated_mean_lengths[length] =
          truncated_mean_lengths[length - 1] + survival_probabilities[length];
    }
    const int half_spacing = target_spacing_ / 2;
    Eigen::MatrixXd system_matrix = Eigen::MatrixXd::Identity(half_spacing, half_spacing);
    Eigen::VectorXd mean_first_step_lengths(half_spacing);
    for (int source = 1; source <= half_spacing; ++source) {
      mean_first_step_lengths[source - 1] =
          (truncated_mean_lengths[source] + truncated_mean_lengths[target_spacing_ - source]) / 2;
      for (int destination = 1; destination < target_spacing_; ++destination) {
        const int length = std::abs(destination - source);
        system_matrix(source - 1, std::min(destination, target_spacing_ - destination) - 1) -=
            (survival_probabilities[length] - survival_probabilities[length + 1]) /
            (length == 0 ? 1 : 2);
      }
    }
    const Eigen::MatrixXd distances =
        SolveLinearSystem(std::move(system_matrix), mean_first_step_lengths);
    return {.cost = 0,
            .outputs = {target_spacing_ / distances(0, 0),
                        target_spacing_ / distances(half_spacing - 1, 0)}};
  }

 private:
  const StepLengthDistribution& model_;
  int target_spacing_;
};

ObjectiveLoader MakeLoader(ConfigTable& config) {
  const int target_spacing =
      config.GetInt("spacing", {2, 10000}, "distance between targets, in cells (default 1000)")
          .value_or(1000);
  return MakeProbeLoader(kStatisticNames, [target_spacing](const DataRequest& /*request*/) {
    return std::make_unique<ProbeObjective>([target_spacing](const CostFunctionContext& context) {
      return std::make_unique<SearchEfficiencyProbe>(target_spacing, context);
    });
  });
}

}  // namespace

ObjectiveFactory MakeSearchEfficiencyFactory() {
  return {"search",
          "search efficiency of a random walk among sparse targets on a line",
          {GetCapabilityId<StepLengthDistribution>()},
          MakeLoader};
}

}  // namespace visfit
