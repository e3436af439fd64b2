#include "core/tensor/kernels/shuffle.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <bit>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/shuffle.cc"
#include <hwy/foreach_target.h>

#include "core/tensor/kernels/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace visfit::kernels::HWY_NAMESPACE {

HWY_INLINE std::array<Vector, 2> LoadPairs(const float* source) {
  std::array<Vector, 2> halves;
  LoadInterleaved2(kTag, source, halves[0], halves[1]);
  return halves;
}

// Returns the sums of adjacent pairs of lanes in the concatenation of `first_vector` and
// `second_vector`.
HWY_INLINE Vector SumPairs(Vector first_vector, Vector second_vector) {
#if HWY_TARGET == HWY_SCALAR
  return first_vector + second_vector;
#else
  return ConcatEven(kTag, second_vector, first_vector) +
         ConcatOdd(kTag, second_vector, first_vector);
#endif
}

// Holds two complex numbers.
using Float4 = float __attribute__((vector_size(16)));

using Double2 = double __attribute__((vector_size(16)));

HWY_INLINE Float4 LoadFloat4(const float* source) {
  Float4 value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

// A transposition reads a few samples from many rows, a pattern that the hardware prefetcher does
// not predict.
constexpr size_t kPrefetchRowDistance = 12;

HWY_INLINE void PrefetchRange(const float* samples, size_t sample_count) {
  constexpr size_t kFloatsPerCacheLine = 16;
  for (size_t i = 0; i < sample_count + kFloatsPerCacheLine - 1; i += kFloatsPerCacheLine)
    hwy::Prefetch(samples + i);
}

class TargetShuffleKernels final : public ShuffleKernels {
  void InterleavePairs(size_t pair_count, const float* first_samples, const float* second_samples,
                       float* pairs) const override {
    ForEachVector(pair_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      StoreInterleaved2(Load(first_samples + i), Load(second_samples + i), kTag, pairs + 2 * i);
    });
  }

  void DeinterleavePairs(size_t pair_count, const float* pairs, float* first_samples,
                         float* second_samples) const override {
    ForEachVector(pair_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      Store(LoadPairs(pairs + 2 * i)[0], first_samples + i);
    });
    ForEachVector(pair_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      Store(LoadPairs(pairs + 2 * i)[1], second_samples + i);
    });
  }

  void SumBlocks(size_t pair_count, const float* upper_row, const float* lower_row, float factor,
                 float* out) const override {
    ForEachVector(pair_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const size_t next_index = 2 * i + kLaneCount;
      Store(Splat(factor) * SumPairs(Load(upper_row + 2 * i) + Load(lower_row + 2 * i),
                                     Load(upper_row + next_index) + Load(lower_row + next_index)),
            out + i);
    });
  }

  void ScaleComplex(size_t pair_count, const float* z, const float* gain, float factor,
                    float* out) const override {
    ForEachVector(pair_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector scale = Splat(factor) * Load(gain + i);
      StoreInterleaved2(scale, scale, kTag, out + 2 * i);
    });
    ForEachVector(2 * pair_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      Store(Load(z + i) * Load(out + i), out + i);
    });
  }

  void ComputeRealProduct(size_t pair_count, const float* a, const float* b, float factor,
                          float* out) const override {
    ForEachVector(pair_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const size_t next_index = 2 * i + kLaneCount;
      Store(Splat(factor) * SumPairs(Load(a + 2 * i) * Load(b + 2 * i),
                                     Load(a + next_index) * Load(b + next_index)),
            out + i);
    });
  }

  void SeparateRows(std::span<const float* const> pairs, size_t length, size_t first_frequency,
                    size_t frequency_count, float* out, size_t stride) const override {
    for (size_t j = 0; j < pairs.size(); ++j) {
      const float* const prefetch_row = pairs[std::min(j + kPrefetchRowDistance, pairs.size() - 1)];
      PrefetchRange(prefetch_row + 2 * first_frequency, 2 * frequency_count);
      PrefetchRange(prefetch_row + 2 * (length - first_frequency - frequency_count + 1),
                    2 * frequency_count);
      const float* z = pairs[j] + 2 * first_frequency;
      const float* opposite_z = pairs[j] + 2 * (length - first_frequency);
      float* destination = out + 4 * j;
      const auto separate_pair = [&](const float* mirrored_z) VISFIT_INLINE_LAMBDA {
        const Float4 a = LoadFloat4(z);
        const Float4 b = LoadFloat4(mirrored_z);
        const Float4 result = Float4{a[0], a[1], a[1], a[0]} * Float4{1, 1, 1, -1} +
                              Float4{b[0], b[1], b[1], b[0]} * Float4{1, -1, 1, 1};
        std::memcpy(destination, &result, sizeof result);
        z += 2;
        opposite_z -= 2;
        destination += 2 * stride;
      };
      separate_pair(first_frequency == 0 ? z : opposite_z);
#pragma GCC unroll 4
      for (size_t k = 1; k < frequency_count; ++k) separate_pair(opposite_z);
    }
  }

  void JoinRows(std::span<const float* const> frequency_rows, size_t length, size_t row_count,
                float* out, size_t stride) const override {
    for (size_t k = 0; k < frequency_rows.size(); ++k) {
      PrefetchRange(frequency_rows[std::min(k + kPrefetchRowDistance, frequency_rows.size() - 1)],
                    2 * row_count);
      const float* const frequency_row = frequency_rows[k];
      const size_t opposite_frequency = k == 0 ? 0 : length - k;
      const auto join_pair = [=](size_t row, Float4 ab) VISFIT_INLINE_LAMBDA {
        const Float4 joined_pair = Float4{ab[0], ab[1], ab[0], ab[1]} * Float4{1, 1, 1, -1} +
                                   Float4{ab[3], ab[2], ab[3], ab[2]} * Float4{-1, 1, 1, 1};
        const double value_at_frequency = std::bit_cast<Double2>(joined_pair)[0];
        const double value_at_opposite = std::bit_cast<Double2>(joined_pair)[1];
        std::memcpy(out + row * stride + 2 * opposite_frequency, &value_at_opposite,
                    sizeof value_at_opposite);
        std::memcpy(out + row * stride + 2 * k, &value_at_frequency, sizeof value_at_frequency);
      };
#pragma GCC unroll 4
      for (size_t row = 0; row + 1 < row_count; row += 2)
        join_pair(row, LoadFloat4(frequency_row + 2 * row));
      if (row_count % 2 == 1)
        join_pair(row_count - 1,
                  Float4{frequency_row[2 * row_count - 2], frequency_row[2 * row_count - 1], 0, 0});
    }
  }
};

const ShuffleKernels* GetShuffleInstance() { return &kInstance<TargetShuffleKernels>; }

}  // namespace visfit::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace visfit::kernels {

HWY_EXPORT(GetShuffleInstance);
const ShuffleKernels& GetShuffleKernels() { return *HWY_DYNAMIC_DISPATCH(GetShuffleInstance)(); }

}  // namespace visfit::kernels
#endif
