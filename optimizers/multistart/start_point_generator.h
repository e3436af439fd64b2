// Generates the start points of a multistart search.
#pragma once

#include <optional>
#include <vector>

#include "core/math/sobol_sequence.h"
#include "visfit/optimizers/minimizer.h"

namespace visfit {

// The candidate points of one start. A local search costs about 100 evaluations, and most random
// starts end at poor optima, so most starts screen several candidates and use the best.
struct StartPoint {
  std::vector<Point> candidates;
  RandomStream random;
  int index = 0;  // The index among the independent starts.
  bool is_perturbation = false;

  // Returns the candidate with the lowest cost or, if the problem has linear coordinates and
  // observations, the one whose predictions correlate best with the observations.
  const Point& SelectCandidate(Evaluator& evaluator) const;
};

class StartPointGenerator {
 public:
  // If `use_screening` is false, each start has one candidate, and the first is the user's start
  // point.
  StartPointGenerator(const MinimizerContext& initial_context, bool use_screening);

  // Returns a start whose candidates are the user's start point or points of a Sobol sequence. It
  // does not depend on earlier results.
  StartPoint GenerateIndependentStart();
  // Returns a start whose candidates are `incumbent` with a few coordinates resampled. If a model
  // has several components, an independent start rarely fits all of them, whereas a perturbation
  // preserves those that already fit.
  StartPoint PerturbIncumbent(const Point& incumbent);

  int GetStartCount() const { return start_count_; }

 private:
  const MinimizerContext& initial_context_;
  int candidate_count_;
  std::optional<SobolSequence> sobol_sequence_;
  int start_count_ = 0;
  int independent_start_count_ = 0;
};

}  // namespace visfit
