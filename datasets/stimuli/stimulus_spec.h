// Parametric stimuli. A rendered pattern p yields the luminance background * (1 + contrast * p).
// Its peak is 1, except that noise has an RMS of 1.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "visfit/core/dual.h"
#include "visfit/core/image.h"

namespace visfit {

// The parameters of a stimulus. Lengths and angles are in degrees, and frequencies in cycles per
// degree. An unspecified value is NaN.
struct StimulusSpec {
  enum class Kind { kGrating, kPlaid, kEdge, kDisc, kNoise, kImage };

  Kind kind = Kind::kGrating;
  double frequency = kNaN;
  double orientation = 0;  // The orientation of the bars, counterclockwise from vertical.
  double phase = 0;        // The phase at the center. Zero is a bright bar.
  // The standard deviation of the Gaussian window. A Gabor is a grating with such a window.
  double sigma = kNaN;
  double size = kNaN;  // The diameter of a disc, or else the side length of a square window.
  // The bandwidth of noise in octaves, centered on `frequency`. If it is NaN, the noise is
  // low-pass.
  double bandwidth = kNaN;
  uint64_t seed = 0;
  std::shared_ptr<const FloatImage> image;

  // Throws InputError if a field that `kind` requires is unspecified.
  void ValidateFields() const;
  // Returns the side length of a square field that contains the stimulus, or zero if it is
  // unbounded.
  double ComputeExtentDegrees() const;
  // Returns the frequency above which the energy is negligible, ignoring sharp edges.
  double ComputeMaxFrequency() const;
  // Samples the pattern on `grid`. Throws InputError if it would alias.
  FloatImage RenderPattern(SamplingGrid grid) const;
};

// Returns the kind for `name`, such as "gabor" or "disc", ignoring case. Throws InputError for an
// unknown name.
StimulusSpec::Kind ParseStimulusType(const std::string& name);

}  // namespace visfit
