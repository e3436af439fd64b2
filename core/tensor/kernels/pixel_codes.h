// Kernels for 8-bit pixel codes. They never access memory past the end of a code buffer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace visfit::kernels {

class PixelCodeKernels {
 public:
  // Writes the weighted sum of red, green and blue, which are equal if `channel_count` is 1.
  virtual void ComputeWeightedChannelSum(size_t pixel_count, int channel_count,
                                         const uint8_t* codes, std::array<float, 3> weights,
                                         float* out) const = 0;
  // Converts interleaved BGR codes to RGB, or RGB to BGR.
  virtual void SwapRedAndBlue(size_t pixel_count, const uint8_t* codes, uint8_t* out) const = 0;

 protected:
  ~PixelCodeKernels() = default;
};

const PixelCodeKernels& GetPixelCodeKernels();

}  // namespace visfit::kernels
