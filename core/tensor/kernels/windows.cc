#include "core/tensor/kernels/windows.h"

#include <algorithm>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/windows.cc"
#include <hwy/foreach_target.h>

#include "core/tensor/kernels/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace visfit::kernels::HWY_NAMESPACE {

// Calls body(load_product), where load_product(row, column) returns one vector of the product of
// `factors`.
template <typename Body>
HWY_INLINE auto DispatchProduct(std::span<const Window> factors, const Body body) {
  const auto dispatch_body =
      [&]<size_t kFactorCount>(hwy::SizeTag<kFactorCount>) VISFIT_INLINE_LAMBDA {
        std::array<Window, kFactorCount> windows{};
        std::copy_n(factors.begin(), kFactorCount, windows.begin());
        return body([windows](size_t row, size_t column) VISFIT_INLINE_LAMBDA {
          Vector product = Load(windows[0].origin + row * windows[0].stride + column);
          for (size_t k = 1; k < kFactorCount; ++k)
            product *= Load(windows[k].origin + row * windows[k].stride + column);
          return product;
        });
      };
  if (factors.size() == 1) return dispatch_body(hwy::SizeTag<1>());
  return factors.size() == 2 ? dispatch_body(hwy::SizeTag<2>()) : dispatch_body(hwy::SizeTag<3>());
}

