#pragma once

#include "visfit/core/image.h"

struct fftwf_plan_s;

namespace visfit {

// A batch of unnormalized complex FFTW transforms, each over contiguous samples.
class BatchedFft {
 public:
  struct Shape {
    int length;
    int transform_count;
    int input_stride;  // The distance between consecutive inputs, in complex samples.
    bool is_inverse;
  };

  // The plan for each shape is created once and cached.
  explicit BatchedFft(Shape shape);

  // Runs the transforms. Both buffers must be 16-byte aligned. The outputs are contiguous.
  void operator()(const float* in, float* out) const;

 private:
  fftwf_plan_s* plan_;
};

// Computes an unnormalized in-place 2-D transform of interleaved complex `samples`, which must have
// capacity for one extra row. If `is_row_used` is not empty, the unmarked spectrum rows must be
// zero (inverse) or are left unspecified (forward).
void ComputeFft2d(Size size, bool is_inverse, float* samples,
                  const std::vector<bool>& is_row_used = {});

// Returns the smallest length >= `min_length` that has no prime factor above 7.
int GetNextFastFftLength(int min_length);

}  // namespace visfit
