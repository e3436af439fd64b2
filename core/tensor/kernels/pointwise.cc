#include "core/tensor/kernels/pointwise.h"

#include <cmath>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/pointwise.cc"
#include <hwy/foreach_target.h>

#include "core/tensor/kernels/powers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace visfit::kernels::HWY_NAMESPACE {

// One SIMD vector of a ratio.
class RatioVector {
 public:
  HWY_INLINE RatioVector(const PointwiseKernels::RatioArguments& ratio, size_t i)
      : gain_(Splat(ratio.gain)),
        reciprocal_(Splat(1) / (Splat(ratio.offset) + Load(ratio.denominator + i))),
        quotient_(Load(ratio.numerator + i) * reciprocal_) {}

  HWY_INLINE Vector GetValue() const { return gain_ * quotient_; }

  // Stores the input adjoints, using `gain` instead of the ratio's gain. Returns `output_adjoint`
  // times the derivative with respect to the gain, and the adjoint of the offset.
  HWY_INLINE std::array<Vector, 2> Backpropagate(Vector output_adjoint, float gain,
                                                 float* numerator_adjoint,
                                                 float* denominator_adjoint) const {
    const Vector scaled_adjoint = output_adjoint * (reciprocal_ * Splat(gain));
    const Vector divisor_adjoint = NegMulAdd(scaled_adjoint, quotient_, Splat(0));
    Store(scaled_adjoint, numerator_adjoint);
    Store(divisor_adjoint, denominator_adjoint);
    return {output_adjoint * quotient_, divisor_adjoint};
  }

 private:
  Vector gain_;
  Vector reciprocal_;
  Vector quotient_;
};

