// Elementwise kernels. See linear.h for the conventions. `output_adjoint` is the adjoint of the
// result, and `x_adjoint` receives the adjoint of `x`.
#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace visfit::kernels {

class PointwiseKernels {
 public:
  virtual void MultiplySamples(size_t sample_count, const float* a, const float* b,
                               float* out) const = 0;
  // Writes `x` where `gate` is positive, NaN where `gate` is NaN, and zero elsewhere.
  virtual void ApplyGate(size_t sample_count, const float* x, const float* gate,
                         float* out) const = 0;

  // The operands of gain · numerator / (offset + denominator).
  struct RatioArguments {
    const float* numerator;
    const float* denominator;
    float gain;
    float offset;
  };
  virtual void ComputeRatio(size_t sample_count, RatioArguments ratio, float* out) const = 0;
  // Backpropagates `factor` · `output_adjoint`. `sums` accumulates the derivatives with respect to
  // the gain and the offset.
  virtual void ComputeRatioAdjoint(size_t sample_count, RatioArguments ratio,
                                   const float* output_adjoint, float factor,
                                   float* numerator_adjoint, float* denominator_adjoint,
                                   std::span<double> sums) const = 0;

  // Writes difference = a - ratio, and applies `ComputeRatioAdjoint` with `difference` as the
  // output adjoint. `sums` accumulates the squared difference, and then the derivatives with
  // respect to the gain and the offset.
  virtual void AccumulateSquaredDifferenceFromRatio(size_t sample_count, const float* a,
                                                    RatioArguments ratio, float factor,
                                                    float* difference, float* numerator_adjoint,
                                                    float* denominator_adjoint,
                                                    std::span<double> sums) const = 0;

  // Computes out = exp(factor · x).
  virtual void ComputeExponential(size_t sample_count, const float* x, float factor,
                                  float* out) const = 0;

  // Computes power = x^exponent, or `negative_base_value` where `x` is negative. Subnormal `x` is
  // treated as zero, and `x` = +infinity yields NaN.
  virtual void ComputePower(size_t sample_count, const float* x, float exponent,
                            float negative_base_value, float* power) const = 0;
  // `sums[0]` accumulates the derivative with respect to `exponent`.
  virtual void ComputePowerAdjoint(size_t sample_count, const float* x, float exponent,
                                   const float* power, const float* output_adjoint,
                                   float* x_adjoint, std::span<double> sums) const = 0;

  // With m = √(y² + epsilon²), the outputs are energy = m^exponent and drive = energy · y / m.
  struct SignedPowerArguments {
    const float* y;
    float exponent;
    float epsilon;
  };
  virtual void ComputeSignedPower(size_t sample_count, SignedPowerArguments arguments, float* drive,
                                  float* energy) const = 0;
  // `sums[0]` accumulates the derivative with respect to the exponent.
  virtual void ComputeSignedPowerAdjoint(size_t sample_count, SignedPowerArguments arguments,
                                         const float* energy, const float* drive_adjoint,
                                         const float* energy_adjoint, float* y_adjoint,
                                         std::span<double> sums) const = 0;

  // The operands of one iteration toward x = target - feedback, where `stiffness` bounds the
  // derivative of the feedback. If `previous_x` is not null, the iteration uses momentum. `sums[0]`
  // accumulates the squared residual, and `sums[1]` accumulates target² + feedback².
  struct RelaxationArguments {
    const float* x;
    const float* previous_x;
    const float* target;
    const float* feedback;
    const float* stiffness;
  };
  virtual void TakeRelaxationStep(size_t sample_count, RelaxationArguments arguments, float* next_x,
                                  std::span<double> sums) const = 0;

  // Adds a², a · d and d² to the three `moments`, where d = b - a.
  virtual void AddMoments(size_t sample_count, const float* a, const float* b,
                          std::array<float*, 3> moments) const = 0;
  virtual void ComputeMomentsAdjoint(size_t sample_count, const float* a, const float* b,
                                     std::array<const float*, 3> moment_adjoints, float* a_adjoint,
                                     float* b_adjoint) const = 0;

 protected:
  ~PointwiseKernels() = default;
};

const PointwiseKernels& GetPointwiseKernels();

}  // namespace visfit::kernels
