// Kernels for motion models. See linear.h for the conventions.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "visfit/core/image.h"

namespace visfit::kernels {

class MotionKernels {
 public:
  // The rows of one flow component. `row` must be readable one sample beyond each end.
  struct FlowComponentRows {
    const float* above;
    const float* row;
    const float* below;
    float* out;
  };
  // Writes m - g · (dot(g, m) + gradients[2]), where m is the mean flow of the four neighbors and
  // g = (gradients[0], gradients[1]).
  virtual void RelaxRow(size_t column_count, std::array<const float*, 3> gradients,
                        FlowComponentRows horizontal, FlowComponentRows vertical) const = 0;

  // In the following kernels, each row of `size` is one cell of a population, and its length is a
  // multiple of 16. Kernels without an output parameter modify `x` in place.

  // Computes sums[cell] = Σ weights · x.
  virtual void ComputeCellSums(Size size, const float* x, const float* weights,
                               float* sums) const = 0;
  // Computes x = max(min_value, (x + shifts[cell]) · scales[cell]).
  virtual void ShiftAndScale(Size size, float* x, const float* shifts, const float* scales,
                             float min_value) const = 0;
  // Circularly filters each ring of `direction_count` samples in each cell. `taps` is an
  // even-symmetric filter, ordered from the center outward.
  virtual void FilterRings(Size size, int direction_count, std::span<const float> taps,
                           const float* x, float* out) const = 0;
  // Writes output ring i as the sum of the input rings, weighted by row i of the square `matrix`.
  virtual void MixRings(Size size, int direction_count, const float* matrix, const float* x,
                        float* out) const = 0;

  // Computes x = 1 / (1 + exp(-x)).
  virtual void ApplyLogistic(size_t sample_count, float* x) const = 0;

 protected:
  ~MotionKernels() = default;
};

const MotionKernels& GetMotionKernels();

}  // namespace visfit::kernels