class TargetPointwiseKernels final : public PointwiseKernels {
  void MultiplySamples(size_t sample_count, const float* a, const float* b,
                       float* out) const override {
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      Store(Load(a + i) * Load(b + i), out + i);
    });
  }

  void ApplyGate(size_t sample_count, const float* x, const float* gate,
                 float* out) const override {
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector gate_value = Load(gate + i);
      Store(IfThenElse(gate_value > Splat(0), Load(x + i), gate_value * Splat(0)), out + i);
    });
  }

  void ComputeRatio(size_t sample_count, RatioArguments ratio, float* out) const override {
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      Store(RatioVector(ratio, i).GetValue(), out + i);
    });
  }

  void ComputeRatioAdjoint(size_t sample_count, RatioArguments ratio, const float* output_adjoint,
                           float factor, float* numerator_adjoint, float* denominator_adjoint,
                           std::span<double> sums) const override {
    std::array<double, 2> derivatives{};
    SumOverVectors<2>(sample_count, derivatives, [=](size_t i) VISFIT_INLINE_LAMBDA {
      return RatioVector(ratio, i).Backpropagate(Load(output_adjoint + i), factor * ratio.gain,
                                                 numerator_adjoint + i, denominator_adjoint + i);
    });
    sums[0] += factor * derivatives[0];
    sums[1] += derivatives[1];
  }

  void AccumulateSquaredDifferenceFromRatio(size_t sample_count, const float* a,
                                            RatioArguments ratio, float factor, float* difference,
                                            float* numerator_adjoint, float* denominator_adjoint,
                                            std::span<double> sums) const override {
    std::array<double, 3> totals{};
    SumOverVectors<3>(sample_count, totals, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const RatioVector b(ratio, i);
      const Vector d = Load(a + i) - b.GetValue();
      Store(d, difference + i);
      const auto [gain_adjoint, offset_adjoint] =
          b.Backpropagate(d, factor * ratio.gain, numerator_adjoint + i, denominator_adjoint + i);
      return std::array{d * d, gain_adjoint, offset_adjoint};
    });
    sums[0] += totals[0];
    sums[1] += factor * totals[1];
    sums[2] += totals[2];
  }

  void ComputeExponential(size_t sample_count, const float* x, float factor,
                          float* out) const override {
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      Store(ComputeExp2(Splat(factor / kLn2) * Load(x + i)), out + i);
    });
  }

  // The power kernels compute the logarithm in a separate loop, because the CPU pipelines short
  // loops better, and hold it temporarily in an output buffer.
  void ComputePower(size_t sample_count, const float* x, float exponent, float negative_base_value,
                    float* power) const override {
    const float zero_base_value = std::pow(0.0F, exponent);
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      Store(ComputeScaledLog2(Load(x + i), exponent), power + i);
    });
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector base = Load(x + i);
      const Vector result = IfThenElse(base < Splat(kMinNormal), Splat(zero_base_value),
                                       ComputeExp2(Load(power + i)));
      Store(IfThenElse(base < Splat(0), Splat(negative_base_value), MulAdd(base, Splat(0), result)),
            power + i);
    });
  }

  void ComputePowerAdjoint(size_t sample_count, const float* x, float exponent, const float* power,
                           const float* output_adjoint, float* x_adjoint,
                           std::span<double> sums) const override {
    SumOverVectors<1>(sample_count, sums, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector log_x = ComputeScaledLog2(Load(x + i), kLn2);
      const Vector log_adjoint = Load(output_adjoint + i) * Load(power + i);
      Store(Splat(exponent) * log_adjoint / Max(Load(x + i), Splat(kMinNormal)), x_adjoint + i);
      return std::array{log_adjoint * log_x};
    });
  }

  void ComputeSignedPower(size_t sample_count, SignedPowerArguments arguments, float* drive,
                          float* energy) const override {
    const float epsilon_squared = arguments.epsilon * arguments.epsilon;
    const float squared_magnitude_exponent = (arguments.exponent - 1) / 2;
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector y = Load(arguments.y + i);
      Store(ComputeScaledLog2(MulAdd(y, y, Splat(epsilon_squared)), squared_magnitude_exponent),
            drive + i);
    });
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector y = Load(arguments.y + i);
      const Vector gain = ComputeExp2(Load(drive + i));  // m^(exponent − 1)
      Store(y * gain, drive + i);
      Store(Sqrt(MulAdd(y, y, Splat(epsilon_squared))) * gain, energy + i);
    });
  }

  void ComputeSignedPowerAdjoint(size_t sample_count, SignedPowerArguments arguments,
                                 const float* energy, const float* drive_adjoint,
                                 const float* energy_adjoint, float* y_adjoint,
                                 std::span<double> sums) const override {
    const float epsilon_squared = arguments.epsilon * arguments.epsilon;
    std::array<double, 1> log2_weighted_sum{};
    SumOverVectors<1>(sample_count, log2_weighted_sum, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector y = Load(arguments.y + i);
      const Vector square = MulAdd(y, y, Splat(epsilon_squared));
      const Vector inverse_magnitude = Splat(1) / Sqrt(square);
      const Vector sign = y * inverse_magnitude;
      const Vector e = Load(energy + i);
      const Vector signed_drive_adjoint = Load(drive_adjoint + i) * sign;
      const Vector total_energy_adjoint = Load(energy_adjoint + i) + signed_drive_adjoint;
      const Vector magnitude_term =
          MulSub(Splat(arguments.exponent), total_energy_adjoint, signed_drive_adjoint);
      Store(MulAdd(magnitude_term, sign, Load(drive_adjoint + i)) * (e * inverse_magnitude),
            y_adjoint + i);
      return std::array{total_energy_adjoint * e * ApproximateLog2(square)};
    });
    sums[0] += log2_weighted_sum[0] * kLn2 / 2;
  }

  // The step size and momentum are optimal for feedback derivatives in [0, stiffness] (Polyak
  // 1964).
  void TakeRelaxationStep(size_t sample_count, RelaxationArguments arguments, float* next_x,
                          std::span<double> sums) const override {
    SumOverVectors<2>(sample_count, sums, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector x = Load(arguments.x + i);
      const Vector target = Load(arguments.target + i);
      const Vector feedback = Load(arguments.feedback + i);
      const Vector residual = target - feedback - x;
      const Vector max_eigenvalue = Splat(1) + Load(arguments.stiffness + i);
      if (arguments.previous_x == nullptr) {
        Store(x + residual / max_eigenvalue, next_x + i);
      } else {
        const Vector step_size_root = Splat(2) / (Splat(1) + Sqrt(max_eigenvalue));
        const Vector momentum = (Splat(1) - step_size_root) * (Splat(1) - step_size_root);
        Store(MulAdd(momentum, x - Load(arguments.previous_x + i),
                     MulAdd(step_size_root * step_size_root, residual, x)),
              next_x + i);
      }
      return std::array{residual * residual, MulAdd(target, target, feedback * feedback)};
    });
  }

  void AddMoments(size_t sample_count, const float* a, const float* b,
                  std::array<float*, 3> moments) const override {
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector x = Load(a + i);
      const Vector d = Load(b + i) - x;
      Store(MulAdd(x, x, Load(moments[0] + i)), moments[0] + i);
      Store(MulAdd(x, d, Load(moments[1] + i)), moments[1] + i);
      Store(MulAdd(d, d, Load(moments[2] + i)), moments[2] + i);
    });
  }

  void ComputeMomentsAdjoint(size_t sample_count, const float* a, const float* b,
                             std::array<const float*, 3> moment_adjoints, float* a_adjoint,
                             float* b_adjoint) const override {
    ForEachVector(sample_count, [=](size_t i) VISFIT_INLINE_LAMBDA {
      const Vector x = Load(a + i);
      const Vector d = Load(b + i) - x;
      const Vector difference_adjoint =
          MulAdd(Load(moment_adjoints[2] + i), d + d, Load(moment_adjoints[1] + i) * x);
      Store(MulAdd(Load(moment_adjoints[0] + i), x + x,
                   MulSub(Load(moment_adjoints[1] + i), d, difference_adjoint)),
            a_adjoint + i);
      Store(difference_adjoint, b_adjoint + i);
    });
  }
};

const PointwiseKernels* GetPointwiseInstance() { return &kInstance<TargetPointwiseKernels>; }

}  // namespace visfit::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace visfit::kernels {

HWY_EXPORT(GetPointwiseInstance);
const PointwiseKernels& GetPointwiseKernels() {
  return *HWY_DYNAMIC_DISPATCH(GetPointwiseInstance)();
}

}  // namespace visfit::kernels
#endif
