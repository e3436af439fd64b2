// SIMD versions of the functions that dominate the cost of formulas. Each writes f(x[i]) to
// output[i] for i < count. The error is at most 3 ULP, and a result does not depend on i.
#pragma once

#include <cstddef>

namespace visfit {

void VectorizedExp(const double* x, size_t count, double* output);
void VectorizedSin(const double* x, size_t count, double* output);
void VectorizedCos(const double* x, size_t count, double* output);

}  // namespace visfit
