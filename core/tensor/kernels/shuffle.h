// Kernels that move samples between SIMD lanes. See linear.h for the conventions. A kernel with two
// outputs writes the second one last.
#pragma once

#include <cstddef>
#include <span>

namespace visfit::kernels {

class ShuffleKernels {
 public:
  // These kernels convert between pairs[i] = (first_samples[i], second_samples[i]) and the two
  // separate arrays.
  virtual void InterleavePairs(size_t pair_count, const float* first_samples,
                               const float* second_samples, float* pairs) const = 0;
  virtual void DeinterleavePairs(size_t pair_count, const float* pairs, float* first_samples,
                                 float* second_samples) const = 0;
  // Writes out[i] = `factor` times the sum of pair i of `upper_row` and pair i of `lower_row`.
  virtual void SumBlocks(size_t pair_count, const float* upper_row, const float* lower_row,
                         float factor, float* out) const = 0;

  // These kernels treat pairs as complex numbers. `ScaleComplex` writes factor · gain · z, and
  // `ComputeRealProduct` writes factor · Re(conj(a) · b).
  virtual void ScaleComplex(size_t pair_count, const float* z, const float* gain, float factor,
                            float* out) const = 0;
  virtual void ComputeRealProduct(size_t pair_count, const float* a, const float* b, float factor,
                                  float* out) const = 0;

  // `pairs[j]` is the transform, with `length` elements, of two real rows packed as a + i·b.
  // Writes twice the transforms of a and b at `frequency_count` frequencies from `first_frequency`,
  // transposed: `out` has one row per frequency, `stride` complex numbers apart, with pair j in
  // columns 2j and 2j + 1.
  virtual void SeparateRows(std::span<const float* const> pairs, size_t length,
                            size_t first_frequency, size_t frequency_count, float* out,
                            size_t stride) const = 0;
  // Reverses `SeparateRows` for `row_count` real rows. `frequency_rows[k]` holds their transforms
  // at frequency k, for k <= length / 2. Writes the full transform of each pair of rows, `stride`
  // complex numbers apart.
  virtual void JoinRows(std::span<const float* const> frequency_rows, size_t length,
                        size_t row_count, float* out, size_t stride) const = 0;

 protected:
  ~ShuffleKernels() = default;
};

const ShuffleKernels& GetShuffleKernels();

}  // namespace visfit::kernels
