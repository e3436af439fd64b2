#include "core/tensor/kernels/oriented.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/oriented.cc"
#include <hwy/foreach_target.h>

#include "core/tensor/kernels/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace visfit::kernels::HWY_NAMESPACE {

using StencilVectors = std::array<Vector, 5>;
using BandVectors = std::array<Vector, 4>;
using MixArguments = OrientedKernels::MixArguments;

HWY_INLINE StencilVectors LoadVerticalStencil(const OrientedKernels::FiveRows& row_pointers,
                                              size_t i) {
  return {Load(row_pointers[0] + i), Load(row_pointers[1] + i), Load(row_pointers[2] + i),
          Load(row_pointers[3] + i), Load(row_pointers[4] + i)};
}

HWY_INLINE StencilVectors LoadHorizontalStencil(const float* center) {
  return {Load(center - 2), Load(center - 1), Load(center), Load(center + 1), Load(center + 2)};
}

// The unnormalized filters (1, 4, 6, 4, 1), (-1, -2, 0, 2, 1) and (1, 0, -2, 0, 1). Their divisors
// are 16, 8 and 4, so each separable pair that forms a second derivative is divided by 64.
HWY_INLINE Vector ApplyBinomialFilter(const StencilVectors& x) {
  return MulAdd(Splat(6), x[2], MulAdd(Splat(4), x[1] + x[3], x[0] + x[4]));
}
HWY_INLINE Vector ApplyFirstDerivativeFilter(const StencilVectors& x) {
  return MulAdd(Splat(2), x[3] - x[1], x[4] - x[0]);
}
HWY_INLINE Vector ApplySecondDerivativeFilter(const StencilVectors& x) {
  return NegMulAdd(Splat(2), x[2], x[0] + x[4]);
}
constexpr float kFilterNormalization = 1.0F / 64;

HWY_INLINE BandVectors LoadBands(const OrientedKernels::BandRows<const float>& bands, size_t i) {
  return {Load(bands[0] + i), Load(bands[1] + i), Load(bands[2] + i), Load(bands[3] + i)};
}

HWY_INLINE BandVectors MixOrientations(const BandVectors& x, const std::array<float, 3>& weights) {
  const std::array adjacent_sums = {Splat(weights[1]) * (x[1] + x[3]),
                                    Splat(weights[1]) * (x[0] + x[2])};
  BandVectors mixed_bands;
  for (size_t k = 0; k < 4; ++k) {
    mixed_bands[k] =
        MulAdd(Splat(weights[0]), x[k], MulAdd(Splat(weights[2]), x[k ^ 2], adjacent_sums[k % 2]));
  }
  return mixed_bands;
}

HWY_INLINE Vector ComputeBandDotProduct(const BandVectors& a, const BandVectors& b) {
  return MulAdd(a[0], b[0], MulAdd(a[1], b[1], MulAdd(a[2], b[2], a[3] * b[3])));
}

template <size_t kScaleCount, bool kHasDerivatives>
void MixScales(size_t sample_count, const MixArguments& arguments,
               OrientedKernels::BandRows<float> out, OrientedKernels::BandRows<const float> weights,
               std::span<double> sums) {
  std::array<OrientedKernels::BandRows<const float>, kScaleCount> scales{};
  std::copy_n(arguments.scales.begin(), kScaleCount, scales.begin());
  const auto body = [=, scale_weights = arguments.scale_weights,
                     orientation_weights =
                         arguments.orientation_weights](size_t i) VISFIT_INLINE_LAMBDA {
    std::array<Vector, 3 + kScaleCount> derivatives;
    const BandVectors dot_weights = kHasDerivatives ? LoadBands(weights, i) : BandVectors{};
    const BandVectors mixed_dot_weights = MixOrientations(dot_weights, orientation_weights);
    BandVectors sum;
    for (size_t scale_index = 0; scale_index < kScaleCount; ++scale_index) {
      const BandVectors x = LoadBands(scales[scale_index], i);
      const Vector weight = Splat(scale_weights[scale_index]);
      for (size_t k = 0; k < 4; ++k)
        sum[k] = scale_index == 0 ? weight * x[k] : MulAdd(weight, x[k], sum[k]);
      derivatives[3 + scale_index] = ComputeBandDotProduct(x, mixed_dot_weights);
    }
    const BandVectors mixed_bands = MixOrientations(sum, orientation_weights);
    for (size_t k = 0; k < 4; ++k) Store(mixed_bands[k], out[k] + i);
    derivatives[0] = ComputeBandDotProduct(sum, dot_weights);
    derivatives[1] = MulAdd(sum[0] + sum[2], dot_weights[1] + dot_weights[3],
                            (sum[1] + sum[3]) * (dot_weights[0] + dot_weights[2]));
    derivatives[2] = ComputeBandDotProduct({sum[2], sum[3], sum[0], sum[1]}, dot_weights);
    return derivatives;
  };
  if constexpr (kHasDerivatives) {
    SumOverVectors<3 + kScaleCount>(sample_count, sums, body);
  } else {
    ForEachVector(sample_count, body);
  }
}

