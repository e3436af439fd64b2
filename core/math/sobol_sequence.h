#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "visfit/core/random.h"
#include "visfit/core/search_space.h"

namespace visfit {

// A low-discrepancy Sobol sequence in the unit cube. It is scrambled by a random digital shift, so
// that different seeds yield independent designs.
class SobolSequence {
 public:
  SobolSequence(int dimension_count, RandomStream random);
  ~SobolSequence();

  Point GeneratePoint();
  std::vector<Point> GeneratePoints(size_t point_count);

 private:
  class Engine;

  std::unique_ptr<Engine> engine_;
  std::vector<uint64_t> shifts_;
};

}  // namespace visfit
