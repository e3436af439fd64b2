// Logarithms and exponentials for kernels. Highway includes this once for each instruction set.
#if defined(VISFIT_POWERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VISFIT_POWERS_INL_H
#undef VISFIT_POWERS_INL_H
#else
#define VISFIT_POWERS_INL_H
#endif

#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>

#include "core/tensor/kernels/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace visfit::kernels::HWY_NAMESPACE {

constexpr hn::RebindToSigned<Tag> kBitsTag;
constexpr int kMantissaBitCount = 23;
constexpr int32_t kMantissaMask = (1 << kMantissaBitCount) - 1;
constexpr float kLn2 = std::numbers::ln2_v<float>;
constexpr float kMinNormal = std::numeric_limits<float>::min();

// `coefficients` is ordered from the highest power to the constant term.
template <size_t kCoefficientCount>
HWY_INLINE Vector EvaluatePolynomial(
    Vector x, const float (&coefficients)[kCoefficientCount]) {  // NOLINT(*-avoid-c-arrays)
  Vector sum = Splat(coefficients[0]);
  for (size_t k = 1; k < kCoefficientCount; ++k) sum = MulAdd(sum, x, Splat(coefficients[k]));
  return sum;
}

// Powers dominate the arithmetic of image models. Highway's Log and Exp take twice as many
// operations as these functions, for last-bit accuracy that no model needs. The polynomials are
// minimax fits.

// Returns factor · log2(x) for positive normal `x`, with an approximation error of 3e-8 plus
// rounding. With x = 2^n · m and m in [√½, √2), log2(m) is an odd series in
// z = (m - 1) / (m + 1).
HWY_INLINE Vector ComputeScaledLog2(Vector x, float factor) {
  constexpr auto kSqrtHalfBits = std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);
  const auto bits = BitCast(kBitsTag, x);
  const auto n = AndNot(Set(kBitsTag, kMantissaMask), bits - Set(kBitsTag, kSqrtHalfBits));
  const Vector m = BitCast(kTag, bits - n);
  const Vector z = (m - Splat(1)) / (m + Splat(1));
  const Vector series = EvaluatePolynomial(
      z * z, {factor * 0.598975068F, factor * 0.961470775F, factor * 2.88539129F});
  return MulAdd(ConvertTo(kTag, n), Splat(factor / (1 << kMantissaBitCount)), series * z);
}

// Returns log2(x) to within 1e-5 without a division, which suffices for derivatives with respect to
// an exponent. The bit pattern of `x` is its scaled logarithm, up to a correction that depends on
// the mantissa m.
HWY_INLINE Vector ApproximateLog2(Vector x) {
  const auto bits = BitCast(kBitsTag, x);
  const Vector m = Or(BitCast(kTag, And(bits, Set(kBitsTag, kMantissaMask))), Splat(1));
  const Vector correction =
      EvaluatePolynomial(m, {-0.0256912195F, 0.275150275F, -1.26692508F, 3.28654459F, -5.34200914F,
                             5.11297616F, -2.04004373F - 127});
  return MulAdd(ConvertTo(kTag, bits), Splat(1.0F / (1 << kMantissaBitCount)), correction);
}

// Returns 2^x with a relative error of 1e-7 plus rounding. Underflows to zero, overflows to
// infinity, and propagates NaN.
HWY_INLINE Vector ComputeExp2(Vector x) {
  // Adding this constant rounds to an integer, and leaves that integer plus the exponent bias in
  // the low bits.
  const Vector rounding_bias = Splat(1.5F * (1 << kMantissaBitCount) + 127);
  const Vector clamped_x = Min(Splat(128), Max(Splat(-127), x));
  const Vector biased_exponent = clamped_x + rounding_bias;
  const Vector series = EvaluatePolynomial(
      x - (biased_exponent - rounding_bias),
      {0.00132647352F, 0.00967151753F, 0.0555073377F, 0.24022242F, 0.693146978F, 1});
  return series *
         BitCast(kTag, hn::ShiftLeft<kMantissaBitCount>(BitCast(kBitsTag, biased_exponent)));
}

}  // namespace visfit::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