template <bool kHasDerivatives>
constexpr std::array kMixFunctions = {MixScales<1, kHasDerivatives>, MixScales<2, kHasDerivatives>,
                                      MixScales<3, kHasDerivatives>};

class TargetOrientedKernels final : public OrientedKernels {
  void FilterDerivativesVertical(size_t sample_count, FiveRows x,
                                 IntermediateRows intermediate_rows) const override {
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const StencilVectors column = LoadVerticalStencil(x, i);
      Store(ApplyBinomialFilter(column), intermediate_rows[0] + i);
      Store(ApplyFirstDerivativeFilter(column), intermediate_rows[1] + i);
      Store(ApplySecondDerivativeFilter(column), intermediate_rows[2] + i);
    });
  }

  void FilterDerivativesHorizontal(size_t sample_count, IntermediateRows intermediate_rows,
                                   BandRows<float> bands) const override {
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector xx =
          ApplySecondDerivativeFilter(LoadHorizontalStencil(intermediate_rows[0] + i)) *
          Splat(kFilterNormalization);
      const Vector xy =
          ApplyFirstDerivativeFilter(LoadHorizontalStencil(intermediate_rows[1] + i)) *
          Splat(kFilterNormalization);
      const Vector yy = ApplyBinomialFilter(LoadHorizontalStencil(intermediate_rows[2] + i)) *
                        Splat(kFilterNormalization);
      Store(xx, bands[0] + i);
      Store(MulAdd(xx + yy, Splat(0.5F), xy), bands[1] + i);
      Store(yy, bands[2] + i);
      Store(MulSub(xx + yy, Splat(0.5F), xy), bands[3] + i);
    });
  }

  // Transposition negates the first-derivative filter in both passes, so the signs cancel.
  void FilterAdjointVertical(size_t sample_count, const std::array<FiveRows, 4>& band_adjoints,
                             IntermediateRows intermediate_rows) const override {
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      StencilVectors xx;
      StencilVectors xy;
      StencilVectors yy;
      for (size_t k = 0; k < 5; ++k) {
        const Vector adjoint_45 = Load(band_adjoints[1][k] + i);
        const Vector adjoint_135 = Load(band_adjoints[3][k] + i);
        xx[k] = MulAdd(adjoint_45 + adjoint_135, Splat(0.5F), Load(band_adjoints[0][k] + i));
        xy[k] = adjoint_45 - adjoint_135;
        yy[k] = MulAdd(adjoint_45 + adjoint_135, Splat(0.5F), Load(band_adjoints[2][k] + i));
      }
      Store(ApplyBinomialFilter(xx), intermediate_rows[0] + i);
      Store(ApplyFirstDerivativeFilter(xy), intermediate_rows[1] + i);
      Store(ApplySecondDerivativeFilter(yy), intermediate_rows[2] + i);
    });
  }

  void FilterAdjointHorizontal(size_t sample_count, IntermediateRows intermediate_rows,
                               float* x_adjoint) const override {
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector sum =
          ApplySecondDerivativeFilter(LoadHorizontalStencil(intermediate_rows[0] + i)) +
          ApplyFirstDerivativeFilter(LoadHorizontalStencil(intermediate_rows[1] + i)) +
          ApplyBinomialFilter(LoadHorizontalStencil(intermediate_rows[2] + i));
      Store(sum * Splat(kFilterNormalization), x_adjoint + i);
    });
  }

  void MixBands(size_t sample_count, const MixArguments& arguments,
                BandRows<float> out) const override {
    kMixFunctions</*kHasDerivatives=*/false>.at(arguments.scales.size() - 1)(
        sample_count, arguments, out, {}, {});
  }

  void MixBandsWithDerivatives(size_t sample_count, const MixArguments& arguments,
                               BandRows<float> out, BandRows<const float> weights,
                               std::span<double> sums) const override {
    kMixFunctions</*kHasDerivatives=*/true>.at(arguments.scales.size() - 1)(sample_count, arguments,
                                                                            out, weights, sums);
  }
};

const OrientedKernels* GetOrientedInstance() { return &kInstance<TargetOrientedKernels>; }

}  // namespace visfit::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace visfit::kernels {

HWY_EXPORT(GetOrientedInstance);
const OrientedKernels& GetOrientedKernels() { return *HWY_DYNAMIC_DISPATCH(GetOrientedInstance)(); }

}  // namespace visfit::kernels
#endif
