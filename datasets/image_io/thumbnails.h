#pragma once

#include <string>

#include "core/image/motion/video.h"
#include "visfit/core/image.h"

namespace visfit {

// These functions return small, base64-encoded PNG files for reports.

// An image of absolute luminances is scaled so that `white_luminance`, in cd/m², is white.
std::string EncodeThumbnail(const EncodedImage& image, double white_luminance);
// Maps contrasts from [-1, 1] to black through white. The range widens symmetrically if a sample
// exceeds it.
std::string EncodeThumbnail(const FloatImage& contrast_image);
// Encodes up to the first 51 frames as an animated PNG.
std::string EncodeThumbnail(const Video& video);

}  // namespace visfit
