#pragma once

#include <functional>
#include <string>

#include "visfit/core/tape.h"

namespace visfit {

// A video whose frames are generated on demand, so that memory use does not depend on its length.
struct Video {
  std::string name;
  Size size;
  int frame_count = 0;
  double pixels_per_degree = 8;
  double frames_per_second = 100;
  // The factor by which a model with a single fine scale may downsample a video with coarse, fast
  // motion.
  int downsampling_factor = 1;
  // Returns frame `frame_index`, with luminance in [0, 1]. Must be thread-safe.
  std::function<FloatImage(int frame_index)> get_frame;
};

// Displacements between consecutive frames in video pixels, positive rightward and downward. The
// samples cover the whole frame, at any resolution.
struct FlowField {
  Tensor horizontal;
  Tensor vertical;
};

}  // namespace visfit