template <typename Term>
HWY_INLINE double SumOverWindow(Size size, const Term compute_term) {
  const size_t column_count = size.column_count;
  std::array<Vector, 4> sums;
  sums.fill(Splat(0));
  for (int row = 0; row < size.row_count; ++row) {
    size_t column = 0;
    for (; column + 3 * kLaneCount <= column_count; column += 3 * kLaneCount) {
      for (size_t k = 0; k < 3; ++k) sums[k] += compute_term(row, column + k * kLaneCount);
    }
    for (; column < column_count; column += kLaneCount)
      sums[3] += MaskTail(compute_term(row, column), column, column_count);
  }
  return SumLanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

class TargetWindowKernels final : public WindowKernels {
  double SumProducts(Size size, std::span<const Window> factors) const override {
    return DispatchProduct(factors, [size](const auto load_product) VISFIT_INLINE_LAMBDA {
      return SumOverWindow(size, load_product);
    });
  }

  void AddProducts(Size size, std::span<const Window> factors, float weight, float* out,
                   size_t stride) const override {
    DispatchProduct(factors, [=](const auto load_product) VISFIT_INLINE_LAMBDA {
      const size_t column_count = size.column_count;
      const size_t full_vector_end = column_count / kLaneCount * kLaneCount;
      for (int row = 0; row < size.row_count; ++row) {
        float* const output_row = out + row * stride;
        ForEachVector(full_vector_end, [=](size_t i) VISFIT_INLINE_LAMBDA {
          Store(MulAdd(Splat(weight), load_product(row, i), Load(output_row + i)), output_row + i);
        });
        if (full_vector_end < column_count)
          Store(Load(output_row + full_vector_end) +
                    MaskTail(Splat(weight) * load_product(row, full_vector_end), full_vector_end,
                             column_count),
                output_row + full_vector_end);
      }
    });
  }

  void SumRows(Size size, std::span<const Window> factors, float* sums) const override {
    DispatchProduct(factors, [=](const auto load_product) VISFIT_INLINE_LAMBDA {
      for (int row = 0; row < size.row_count; ++row)
        sums[row] = static_cast<float>(SumOverWindow(
            {1, size.column_count},
            [=](size_t, size_t column) VISFIT_INLINE_LAMBDA { return load_product(row, column); }));
    });
  }

  std::array<double, 3> ComputeMomentsAndRank(Size size, std::span<const Window> factors,
                                              float value) const override {
    std::array<Vector, 3> totals;
    totals.fill(Splat(0));
    DispatchProduct(factors, [&, column_count = static_cast<size_t>(size.column_count)](
                                 const auto load_product) VISFIT_INLINE_LAMBDA {
      for (int row = 0; row < size.row_count; ++row) {
        std::array<Vector, 3> sums;
        sums.fill(Splat(0));
        const auto accumulate_vector = [&](Vector x, Vector rank_weight) VISFIT_INLINE_LAMBDA {
          sums = {sums[0] + x, MulAdd(x, x, sums[1]),
                  sums[2] + (IfThenElseZero(x < Splat(value), rank_weight) +
                             IfThenElseZero(x <= Splat(value), rank_weight))};
        };
        size_t i = 0;
        for (; i + kLaneCount <= column_count; i += kLaneCount)
          accumulate_vector(load_product(row, i), Splat(0.5F));
        if (i < column_count)
          accumulate_vector(MaskTail(load_product(row, i), i, column_count),
                            MaskTail(Splat(0.5F), i, column_count));
        for (size_t k = 0; k < 3; ++k) totals[k] += sums[k];
      }
    });
    return {SumLanes(totals[0]), SumLanes(totals[1]), SumLanes(totals[2])};
  }

  void ComputeCrossCorrelation(Size size, Window fixed_window, Window moving_window,
                               std::span<const ptrdiff_t> offsets, double* sums) const override {
    std::vector<float> lane_sums(offsets.size() * kLaneCount);
    for (int row = 0; row < size.row_count; ++row) {
      ForEachBlock<8>(
          size.column_count, [=, totals = lane_sums.data()]<size_t kVectorCount>(
                                 size_t column, hwy::SizeTag<kVectorCount>) VISFIT_INLINE_LAMBDA {
            std::array<Vector, kVectorCount> fixed_vectors;
            for (size_t v = 0; v < kVectorCount; ++v)
              fixed_vectors[v] =
                  Load(fixed_window.origin + row * fixed_window.stride + column + v * kLaneCount);
            for (size_t k = 0; k < offsets.size(); ++k) {
              const float* const moving_row =
                  moving_window.origin + offsets[k] + row * moving_window.stride + column;
              Vector sum = fixed_vectors[0] * Load(moving_row);
              for (size_t v = 1; v < kVectorCount; ++v)
                sum = MulAdd(fixed_vectors[v], Load(moving_row + v * kLaneCount), sum);
              Store(Load(totals + k * kLaneCount) + sum, totals + k * kLaneCount);
            }
          });
    }
    for (size_t k = 0; k < offsets.size(); ++k)
      sums[k] = SumLanes(Load(&lane_sums[k * kLaneCount]));
  }

  void AddShiftedRows(size_t sample_count, const float* in, ptrdiff_t shift,
                      std::span<const ptrdiff_t> offsets, const float* weights,
                      float* out) const override {
    ForEachBlock<8>(
        sample_count,
        [=]<size_t kVectorCount>(size_t column, hwy::SizeTag<kVectorCount>) VISFIT_INLINE_LAMBDA {
          std::array<Vector, kVectorCount> sums;
          for (size_t v = 0; v < kVectorCount; ++v) sums[v] = Load(out + column + v * kLaneCount);
          for (size_t k = 0; k < offsets.size(); ++k) {
            const float* const row = in + (offsets[k] + shift) + column;
            for (size_t v = 0; v < kVectorCount; ++v)
              sums[v] = MulAdd(Splat(weights[k]), Load(row + v * kLaneCount), sums[v]);
          }
          for (size_t v = 0; v < kVectorCount; ++v) Store(sums[v], out + column + v * kLaneCount);
        });
  }
};

const WindowKernels* GetWindowInstance() { return &kInstance<TargetWindowKernels>; }

}  // namespace visfit::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace visfit::kernels {

HWY_EXPORT(GetWindowInstance);
const WindowKernels& GetWindowKernels() { return *HWY_DYNAMIC_DISPATCH(GetWindowInstance)(); }

}  // namespace visfit::kernels
#endif
