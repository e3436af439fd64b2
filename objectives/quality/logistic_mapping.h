#pragma once

#include <span>

namespace visfit {

// Returns the Pearson correlation between `scores` and the best-fitting four-parameter logistic
// function of `x`, the standard mapping in image quality assessment (VQEG 2000). The result has the
// sign of the linear correlation. It is NaN if that correlation is NaN or there are fewer than five
// scores.
double ComputeLogisticPearson(std::span<const double> x, std::span<const double> scores);

}  // namespace visfit
