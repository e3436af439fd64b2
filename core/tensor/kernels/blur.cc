#include "core/tensor/kernels/blur.h"

#include <algorithm>

#include "core/tensor/mirror_padding.h"
#include "core/tensor/strip_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/blur.cc"
#include <hwy/foreach_target.h>

#include "core/tensor/kernels/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace visfit::kernels::HWY_NAMESPACE {

// The taps of a filter and, if `kFilterCount` is 2, their derivatives.
template <size_t kFilterCount>
struct FilterTaps {
  std::array<const float*, kFilterCount> filters;
  ptrdiff_t radius;
};

// Filters `row_pointers[0]` and `row_pointers[1]` vertically. Processing both together halves the
// loads, because one row's neighbor at distance k is the other's neighbor at distance k - 1.
template <size_t kFilterCount>
HWY_INLINE void ConvolveVertical(const float* const* row_pointers,
                                 const FilterTaps<kFilterCount> taps, size_t column_count,
                                 const std::array<std::array<float*, kFilterCount>, 2> out) {
  ForEachBlock<kLaneCount == 16 && kFilterCount == 1 ? 4 : 2>(
      column_count,
      [=]<size_t kVectorCount>(size_t column, hwy::SizeTag<kVectorCount>) VISFIT_INLINE_LAMBDA {
        std::array<Vector, kVectorCount> samples_above;
        std::array<Vector, kVectorCount> samples_below;
        std::array<std::array<Vector, kVectorCount>, kFilterCount> upper_row_sums;
        std::array<std::array<Vector, kVectorCount>, kFilterCount> lower_row_sums;
        for (size_t v = 0; v < kVectorCount; ++v) {
          samples_above[v] = Load(row_pointers[0] + column + v * kLaneCount);
          samples_below[v] = Load(row_pointers[1] + column + v * kLaneCount);
          for (size_t f = 0; f < kFilterCount; ++f) {
            upper_row_sums[f][v] = Splat(taps.filters[f][0]) * samples_above[v];
            lower_row_sums[f][v] = Splat(taps.filters[f][0]) * samples_below[v];
          }
        }
        for (ptrdiff_t k = 1; k <= taps.radius; ++k) {
          for (size_t v = 0; v < kVectorCount; ++v) {
            const Vector next_samples_above = Load(row_pointers[-k] + column + v * kLaneCount);
            const Vector next_samples_below = Load(row_pointers[k + 1] + column + v * kLaneCount);
            for (size_t f = 0; f < kFilterCount; ++f) {
              upper_row_sums[f][v] =
                  MulAdd(Splat(taps.filters[f][k]), next_samples_above + samples_below[v],
                         upper_row_sums[f][v]);
              lower_row_sums[f][v] =
                  MulAdd(Splat(taps.filters[f][k]), samples_above[v] + next_samples_below,
                         lower_row_sums[f][v]);
            }
            samples_above[v] = next_samples_above;
            samples_below[v] = next_samples_below;
          }
        }
        for (size_t f = 0; f < kFilterCount; ++f) {
          for (size_t v = 0; v < kVectorCount; ++v) {
            Store(upper_row_sums[f][v], out[0][f] + column + v * kLaneCount);
            Store(lower_row_sums[f][v], out[1][f] + column + v * kLaneCount);
          }
        }
      });
}

