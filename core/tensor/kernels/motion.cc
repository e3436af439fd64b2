#include "core/tensor/kernels/motion.h"

#include <algorithm>
#include <numbers>

#include "core/tensor/strip_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/motion.cc"
#include <hwy/foreach_target.h>

#include "core/tensor/kernels/powers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace visfit::kernels::HWY_NAMESPACE {

class TargetMotionKernels final : public MotionKernels {
  void RelaxRow(size_t column_count, std::array<const float*, 3> gradients,
                FlowComponentRows horizontal, FlowComponentRows vertical) const override {
    ForEachVector(column_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const auto average_neighbors = [i](const FlowComponentRows& component) VISFIT_INLINE_LAMBDA {
        return Splat(0.25F) * ((Load(component.above + i) + Load(component.below + i)) +
                               (Load(component.row + i - 1) + Load(component.row + i + 1)));
      };
      const Vector u = average_neighbors(horizontal);
      const Vector v = average_neighbors(vertical);
      const Vector gradient_x = Load(gradients[0] + i);
      const Vector gradient_y = Load(gradients[1] + i);
      const Vector residual = MulAdd(gradient_x, u, MulAdd(gradient_y, v, Load(gradients[2] + i)));
      Store(NegMulAdd(gradient_x, residual, u), horizontal.out + i);
      Store(NegMulAdd(gradient_y, residual, v), vertical.out + i);
    });
  }

  void ComputeCellSums(Size size, const float* x, const float* weights,
                       float* sums) const override {
    for (int cell = 0; cell < size.row_count; ++cell, x += size.column_count) {
      Vector total = Splat(0);
      ForEachVector(size.column_count, [&](size_t i) VISFIT_INLINE_LAMBDA {
        total = MulAdd(Load(weights + i), Load(x + i), total);
      });
      sums[cell] = static_cast<float>(SumLanes(total));
    }
  }

  void ShiftAndScale(Size size, float* x, const float* shifts, const float* scales,
                     float min_value) const override {
    for (int cell = 0; cell < size.row_count; ++cell, x += size.column_count) {
      ForEachVector(size.column_count, [=, shift = shifts[cell],
                                        scale = scales[cell]](size_t i) VISFIT_INLINE_LAMBDA {
        Store(Max(Splat(min_value), (Load(x + i) + Splat(shift)) * Splat(scale)), x + i);
      });
    }
  }

  // Each ring is unrolled into three consecutive copies, so that the filter needs no wraparound. A
  // whole batch is unrolled before it is filtered, because a load that spans two recent stores
  // causes a store-forwarding stall.
  void FilterRings(Size size, int direction_count, std::span<const float> taps, const float* x,
                   float* out) const override {
    constexpr size_t kBatchSize = 32;
    const size_t ring_length = direction_count;
    const ScratchBuffer unrolled_rings(kBatchSize * 3 * ring_length);
    for (size_t first_sample_index = 0; first_sample_index < size.GetArea();
         first_sample_index += kBatchSize * ring_length) {
      const size_t ring_count =
          std::min(kBatchSize, (size.GetArea() - first_sample_index) / ring_length);
      for (size_t ring = 0; ring < ring_count; ++ring) {
        ForEachVector(ring_length, [&](size_t i) VISFIT_INLINE_LAMBDA {
          const Vector value = Load(x + first_sample_index + ring * ring_length + i);
          for (size_t copy_index = 0; copy_index < 3; ++copy_index)
            Store(value, unrolled_rings.data() + (3 * ring + copy_index) * ring_length + i);
        });
      }
      for (size_t ring = 0; ring < ring_count; ++ring) {
        ForEachVector(ring_length, [&](size_t i) VISFIT_INLINE_LAMBDA {
          const float* const center = unrolled_rings.data() + (3 * ring + 1) * ring_length + i;
          Vector sum = Splat(taps[0]) * Load(center);
          for (size_t k = 1; k < taps.size(); ++k)
            sum = MulAdd(Splat(taps[k]), Load(center - k) + Load(center + k), sum);
          Store(sum, out + first_sample_index + ring * ring_length + i);
        });
      }
    }
  }

  void MixRings(Size size, int direction_count, const float* matrix, const float* x,
                float* out) const override {
    constexpr size_t kVectorCount = 16 / kLaneCount;
    const size_t ring_length = direction_count;
    const size_t ring_count = size.column_count / ring_length;
    for (int cell = 0; cell < size.row_count;
         ++cell, x += size.column_count, out += size.column_count) {
      for (size_t ring = 0; ring < ring_count; ++ring) {
        for (size_t i = 0; i < ring_length; i += kVectorCount * kLaneCount) {
          std::array<Vector, kVectorCount> sums;
          sums.fill(Splat(0));
          for (size_t source_ring = 0; source_ring < ring_count; ++source_ring) {
            for (size_t v = 0; v < kVectorCount; ++v)
              sums[v] = MulAdd(Splat(matrix[ring * ring_count + source_ring]),
                               Load(x + source_ring * ring_length + i + v * kLaneCount), sums[v]);
          }
          for (size_t v = 0; v < kVectorCount; ++v)
            Store(sums[v], out + ring * ring_length + i + v * kLaneCount);
        }
      }
    }
  }

  void ApplyLogistic(size_t sample_count, float* x) const override {
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      Store(Splat(1) / (Splat(1) + ComputeExp2(Splat(-std::numbers::log2e_v<float>) * Load(x + i))),
            x + i);
    });
  }
};

const MotionKernels* GetMotionInstance() { return &kInstance<TargetMotionKernels>; }

}  // namespace visfit::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace visfit::kernels {

HWY_EXPORT(GetMotionInstance);
const MotionKernels& GetMotionKernels() { return *HWY_DYNAMIC_DISPATCH(GetMotionInstance)(); }

}  // namespace visfit::kernels
#endif
