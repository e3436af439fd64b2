// A frame of Gabor wavelets, after Haase and Strauch (2007) and Lee (1996, IEEE PAMI 18).
#pragma once

#include <numbers>

#include "visfit/core/operations.h"

namespace visfit {

struct WaveletFrame {
  int orientation_count = 12;
  int scales_per_octave = 3;  // Also called voices.

  // Returns the bands ordered by decreasing frequency from `max_frequency` (radians per sample),
  // and then by orientation.
  std::vector<GaborBand> MakeBands(int octave_count, double max_frequency = std::numbers::pi) const;
  // Returns the frame bound ratio B / A: the maximum divided by the minimum coefficient energy of a
  // unit-energy image, at frequencies far from both ends of the scale range.
  double ComputeFrameBoundRatio() const;
  // Returns the octave count, at least 1, at which the lowest band has about two cycles along the
  // longer side of an image of `size`.
  static int GetOctaveCount(Size size);
};

}  // namespace visfit
