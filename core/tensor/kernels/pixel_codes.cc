#include "core/tensor/kernels/pixel_codes.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/pixel_codes.cc"
#include <hwy/foreach_target.h>

#include "core/tensor/kernels/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace visfit::kernels::HWY_NAMESPACE {

constexpr hn::Rebind<uint8_t, Tag> kByteTag;
using RgbVectors = std::array<hn::Vec<decltype(kByteTag)>, 3>;

// Calls body(index, colors, valid_pixel_count) for each vector of pixels.
template <size_t kChannelCount, typename Body>
HWY_INLINE void ForEachRgbVector(size_t pixel_count, const uint8_t* codes, const Body body) {
  const auto load_colors = [](const uint8_t* source) VISFIT_INLINE_LAMBDA {
    RgbVectors colors;
    if constexpr (kChannelCount == 3) {
      LoadInterleaved3(kByteTag, source, colors[0], colors[1], colors[2]);
    } else {
      colors.fill(LoadU(kByteTag, source));
    }
    return colors;
  };
  size_t i = 0;
  for (; i + kLaneCount <= pixel_count; i += kLaneCount)
    body(i, load_colors(codes + kChannelCount * i), kLaneCount);
  std::array<uint8_t, 3 * kLaneCount> tail_codes{};
  std::copy(codes + kChannelCount * i, codes + kChannelCount * pixel_count, tail_codes.data());
  if (i < pixel_count) body(i, load_colors(tail_codes.data()), pixel_count - i);
}

class TargetPixelCodeKernels final : public PixelCodeKernels {
  void ComputeWeightedChannelSum(size_t pixel_count, int channel_count, const uint8_t* codes,
                                 std::array<float, 3> weights, float* out) const override {
    const auto sum_channels = [=](size_t i, const RgbVectors& colors,
                                  size_t /*valid_pixel_count*/) VISFIT_INLINE_LAMBDA {
      Vector sum = Splat(0);
      for (size_t c = 0; c < 3; ++c)
        sum = MulAdd(Splat(weights[c]),
                     ConvertTo(kTag, PromoteTo(hn::RebindToSigned<Tag>(), colors[c])), sum);
      Store(sum, out + i);
    };
    channel_count == 3 ? ForEachRgbVector<3>(pixel_count, codes, sum_channels)
                       : ForEachRgbVector<1>(pixel_count, codes, sum_channels);
  }

  void SwapRedAndBlue(size_t pixel_count, const uint8_t* codes, uint8_t* out) const override {
    ForEachRgbVector<3>(
        pixel_count, codes,
        [=](size_t i, const RgbVectors& colors, size_t valid_pixel_count) VISFIT_INLINE_LAMBDA {
          std::array<uint8_t, 3 * kLaneCount> swapped_codes{};
          StoreInterleaved3(colors[2], colors[1], colors[0], kByteTag, swapped_codes.data());
          std::copy_n(swapped_codes.data(), 3 * valid_pixel_count, out + 3 * i);
        });
  }
};

const PixelCodeKernels* GetPixelCodeInstance() { return &kInstance<TargetPixelCodeKernels>; }

}  // namespace visfit::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace visfit::kernels {

HWY_EXPORT(GetPixelCodeInstance);
const PixelCodeKernels& GetPixelCodeKernels() {
  return *HWY_DYNAMIC_DISPATCH(GetPixelCodeInstance)();
}

}  // namespace visfit::kernels
#endif
