// Distribution functions and quantiles. The chi-square, F and t functions return NaN if the degrees
// of freedom are NaN or at most 0.001 (0.1 for Student's t and the noncentrality parameter).
#pragma once

#include "visfit/core/dual.h"

namespace visfit {

Dual ComputeNormalCdf(const Dual& z);
double ComputeNormalQuantile(double probability);

// Each survival function returns P(X >= x), where x is its first argument.
// `ComputeChiSquareSurvival` returns NaN unless `chi_square` is finite.
double ComputeChiSquareSurvival(double chi_square, double degrees_of_freedom);
double ComputeBinomialSurvival(double success_count, double trial_count, double probability);
double ComputeFSurvival(double f, double numerator_dof, double denominator_dof);

// Each of these functions returns the value that is exceeded with `probability`. For Student's t,
// infinite `degrees_of_freedom` yield the critical value of the standard normal distribution.
double ComputeChiSquareCriticalValue(double probability, double degrees_of_freedom);
double ComputeStudentTCriticalValue(double probability, double degrees_of_freedom);

// Returns the noncentrality parameter at which a chi-square test with alpha = 0.05 has power 0.8.
double ComputeNoncentralityForPower(double degrees_of_freedom);

}  // namespace visfit
