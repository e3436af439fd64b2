#include "optimizers/multistart/start_point_generator.h"

#include <algorithm>
#include <array>

#include "core/math/statistics.h"

namespace visfit {

// If linear coordinates can rescale the prediction, candidates are ranked by the correlation of
// predictions with observations. Ranking by cost would favor the flattest prediction.
const Point& StartPoint::SelectCandidate(Evaluator& evaluator) const {
  if (candidates.size() == 1) return candidates[0];
  const std::span<const double> observations = evaluator.GetProblem().GetObservations();
  const bool ranks_by_correlation =
      !observations.empty() &&
      std::ranges::any_of(evaluator.GetProblem().GetSearchSpace(), &SearchDimension::is_linear);
  std::vector<double> predictions(observations.size());
  std::vector<std::pair<double, double>> scores;
  for (const Point& candidate : candidates) {
    auto& [negative_correlation, cost] = scores.emplace_back(kInfinity, kInfinity);
    const Evaluator::EvaluatedPoint* const evaluated_point =
        evaluator.Evaluate(candidate, Derivatives::kNone);
    if (evaluated_point == nullptr) continue;
    cost = evaluated_point->evaluation.cost;
    if (!ranks_by_correlation) continue;
    std::ranges::transform(observations, evaluated_point->evaluation.residuals, predictions.begin(),
                           std::plus());
    negative_correlation =
        std::fmin(-ComputePearsonCorrelation(predictions, observations), kInfinity);
  }
  return candidates[std::ranges::min_element(scores) - scores.begin()];
}

StartPointGenerator::StartPointGenerator(const MinimizerContext& initial_context,
                                         bool use_screening)
    : initial_context_(initial_context),
      candidate_count_(use_screening
                           ? 4 * std::min(initial_context.sampling_domain.GetDimensionCount(), 25)
                           : 1) {}

// With screening, the user's start point is one candidate of start 0 and the only candidate of
// start 2. An incumbent cost exists by then, so a poor initial guess terminates early.
StartPoint StartPointGenerator::GenerateIndependentStart() {
  StartPoint start{.random = initial_context_.random.DeriveSubstream(++start_count_),
                   .index = independent_start_count_++};
  if (start.index == 0 || (start.index == 2 && candidate_count_ > 1))
    start.candidates.push_back(initial_context_.start);
  // Every fourth start is unscreened, so that basins with a high initial cost are not excluded.
  const int required_candidate_count = start.index % 4 == 2 ? 1 : candidate_count_;
  // In unbounded dimensions, starts cycle through distances from the user's start point. -1 selects
  // `SampleWideRange`.
  constexpr std::array kShrinkageSchedule = {0.0, 0.7, -1.0, 0.9, -1.0, 0.97, 0.0};
  const double shrinkage = kShrinkageSchedule[start.index % kShrinkageSchedule.size()];
  while (std::ssize(start.candidates) < required_candidate_count) {
    if (!sobol_sequence_)
      sobol_sequence_.emplace(initial_context_.sampling_domain.GetDimensionCount(),
                              initial_context_.random.DeriveSubstream(0));
    const Point unit_point = sobol_sequence_->GeneratePoint();
    start.candidates.push_back(
        shrinkage < 0 && required_candidate_count > 1
            ? initial_context_.sampling_domain.SampleWideRange(unit_point)
            : initial_context_.sampling_domain.FromUnitCube(unit_point, std::max(shrinkage, 0.0)));
  }
  return start;
}

StartPoint StartPointGenerator::PerturbIncumbent(const Point& incumbent) {
  StartPoint start{.random = initial_context_.random.DeriveSubstream(++start_count_),
                   .is_perturbation = true};
  std::vector<int> nonlinear_indices;
  for (int i = 0; i < std::ssize(incumbent); ++i) {
    if (!initial_context_.search_space[i].is_linear) nonlinear_indices.push_back(i);
  }
  Point unit_point(incumbent.size());
  while (std::ssize(start.candidates) < candidate_count_) {
    std::ranges::generate(unit_point, [&] { return start.random.SampleUniform(); });
    const Point random_point = initial_context_.sampling_domain.FromUnitCube(unit_point);
    Point& x = start.candidates.emplace_back(incumbent);
    for (bool should_resample = !nonlinear_indices.empty(); should_resample;
         should_resample = start.random.SampleUniform() < 0.5) {
      const int i =
          nonlinear_indices[start.random.SampleIndex(static_cast<int>(nonlinear_indices.size()))];
      x[i] = random_point[i];
    }
  }
  return start;
}

}  // namespace visfit
