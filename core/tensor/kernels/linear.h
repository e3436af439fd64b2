// Kernels are the only code that uses SIMD. Each family is an interface with one implementation,
// which is compiled for every instruction set; its getter selects the best one for the current CPU.
// A kernel may read and write up to `kPaddingSampleCount` samples past the end of its buffers, and
// adds to `sums` instead of overwriting them.
#pragma once

#include <cstddef>
#include <span>

namespace visfit::kernels {

class LinearKernels {
 public:
  // Computes out = bias + Σ weights[k] · inputs[k]. `out` may alias `inputs[0]`.
  virtual void ComputeWeightedSum(size_t sample_count, const float* const* inputs,
                                  std::span<const float> weights, float bias, float* out) const = 0;
  // Adds the dot product of `x` and `inputs[k]` to `sums[k]`.
  virtual void AccumulateDotProducts(size_t sample_count, const float* x,
                                     const float* const* inputs, std::span<double> sums) const = 0;
  // Copies `x` with non-temporal stores, which bypass the cache. `out` must be aligned to the SIMD
  // vector size.
  virtual void CopyNonTemporal(size_t sample_count, const float* x, float* out) const = 0;
  // Adds the sum of the samples of `x` to `sums[0]`.
  virtual void AccumulateSum(size_t sample_count, const float* x, std::span<double> sums) const = 0;
  // Writes difference = a - b, and adds the sum of its squares to `sums[0]`.
  virtual void AccumulateSquaredDifference(size_t sample_count, const float* a, const float* b,
                                           float* difference, std::span<double> sums) const = 0;

 protected:
  ~LinearKernels() = default;
};

const LinearKernels& GetLinearKernels();

}  // namespace visfit::kernels
