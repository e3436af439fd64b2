// Renders video frames from functions of position. Positions are in degrees from the image center,
// with y pointing up. Each pixel is the mean of 4 × 4 samples, and the image is then blurred by a
// Gaussian with a standard deviation of one pixel.
#pragma once

#include <complex>
#include <functional>
#include <vector>

#include "core/image/motion/video.h"

namespace visfit {

using Point2d = std::complex<double>;
using FrameRenderer = std::function<FloatImage(int frame_index)>;

// `MakeFrameRenderer` renders each stimulus on a background of 0.5, with the size, resolution and
// frame rate of `video`.

// A grating whose intensity inside the aperture is
// 0.5 + 0.5 · contrast · sin 2π(spatial_frequency · position - temporal_frequency_hz · time).
struct DriftingGrating {
  Point2d spatial_frequency;  // In cycles per degree along x and y.
  double temporal_frequency_hz;
  double contrast;
  std::function<bool(Point2d)> is_inside_aperture;
};
FrameRenderer MakeFrameRenderer(const DriftingGrating& grating, const Video& video);

// Bright line segments with round caps. They translate, and pass through the image center halfway
// through the video.
struct MovingLines {
  std::vector<std::pair<Point2d, Point2d>> lines;
  double line_width;
  double contrast;
  Point2d velocity;  // In degrees per second.
  // If true, the interior is filled with random checks, and `lines` must outline a convex polygon
  // counterclockwise.
  bool is_filled = false;
};
FrameRenderer MakeFrameRenderer(const MovingLines& shape, const Video& video);

}  // namespace visfit
