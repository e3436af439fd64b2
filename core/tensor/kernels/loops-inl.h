// The loops that all kernels share. Highway includes this once for each instruction set.
#if defined(VISFIT_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VISFIT_LOOPS_INL_H
#undef VISFIT_LOOPS_INL_H
#else
#define VISFIT_LOOPS_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <span>

#include "visfit/core/image.h"

// Place this macro after the parameter list of each lambda in a kernel.
#define VISFIT_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace visfit::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kPaddingSampleCount / 2>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr size_t kLaneCount = hn::MaxLanes(kTag);

// The singleton of a kernel implementation for the current instruction set.
template <typename Kernels>
constexpr Kernels kInstance;

HWY_INLINE Vector Splat(float value) { return hn::Set(kTag, value); }
HWY_INLINE Vector Load(const float* source) { return hn::LoadU(kTag, source); }
HWY_INLINE void Store(Vector value, float* destination) { hn::StoreU(value, kTag, destination); }
HWY_INLINE double SumLanes(Vector value) { return hn::GetLane(hn::SumOfLanes(kTag, value)); }

// Zeroes each lane k of `value` for which `index` + k >= `sample_count`.
HWY_INLINE Vector MaskTail(Vector value, size_t index, size_t sample_count) {
  return hn::IfThenElseZero(hn::FirstN(kTag, sample_count - index), value);
}

// Calls body(index) for each vector of `sample_count` samples. The last vector may extend into the
// padding.
template <typename Body>
HWY_INLINE void ForEachVector(size_t sample_count, const Body body) {
#pragma GCC unroll 2
  for (size_t i = 0; i < sample_count; i += kLaneCount) body(i);
}

// Calls body(column, size_tag) for each block of a row, where `size_tag` encodes the block's vector
// count in its type: `kVectorCount` for full blocks, and less for the remainder.
template <size_t kVectorCount, typename Body>
HWY_INLINE void ForEachBlock(size_t column_count, const Body body, size_t column = 0) {
  for (; column + (kVectorCount - 1) * kLaneCount < column_count;
       column += kVectorCount * kLaneCount)
    body(column, hwy::SizeTag<kVectorCount>());
  if constexpr (kVectorCount > 1) ForEachBlock<kVectorCount - 1>(column_count, body, column);
}

// Like `ForEachVector`, but `body` returns `kSumCount` vectors, whose lanes before `sample_count`
// are added to `sums`. Accumulation is in single precision within a call, and in double precision
// across calls.
template <size_t kSumCount, typename Body>
HWY_INLINE void SumOverVectors(size_t sample_count, std::span<double> sums, const Body body) {
  std::array<Vector, kSumCount> totals;
  totals.fill(Splat(0));
  size_t i = 0;
  for (; i + 2 * kLaneCount <= sample_count; i += 2 * kLaneCount) {
    const std::array<Vector, kSumCount> first_terms = body(i);
    const std::array<Vector, kSumCount> second_terms = body(i + kLaneCount);
    for (size_t k = 0; k < kSumCount; ++k) totals[k] += first_terms[k] + second_terms[k];
  }
  for (; i < sample_count; i += kLaneCount) {
    const std::array<Vector, kSumCount> terms = body(i);
    for (size_t k = 0; k < kSumCount; ++k) totals[k] += MaskTail(terms[k], i, sample_count);
  }
  for (size_t k = 0; k < kSumCount; ++k) sums[k] += SumLanes(totals[k]);
}

}  // namespace visfit::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
