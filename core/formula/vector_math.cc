#include "core/formula/vector_math.h"

#include <algorithm>
#include <array>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/formula/vector_math.cc"
#include <hwy/foreach_target.h>
// These two headers must follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace visfit::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<double>;
using Vector = hn::Vec<Tag>;
constexpr size_t kLaneCount = hn::MaxLanes(Tag());

// Writes `Function` of x[i] to output[i] for i < `count`. For NaN and for magnitudes above
// `Function::kMaxSimdMagnitude`, Highway returns finite but incorrect results, so the C library
// computes those elements.
template <typename Function>
void EvaluateElementwise(const double* x, size_t count, double* output) {
  const Tag tag;
  for (size_t offset = 0; offset < count; offset += kLaneCount) {
    const size_t lane_count = std::min(kLaneCount, count - offset);
    Vector input = lane_count == kLaneCount ? hn::LoadU(tag, x + offset) : hn::Set(tag, x[offset]);
    std::array<double, kLaneCount> tail_buffer{};
    if (lane_count != 1 && lane_count != kLaneCount) {
      std::copy_n(x + offset, lane_count, tail_buffer.begin());
      input = hn::LoadU(tag, tail_buffer.data());
    }
    hn::StoreU(Function::EvaluateSimd(input), tag,
               lane_count == kLaneCount ? output + offset : tail_buffer.data());
    for (size_t i = 0; i < lane_count && lane_count < kLaneCount; ++i)
      output[offset + i] = tail_buffer[i];
    if (hn::AllTrue(tag, hn::Le(hn::Abs(input), hn::Set(tag, Function::kMaxSimdMagnitude))))
      continue;
    for (size_t i = offset; i < offset + lane_count; ++i) {
      if (!(std::abs(x[i]) <= Function::kMaxSimdMagnitude))
        output[i] = Function::EvaluateScalar(x[i]);
    }
  }
}

struct Exponential {
  static constexpr double kMaxSimdMagnitude = 700;
  static Vector EvaluateSimd(Vector x) { return hn::Exp(Tag(), x); }
  // std::exp is slow when it underflows.
  static double EvaluateScalar(double x) { return x < -746 ? 0 : std::exp(x); }
};

struct Sine {
  static constexpr double kMaxSimdMagnitude = 39000;
  static Vector EvaluateSimd(Vector x) { return hn::Sin(Tag(), x); }
  static double EvaluateScalar(double x) { return std::sin(x); }
};

struct Cosine {
  static constexpr double kMaxSimdMagnitude = 39000;
  static Vector EvaluateSimd(Vector x) { return hn::Cos(Tag(), x); }
  static double EvaluateScalar(double x) { return std::cos(x); }
};

void ComputeExpKernel(const double* x, size_t count, double* output) {
  EvaluateElementwise<Exponential>(x, count, output);
}
void ComputeSinKernel(const double* x, size_t count, double* output) {
  EvaluateElementwise<Sine>(x, count, output);
}
void ComputeCosKernel(const double* x, size_t count, double* output) {
  EvaluateElementwise<Cosine>(x, count, output);
}

}  // namespace visfit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace visfit {

HWY_EXPORT(ComputeExpKernel);
HWY_EXPORT(ComputeSinKernel);
HWY_EXPORT(ComputeCosKernel);

void VectorizedExp(const double* x, size_t count, double* output) {
  HWY_DYNAMIC_DISPATCH(ComputeExpKernel)(x, count, output);
}
void VectorizedSin(const double* x, size_t count, double* output) {
  HWY_DYNAMIC_DISPATCH(ComputeSinKernel)(x, count, output);
}
void VectorizedCos(const double* x, size_t count, double* output) {
  HWY_DYNAMIC_DISPATCH(ComputeCosKernel)(x, count, output);
}

}  // namespace visfit
#endif
