#pragma once

#include "visfit/core/parameters.h"

namespace visfit {

// A symmetric distribution of one-dimensional steps.
class StepLengthDistribution {
 public:
  static constexpr auto kDescription = "a step-length distribution";

  virtual ~StepLengthDistribution() = default;

  // Returns the probability that a step, rounded to whole cells, has at least the given `length`,
  // which must be >= 1.
  virtual double ComputeSurvivalProbability(int length, const ParameterValues& p) const = 0;
};

}  // namespace visfit
