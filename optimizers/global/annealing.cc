// Generalized simulated annealing (Tsallis and Stariolo 1996, Physica A 233), with the indices
// recommended by Xiang, Sun, Fan and Gong (1997, Physics Letters A 233). Steps are measured in the
// unit cube, and temperatures relative to observed cost increases, so the algorithm is independent
// of units.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "optimizers/global/global_minimizers.h"

namespace visfit {
namespace {

constexpr double kVisitingIndex = 2.62;
constexpr double kAcceptanceIndex = -5;
// The width of the visiting distribution in the last sweep.
constexpr double kFinalWidth = 0.05;
constexpr int kMaxSweepCount = 200;
constexpr int kMinSweepCount = 5;
constexpr int kFirstRefinementSweep = 20;

// Returns the visiting temperature, normalized to 1 in sweep 1.
double ComputeTemperature(int sweep_number) {
  return (std::pow(2, kVisitingIndex - 1) - 1) /
         (std::pow(1 + sweep_number, kVisitingIndex - 1) - 1);
}

class AnnealingChain {
 public:
  AnnealingChain(const MinimizerContext& context, int sweep_count)
      : context_(context),
        random_(context.random),
        sweep_count_(sweep_count),
        unit_point_(context.sampling_domain.ToUnitCube(context.start)) {
    cost_ = EvaluateUnitPoint(context_, unit_point_, best_optimum_);
    std::generate_n(std::back_inserter(golden_ratio_sequence_), unit_point_.size(),
                    [&] { return random_.SampleUniform(); });
  }

  // Periodically refines the best point by local minimization, and continues the chain from the
  // result.
  Optimum RunSweeps() && {
    double refined_cost = kInfinity;
    int next_refinement_sweep = kFirstRefinementSweep;
    for (int sweep_number = 1; sweep_number <= sweep_count_ && !context_.evaluator.GetStopReason();
         ++sweep_number) {
      RunSweep(sweep_number);
      if ((sweep_number < next_refinement_sweep && sweep_number < sweep_count_) ||
          !(best_optimum_.cost < refined_cost))
        continue;
      next_refinement_sweep = sweep_number * 3 / 2;
      // The chain may still improve, so only the last refinement is compared with the incumbent
      // cost.
      best_optimum_ = RefineOptimum(sweep_number < sweep_count_
                                        ? MinimizerContext(context_).WithIncumbentCost(kInfinity)
                                        : context_,
                                    best_optimum_);
      refined_cost = cost_ = best_optimum_.cost;
      unit_point_ = context_.sampling_domain.ToUnitCube(best_optimum_.x);
    }
    return context_.incumbent_cost || best_optimum_.has_converged
               ? best_optimum_
               : RefineOptimum(context_, best_optimum_);
  }

 private:
  // Proposes one move of all coordinates, and then one move of each coordinate separately.
  void RunSweep(int sweep_number) {
    const double width =
        kFinalWidth * std::pow(ComputeTemperature(sweep_number) / ComputeTemperature(sweep_count_),
                               1 / (3 - kVisitingIndex));
    const double temperature = ComputeTemperature(sweep_number) / sweep_number;
    Point proposal = unit_point_;
    for (size_t i = 0; i < proposal.size(); ++i)
      proposal[i] = ProposeCoordinate(i, width, /*is_single_coordinate=*/false);
    ApplyAcceptanceTest(proposal, temperature);
    for (size_t i = 0; i < proposal.size(); ++i) {
      proposal = unit_point_;
      proposal[i] = ProposeCoordinate(i, width, /*is_single_coordinate=*/true);
      ApplyAcceptanceTest(proposal, temperature);
    }
  }

  // Returns a proposal for unit coordinate `i`. In one dimension, the visiting distribution is
  // Student's t.
  double ProposeCoordinate(size_t i, double width, bool is_single_coordinate) {
    const SearchDimension& dimension = context_.search_space[i];
    double step = width * random_.SampleStudentT((3 - kVisitingIndex) / (kVisitingIndex - 1));
    if (dimension.IsDiscrete() && dimension.IsBounded()) {
      const double value_count = dimension.upper - dimension.lower + 1;
      if (is_single_coordinate && std::abs(step) * value_count < 1)
        step = std::copysign(1 / value_count, step);
      if (dimension.kind == SearchDimension::Kind::kChoice && std::abs(step) * value_count >= 1)
        step =
            (1 + random_.SampleIndex(std::max(static_cast<int>(value_count) - 1, 1))) / value_count;
    }
    if (std::abs(step) < 1) return unit_point_[i] + step - std::floor(unit_point_[i] + step);
    // A step longer than the cube may end anywhere. For single-coordinate moves, a golden-ratio
    // sequence covers the range evenly.
    if (!is_single_coordinate) return random_.SampleUniform();
    return golden_ratio_sequence_[i] =
               std::fmod(golden_ratio_sequence_[i] + std::numbers::phi, 1.0);
  }

  void ApplyAcceptanceTest(const Point& proposal, double temperature) {
    const double cost = EvaluateUnitPoint(context_, proposal, best_optimum_);
    const double cost_increase = cost - cost_;
    // The geometric mean of the first 20 cost increases sets the temperature unit.
    if (cost_increase > 0 && std::isfinite(cost_increase) && increase_count_ < 20)
      mean_log_increase_ += (std::log(cost_increase) - mean_log_increase_) / ++increase_count_;
    const double base =
        1 - (1 - kAcceptanceIndex) * cost_increase / (std::exp(mean_log_increase_) * temperature);
    if (cost <= cost_ ||
        (base > 0 && random_.SampleUniform() < std::pow(base, 1 / (1 - kAcceptanceIndex)))) {
      unit_point_ = proposal;
      cost_ = cost;
    }
  }

  const MinimizerContext& context_;
  RandomStream random_;
  int sweep_count_;
  Point unit_point_;
  Point golden_ratio_sequence_;
  double cost_;
  Optimum best_optimum_;
  double mean_log_increase_ = 0;
  int increase_count_ = 0;
};

}  // namespace

// Local minimization is effective on smooth residuals, so many short runs then outperform a few
// long ones. Every 16th start is a long run nevertheless.
Optimum RunSimulatedAnnealing(const MinimizerContext& context) {
  const ProblemProperties& properties = context.evaluator.GetProperties();
  const bool is_short_run = properties.residual_count > 0 && !properties.is_discontinuous &&
                            context.start_index % 16 != 15;
  const int64_t max_sweep_count = context.evaluator.GetRemainingEvaluationCount() / 2 /
                                  (context.sampling_domain.GetDimensionCount() + 1);
  return AnnealingChain(context, static_cast<int>(std::clamp<int64_t>(
                                     max_sweep_count, kMinSweepCount,
                                     is_short_run ? kMinSweepCount : kMaxSweepCount)))
      .RunSweeps();
}

OptimizerFactory MakeAnnealingFactory() {
  return {"annealing",
          "global: generalized simulated annealing, with restarts and local refinement",
          RunSimulatedAnnealing,
          /*is_global=*/true};
}

}  // namespace visfit
