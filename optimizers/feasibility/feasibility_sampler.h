#pragma once

#include <functional>
#include <span>
#include <vector>

#include "visfit/core/executor.h"
#include "visfit/core/random.h"
#include "visfit/core/search_space.h"

namespace visfit {

// An evaluated point of the unit cube.
struct FeasibilitySample {
  Point unit_point;
  double margin = -kInfinity;   // Non-negative at a feasible point.
  int criterion_index = -1;     // The criterion that has this margin, or -1 for a face of the cube.
  std::vector<double> outputs;  // Defined by the margin function, and not read by the sampler.

  bool IsFeasible() const { return margin >= 0; }
};

// Sampling operations on the feasible subset of the unit cube.
class FeasibilitySampler {
 public:
  // Returns the sample at `unit_point`. The sampler sets its `unit_point` field.
  using MarginFunction = std::function<FeasibilitySample(const Point& unit_point)>;

  FeasibilitySampler(int dimension_count, MarginFunction margin_function, const Executor& executor)
      : dimension_count_(dimension_count),
        margin_function_(std::move(margin_function)),
        executor_(executor) {}

  int GetDimensionCount() const { return dimension_count_; }
  const Executor& GetExecutor() const { return executor_; }

  // Outside the cube, returns a margin of -∞ without calling the margin function.
  FeasibilitySample EvaluatePoint(Point unit_point) const;
  std::vector<FeasibilitySample> EvaluatePoints(const std::vector<Point>& unit_points) const;
  // Runs `task` for each index below `task_count` on the executor, and returns each task's samples.
  std::vector<std::vector<FeasibilitySample>> CollectSamples(
      int task_count, const std::function<std::vector<FeasibilitySample>(int)>& task) const;

  // Returns a feasible sample drawn uniformly from a segment of extent `direction` that contains
  // `origin` (Neal's slice sampling), or `origin` if none is found. Points for which `is_allowed`
  // returns false are treated as infeasible.
  FeasibilitySample SliceSample(const FeasibilitySample& origin, const Point& direction,
                                RandomStream& random,
                                const std::function<bool(const Point&)>& is_allowed = {}) const;
  // Returns the last feasible sample found by bisection toward `infeasible_sample`. Its criterion
  // index identifies the criterion that fails beyond it.
  FeasibilitySample BisectBoundary(FeasibilitySample feasible_sample,
                                   FeasibilitySample infeasible_sample, int bisection_count) const;
  // Returns true if all tested points on the segment between the feasible samples `a` and `b` are
  // feasible.
  bool IsSegmentFeasible(const FeasibilitySample& a, const FeasibilitySample& b) const;

 private:
  int dimension_count_;
  MarginFunction margin_function_;
  const Executor& executor_;
};

// Returns `factor` times the difference between two randomly selected `samples`.
Point SampleDifferenceVector(std::span<const FeasibilitySample> samples, double factor,
                             RandomStream& random);

std::vector<Point> GetUnitPoints(std::span<const FeasibilitySample> samples);

}  // namespace visfit
