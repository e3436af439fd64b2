#include "core/tensor/kernels/linear.h"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/linear.cc"
#include <hwy/foreach_target.h>

#include "core/tensor/kernels/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace visfit::kernels::HWY_NAMESPACE {

// Inputs are processed in groups of up to `kMaxGroupSize`, which keeps their weights and sums in
// registers.
constexpr size_t kMaxGroupSize = 4;

// Calls body(first_index, size_tag) for each group of inputs, where `size_tag` encodes the group
// size in its type.
template <typename Body>
HWY_INLINE void ForEachGroup(size_t input_count, const Body body) {
  size_t first_index = 0;
  for (; first_index + kMaxGroupSize <= input_count; first_index += kMaxGroupSize)
    body(first_index, hwy::SizeTag<kMaxGroupSize>());
  if (input_count - first_index == 3) body(first_index, hwy::SizeTag<3>());
  if (input_count - first_index == 2) body(first_index, hwy::SizeTag<2>());
  if (input_count - first_index == 1) body(first_index, hwy::SizeTag<1>());
}

template <size_t kGroupSize, typename Initializer>
HWY_INLINE void AccumulateWeightedGroup(size_t sample_count, const float* const* inputs,
                                        const float* weights, float* out,
                                        const Initializer get_initial_sum) {
  std::array<const float*, kGroupSize> row_pointers{};
  std::array<Vector, kGroupSize> weight_vectors;
  for (size_t k = 0; k < kGroupSize; ++k) {
    row_pointers[k] = inputs[k];
    weight_vectors[k] = Splat(weights[k]);
  }
  ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
    Vector sum = get_initial_sum(i);
    for (size_t k = 0; k < kGroupSize; ++k)
      sum = MulAdd(weight_vectors[k], Load(row_pointers[k] + i), sum);
    Store(sum, out + i);
  });
}

class TargetLinearKernels final : public LinearKernels {
  void ComputeWeightedSum(size_t sample_count, const float* const* inputs,
                          std::span<const float> weights, float bias, float* out) const override {
    if (weights.empty()) std::fill_n(out, sample_count, bias);
    ForEachGroup(weights.size(),
                 [&]<size_t kGroupSize>(size_t first_index, hwy::SizeTag<kGroupSize>) HWY_ATTR {
                   if (first_index == 0) {
                     AccumulateWeightedGroup<kGroupSize>(
                         sample_count, inputs, weights.data(), out,
                         [bias](size_t) VISFIT_INLINE_LAMBDA { return Splat(bias); });
                   } else {
                     AccumulateWeightedGroup<kGroupSize>(
                         sample_count, inputs + first_index, &weights[first_index], out,
                         [out](size_t i) VISFIT_INLINE_LAMBDA { return Load(out + i); });
                   }
                 });
  }

  void AccumulateDotProducts(size_t sample_count, const float* x, const float* const* inputs,
                             std::span<double> sums) const override {
    ForEachGroup(sums.size(),
                 [&]<size_t kGroupSize>(size_t first_index, hwy::SizeTag<kGroupSize>) HWY_ATTR {
                   SumOverVectors<kGroupSize>(
                       sample_count, sums.subspan(first_index), [=](size_t i) VISFIT_INLINE_LAMBDA {
                         std::array<Vector, kGroupSize> products;
                         for (size_t k = 0; k < kGroupSize; ++k)
                           products[k] = Load(x + i) * Load(inputs[first_index + k] + i);
                         return products;
                       });
                 });
  }

  void CopyNonTemporal(size_t sample_count, const float* x, float* out) const override {
    ForEachVector(sample_count,
                  [=](size_t i) VISFIT_INLINE_LAMBDA { Stream(Load(x + i), kTag, out + i); });
    hwy::FlushStream();
  }

  void AccumulateSum(size_t sample_count, const float* x, std::span<double> sums) const override {
    SumOverVectors<1>(sample_count, sums,
                      [=](size_t i) VISFIT_INLINE_LAMBDA { return std::array{Load(x + i)}; });
  }

  void AccumulateSquaredDifference(size_t sample_count, const float* a, const float* b,
                                   float* difference, std::span<double> sums) const override {
    SumOverVectors<1>(sample_count, sums, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector d = Load(a + i) - Load(b + i);
      Store(d, difference + i);
      return std::array{d * d};
    });
  }
};

const LinearKernels* GetLinearInstance() { return &kInstance<TargetLinearKernels>; }

}  // namespace visfit::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace visfit::kernels {

HWY_EXPORT(GetLinearInstance);
const LinearKernels& GetLinearKernels() { return *HWY_DYNAMIC_DISPATCH(GetLinearInstance)(); }

}  // namespace visfit::kernels
#endif
