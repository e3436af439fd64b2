#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "visfit/core/image.h"

namespace visfit {

// Returns the contents of an 8-bit PNG file. `codes` is row-major, with 1 to 4 interleaved
// channels.
std::string EncodePng(Size size, int channel_count, std::span<const uint8_t> codes);
// Returns the contents of a 16-bit grayscale PNG file. Samples are clamped to [0, 1].
std::string EncodePng(const FloatImage& image);
// Returns a looping animated PNG. `frames` must be non-empty and hold `EncodePng` results of equal
// size.
std::string EncodeAnimatedPng(std::span<const std::string> frames, int frame_duration_ms);
// Returns the contents of a grayscale PFM file in native byte order.
std::string EncodePfm(const FloatImage& image);

}  // namespace visfit
