// Kernels for the elementwise product of one to three equally sized windows. They read up to
// `kPaddingSampleCount` samples past the end of each row.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "visfit/core/image.h"

namespace visfit::kernels {

struct Window {
  const float* origin;
  size_t stride;  // The distance between rows, in samples.
};

class WindowKernels {
 public:
  virtual double SumProducts(Size size, std::span<const Window> factors) const = 0;
  // Computes out += weight · product. Samples past the end of a row are rewritten unchanged, so
  // the rows of `out` should be separated by `kPaddingSampleCount` / 2 samples.
  virtual void AddProducts(Size size, std::span<const Window> factors, float weight, float* out,
                           size_t stride) const = 0;
  // Writes the sum of each row of the product to `sums[row]`.
  virtual void SumRows(Size size, std::span<const Window> factors, float* sums) const = 0;
  // Returns the sum of the product's samples, the sum of their squares, and the number of samples
  // below `value`, with ties counted as 1/2.
  virtual std::array<double, 3> ComputeMomentsAndRank(Size size, std::span<const Window> factors,
                                                      float value) const = 0;

  // Writes to `sums[k]` the dot product of `fixed_window` and the window `offsets[k]` samples after
  // `moving_window`. Each row of `fixed_window` must be followed by `kPaddingSampleCount` / 2
  // zeros. All windows are processed row by row, so that neighboring windows share cache lines.
  virtual void ComputeCrossCorrelation(Size size, Window fixed_window, Window moving_window,
                                       std::span<const ptrdiff_t> offsets, double* sums) const = 0;
  // Computes out[i] += Σ weights[k] · in[offsets[k] + shift + i].
  virtual void AddShiftedRows(size_t sample_count, const float* in, ptrdiff_t shift,
                              std::span<const ptrdiff_t> offsets, const float* weights,
                              float* out) const = 0;

 protected:
  ~WindowKernels() = default;
};

const WindowKernels& GetWindowKernels();

}  // namespace visfit::kernels
