#pragma once

#include <span>
#include <vector>

namespace visfit {

bool AreAllFinite(std::span<const double> x);
double ComputeMean(std::span<const double> x);
double ComputeSumOfSquares(std::span<const double> x);
// Uses the denominator n - 1, and returns NaN for n < 2.
double ComputeSampleVariance(std::span<const double> x);
// Returns the linearly interpolated quantile of the non-NaN values of `x`, or NaN if there are
// none. `probability` must be in [0, 1].
double ComputeQuantile(std::vector<double> x, double probability);
// Returns the rank of each value, from 0.5 to n - 0.5. Tied values get the mean of their ranks.
std::vector<double> ComputeMeanRanks(std::span<const double> x);

std::vector<double> ExtractColumn(std::span<const std::vector<double>> rows, size_t column_index);

// Each correlation is NaN if `x` or `y` is constant or contains a non-finite value.
double ComputePearsonCorrelation(std::span<const double> x, std::span<const double> y);
// Returns the Pearson correlation of the results of `ComputeMeanRanks`.
double ComputeSpearmanCorrelation(std::span<const double> x, std::span<const double> y);
// Returns Kendall's tau-b, which corrects for ties, in O(n log n) time.
double ComputeKendallTau(std::span<const double> x, std::span<const double> y);

}  // namespace visfit