// Filters `in[0]` horizontally, and halves the first and last output if `halve_edges` is set. If
// `kFilterCount` is 2, returns the dot product of `weights` with the derivative of the output,
// which is `in[0]` filtered by the tap derivatives plus `in[1]` filtered by the taps. Otherwise
// returns 0.
template <size_t kFilterCount>
HWY_INLINE double ConvolveHorizontal(const std::array<float*, kFilterCount> in,
                                     const FilterTaps<kFilterCount> taps, size_t column_count,
                                     bool halve_edges, float* out, const float* weights) {
  Vector dot_product = Splat(0);
  ForEachBlock<4>(column_count, [=, &dot_product]<size_t kVectorCount>(
                                    size_t column,
                                    hwy::SizeTag<kVectorCount>) VISFIT_INLINE_LAMBDA {
    std::array<Vector, kVectorCount> sums;
    std::array<Vector, kVectorCount> derivatives;
    for (size_t v = 0; v < kVectorCount; ++v) {
      const size_t index = column + v * kLaneCount;
      sums[v] = Splat(taps.filters[0][0]) * Load(in[0] + index);
      if constexpr (kFilterCount == 2) {
        derivatives[v] = MulAdd(Splat(taps.filters[1][0]), Load(in[0] + index),
                                Splat(taps.filters[0][0]) * Load(in[1] + index));
      }
    }
    for (ptrdiff_t k = 1; k <= taps.radius; ++k) {
      for (size_t v = 0; v < kVectorCount; ++v) {
        const auto sum_symmetric_pair = [=](const float* row) VISFIT_INLINE_LAMBDA {
          return Load(row + column + v * kLaneCount - k) + Load(row + column + v * kLaneCount + k);
        };
        sums[v] = MulAdd(Splat(taps.filters[0][k]), sum_symmetric_pair(in[0]), sums[v]);
        if constexpr (kFilterCount == 2) {
          derivatives[v] =
              MulAdd(Splat(taps.filters[1][k]), sum_symmetric_pair(in[0]), derivatives[v]);
          derivatives[v] =
              MulAdd(Splat(taps.filters[0][k]), sum_symmetric_pair(in[1]), derivatives[v]);
        }
      }
    }
    const auto scale_lanes = [&](size_t v, Vector factors) VISFIT_INLINE_LAMBDA {
      sums[v] *= factors;
      if constexpr (kFilterCount == 2) derivatives[v] *= factors;
    };
    if (halve_edges && column == 0)
      scale_lanes(0, IfThenElse(FirstN(kTag, 1), Splat(0.5F), Splat(1)));
    if (const size_t last_vector_column = column + (kVectorCount - 1) * kLaneCount;
        halve_edges && last_vector_column + kLaneCount >= column_count) {
      scale_lanes(kVectorCount - 1, IfThenElse(FirstN(kTag, column_count - 1 - last_vector_column),
                                               Splat(1), Splat(0.5F)));
    }
    Vector block_dot_product = Splat(0);
    for (size_t v = 0; v < kVectorCount; ++v) {
      const size_t index = column + v * kLaneCount;
      if constexpr (kFilterCount == 2) {
        const Vector term = derivatives[v] * Load(weights + index);
        block_dot_product += v + 1 == kVectorCount && index + kLaneCount > column_count
                                 ? MaskTail(term, index, column_count)
                                 : term;
      }
      Store(sums[v], out + index);
    }
    dot_product += block_dot_product;
  });
  return kFilterCount == 2 ? SumLanes(dot_product) : 0;
}

template <bool kIsAdjoint, size_t kFilterCount>
void BlurRows(const BlurKernels::Arguments arguments, const FilterTaps<kFilterCount> taps,
              const float* weights, std::span<double> sums) {
  const int column_count = arguments.size.column_count;
  const int radius = static_cast<int>(taps.radius);
  const size_t left_padding =
      (radius / kPaddingSampleCount + 1) * size_t{kPaddingSampleCount};  // Keeps the rows aligned.
  const size_t stride =
      2 * left_padding + (column_count / kPaddingSampleCount + 1) * size_t{kPaddingSampleCount};
  const ScratchBuffer scratch(2 * kFilterCount * stride);
  std::array<std::array<float*, kFilterCount>, 2> intermediate_rows{};
  for (size_t i = 0; i < 2 * kFilterCount; ++i)
    intermediate_rows[i % 2][i / 2] = scratch.data() + i * stride + left_padding;
  const bool scales_edges = kIsAdjoint && column_count > 1;

  for (int top_row = 0; top_row < arguments.size.row_count; top_row += 2) {
    ConvolveVertical(arguments.row_pointers + top_row, taps, column_count, intermediate_rows);
    for (const auto& filtered_rows : intermediate_rows) {
      for (float* const row : filtered_rows) {
        if (scales_edges) {
          for (const int edge_column : {0, column_count - 1}) row[edge_column] *= 2;
        }
        PadRowByMirroring(row, column_count, radius);
      }
    }
    for (int row = top_row; row < std::min(top_row + 2, arguments.size.row_count); ++row) {
      const size_t first_sample_index = Size{row, column_count}.GetArea();
      const double sum =
          ConvolveHorizontal(intermediate_rows[row - top_row], taps, column_count, scales_edges,
                             arguments.out + first_sample_index,
                             kFilterCount == 2 ? weights + first_sample_index : nullptr);
      if constexpr (kFilterCount == 2) sums[row] += sum;
    }
  }
}

class TargetBlurKernels final : public BlurKernels {
  void ApplyBlur(const Arguments& arguments) const override {
    BlurRows</*kIsAdjoint=*/false, 1>(
        arguments, {{arguments.taps.data()}, std::ssize(arguments.taps) - 1}, nullptr, {});
  }
  void ApplyAdjoint(const Arguments& arguments) const override {
    BlurRows</*kIsAdjoint=*/true, 1>(
        arguments, {{arguments.taps.data()}, std::ssize(arguments.taps) - 1}, nullptr, {});
  }
  void ApplyAdjointWithDerivatives(const Arguments& arguments, const float* tap_derivatives,
                                   const float* weights, std::span<double> sums) const override {
    BlurRows</*kIsAdjoint=*/true, 2>(
        arguments, {{arguments.taps.data(), tap_derivatives}, std::ssize(arguments.taps) - 1},
        weights, sums);
  }
};

const BlurKernels* GetBlurInstance() { return &kInstance<TargetBlurKernels>; }

}  // namespace visfit::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace visfit::kernels {

HWY_EXPORT(GetBlurInstance);
const BlurKernels& GetBlurKernels() { return *HWY_DYNAMIC_DISPATCH(GetBlurInstance)(); }

}  // namespace visfit::kernels
#endif
