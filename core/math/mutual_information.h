#pragma once

#include <span>
#include <vector>

#include "visfit/core/random.h"

namespace visfit {

// Assigns the n values of a sample to max(2, sqrt(n) / 5) equally populated bins by rank. Ties are
// broken at random, so that a constant sample is independent of every other sample.
struct RankBins {
  RankBins(std::span<const float> sample, RandomStream& random);

  int bin_count;
  // The bin of each value of the sample.
  std::vector<int> bin_indices;
};

// Returns the mutual information in bits, estimated from the joint histogram of two samples of
// equal size and corrected for first-order bias (Miller 1955).
double ComputeMutualInformation(const RankBins& x, const RankBins& y);

}  // namespace visfit
