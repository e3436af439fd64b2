#include "visfit/core/operations.h"

#include <algorithm>
#include <utility>

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/kernels/pointwise.h"
#include "core/tensor/operations/ratio_operands.h"
#include "core/tensor/stage_factories.h"

namespace visfit {
namespace {

using kernels::GetPointwiseKernels;

float ToFloat(const Dual& x) { return static_cast<float>(x.GetValue()); }

Stage MakeProductStage(const Tensor& a, const Tensor& b) {
  return MakePointwiseStage({a, b}, 1, [](const StripContext& strip) {
    GetPointwiseKernels().MultiplySamples(strip.GetSampleCount(), strip.GetInput(0),
                                          strip.GetInput(1), strip.GetOutput());
  });
}

Stage MakeGateStage(const Tensor& x, const Tensor& gate) {
  return MakePointwiseStage({x, gate}, 1, [](const StripContext& strip) {
    GetPointwiseKernels().ApplyGate(strip.GetSampleCount(), strip.GetInput(0), strip.GetInput(1),
                                    strip.GetOutput());
  });
}

void BackpropagateWeightedSum(const Tensor& sum, const TensorList& inputs,
                              const std::vector<Dual>& weights, const Dual& bias,
                              AdjointAccumulator& adjoints) {
  const auto [output_adjoint, factor] = adjoints.GetScaledAdjoint(sum);
  TensorList free_weight_inputs;
  std::vector<Dual> free_weights;
  for (size_t i = 0; i < inputs.size(); ++i) {
    adjoints.AddContribution(inputs[i], output_adjoint, factor * weights[i].GetValue());
    if (weights[i].HasDerivatives()) {
      free_weight_inputs.push_back(inputs[i]);
      free_weights.push_back(weights[i]);
    }
  }
  if (!free_weights.empty())
    adjoints.AddStage(MakeDotProductsStage(output_adjoint, free_weight_inputs),
                      std::move(free_weights), factor);
  if (bias.HasDerivatives()) adjoints.AddStage(MakeSumStage(output_adjoint), {bias}, factor);
}

Tensor RecordPower(float negative_base_value, const Tensor& x, const Dual& exponent) {
  const float p = ToFloat(exponent);
  const TensorList outputs =
      x.GetTape().AddStage(MakePointwiseStage({x}, 1, [=](const StripContext& strip) {
        GetPointwiseKernels().ComputePower(strip.GetSampleCount(), strip.GetInput(0), p,
                                           negative_base_value, strip.GetOutput());
      }));
  const auto backward_kernel = [p](const StripContext& strip) {
    GetPointwiseKernels().ComputePowerAdjoint(strip.GetSampleCount(), strip.GetInput(0), p,
                                              strip.GetInput(1), strip.GetInput(2),
                                              strip.GetOutput(), strip.GetSums());
  };
  const auto backpropagate = [=](const TensorList& power, AdjointAccumulator& adjoints) {
    const auto [output_adjoint, factor] = adjoints.GetScaledAdjoint(power[0]);
    const Stage stage = MakePointwiseStage({x, power[0], output_adjoint}, 1, backward_kernel,
                                           /*aliased_pairs=*/{{0, 2}});
    adjoints.AddContribution(x, adjoints.AddStage(stage, {exponent}, factor)[0], factor);
  };
  return x.GetTape().RecordOperation(outputs, x.HasDerivatives() || exponent.HasDerivatives(),
                                     backpropagate)[0];
}

}  // namespace

Tensor ComputeWeightedSum(const TensorList& inputs, std::vector<Dual> weights, const Dual& bias) {
  Tape& tape = inputs.at(0).GetTape();
  std::vector<float> weight_values(weights.size());
  std::ranges::transform(weights, weight_values.begin(), ToFloat);
  const bool has_derivatives = bias.HasDerivatives() ||
                               std::ranges::any_of(inputs, &Tensor::HasDerivatives) ||
                               std::ranges::any_of(weights, &Dual::HasDerivatives);
  return tape.RecordOperation(
      tape.AddStage(
          MakeWeightedSumStage(inputs[0].size(), inputs, std::move(weight_values), ToFloat(bias))),
      has_derivatives,
      [inputs, weights = std::move(weights), bias](const TensorList& sum,
                                                   AdjointAccumulator& adjoints) {
        BackpropagateWeightedSum(sum[0], inputs, weights, bias, adjoints);
      })[0];
}

Tensor operator+(const Tensor& a, const Tensor& b) { return ComputeWeightedSum({a, b}, {1, 1}); }
Tensor operator-(const Tensor& a, const Tensor& b) { return ComputeWeightedSum({a, b}, {1, -1}); }
Tensor operator+(const Tensor& x, const Dual& bias) { return ComputeWeightedSum({x}, {1}, bias); }
Tensor operator*(const Dual& gain, const Tensor& x) { return ComputeWeightedSum({x}, {gain}); }

Tensor operator*(const Tensor& a, const Tensor& b) {
  const auto backpropagate = [a, b](const TensorList& product, AdjointAccumulator& adjoints) {
    const auto [output_adjoint, factor] = adjoints.GetScaledAdjoint(product[0]);
    adjoints.AddContribution(a, adjoints.AddStage(MakeProductStage(output_adjoint, b))[0], factor);
    adjoints.AddContribution(b, adjoints.AddStage(MakeProductStage(output_adjoint, a))[0], factor);
  };
  return a.GetTape().RecordOperation(a.GetTape().AddStage(MakeProductStage(a, b)),
                                     a.HasDerivatives() || b.HasDerivatives(), backpropagate)[0];
}

Tensor ComputeRatio(const Tensor& numerator, const Tensor& denominator, const Dual& offset,
                    const Dual& gain) {
  const RatioOperands ratio_operands{numerator, denominator, offset, gain};
  const auto make_ratio_arguments = ratio_operands.MakeArgumentBuilder();
  const auto forward_kernel = [make_ratio_arguments](const StripContext& strip) {
    GetPointwiseKernels().ComputeRatio(strip.GetSampleCount(), make_ratio_arguments(strip),
                                       strip.GetOutput());
  };
  const auto backpropagate = [=](const TensorList& result, AdjointAccumulator& adjoints) {
    const auto [output_adjoint, factor] = adjoints.GetScaledAdjoint(result[0]);
    const auto backward_kernel = [make_ratio_arguments,
                                  factor = static_cast<float>(factor)](const StripContext& strip) {
      GetPointwiseKernels().ComputeRatioAdjoint(strip.GetSampleCount(), make_ratio_arguments(strip),
                                                strip.GetInput(2), factor, strip.GetOutput(0),
                                                strip.GetOutput(1), strip.GetSums());
    };
    const TensorList input_adjoints =
        adjoints.AddStage(MakePointwiseStage({numerator, denominator, output_adjoint}, 2,
                                             backward_kernel, /*aliased_pairs=*/{{0, 0}, {1, 2}}),
                          {gain, offset});
    adjoints.AddContribution(numerator, input_adjoints[0]);
    adjoints.AddContribution(denominator, input_adjoints[1]);
  };
  Tape& tape = numerator.GetTape();
  const bool has_derivatives = numerator.HasDerivatives() || denominator.HasDerivatives() ||
                               offset.HasDerivatives() || gain.HasDerivatives();
  return tape.RecordOperation(
      tape.AddStage(MakePointwiseStage({numerator, denominator}, 1, forward_kernel,
                                       /*aliased_pairs=*/{{0, 0}})),
      has_derivatives, backpropagate, ratio_operands)[0];
}

Tensor RectifySamples(const Tensor& x) {
  const auto backpropagate = [x](const TensorList& result, AdjointAccumulator& adjoints) {
    const auto [output_adjoint, factor] = adjoints.GetScaledAdjoint(result[0]);
    adjoints.AddContribution(x, adjoints.AddStage(MakeGateStage(output_adjoint, x))[0], factor);
  };
  return x.GetTape().RecordOperation(x.GetTape().AddStage(MakeGateStage(x, x)), x.HasDerivatives(),
                                     backpropagate)[0];
}

Tensor Exp(const Tensor& x) {
  const TensorList outputs =
      x.GetTape().AddStage(MakePointwiseStage({x}, 1, [](const StripContext& strip) {
        GetPointwiseKernels().ComputeExponential(strip.GetSampleCount(), strip.GetInput(0), 1,
                                                 strip.GetOutput());
      }));
  return x.GetTape().RecordOperation(
      outputs, x.HasDerivatives(), [=](const TensorList& result, AdjointAccumulator& adjoints) {
        const auto [output_adjoint, factor] = adjoints.GetScaledAdjoint(result[0]);
        adjoints.AddContribution(
            x, adjoints.AddStage(MakeProductStage(output_adjoint, result[0]))[0], factor);
      })[0];
}

Tensor ComputePower(const Tensor& x, const Dual& exponent) {
  return RecordPower(static_cast<float>(kNaN), x, exponent);
}

Tensor ComputeRectifiedPower(const Tensor& x, const Dual& exponent) {
  return RecordPower(/*negative_base_value=*/0, x, exponent);
}

Tensor ComputeSumOfSquares(const TensorList& tensors) {
  Tape& tape = tensors.at(0).GetTape();
  TensorList squares;
  for (const Tensor& x : tensors) squares.push_back(tape.AddStage(MakeProductStage(x, x))[0]);
  const auto backpropagate = [tensors](const TensorList& sum, AdjointAccumulator& adjoints) {
    const auto [output_adjoint, factor] = adjoints.GetScaledAdjoint(sum[0]);
    for (const Tensor& x : tensors)
      adjoints.AddContribution(x, adjoints.AddStage(MakeProductStage(output_adjoint, x))[0],
                               2 * factor);
  };
  return tape.RecordOperation({ComputeWeightedSum(squares, std::vector<Dual>(squares.size(), 1))},
                              std::ranges::any_of(tensors, &Tensor::HasDerivatives),
                              backpropagate)[0];
}

DifferenceMoments ComputeDifferenceMoments(const TensorList& a, const TensorList& b) {
  const int pair_count = static_cast<int>(a.size());
  TensorList inputs = a;
  inputs.insert(inputs.end(), b.begin(), b.end());
  const auto forward_kernel = [pair_count](const StripContext& strip) {
    const std::array moments = {strip.GetOutput(0), strip.GetOutput(1), strip.GetOutput(2)};
    for (float* const moment : moments) std::fill_n(moment, strip.GetSampleCount(), 0);
    for (int k = 0; k < pair_count; ++k)
      GetPointwiseKernels().AddMoments(strip.GetSampleCount(), strip.GetInput(k),
                                       strip.GetInput(pair_count + k), moments);
  };
  const auto backward_kernel = [](const StripContext& strip) {
    GetPointwiseKernels().ComputeMomentsAdjoint(
        strip.GetSampleCount(), strip.GetInput(3), strip.GetInput(4),
        {strip.GetInput(0), strip.GetInput(1), strip.GetInput(2)}, strip.GetOutput(0),
        strip.GetOutput(1));
  };
  const auto backpropagate = [=](const TensorList& moments, AdjointAccumulator& adjoints) {
    const TensorList output_adjoints = adjoints.GetAdjoint(moments);
    for (int k = 0; k < pair_count; ++k) {
      const TensorList input_adjoints = adjoints.AddStage(MakePointwiseStage(
          {output_adjoints[0], output_adjoints[1], output_adjoints[2], a[k], b[k]}, 2,
          backward_kernel));
      adjoints.AddContribution(a[k], input_adjoints[0]);
      adjoints.AddContribution(b[k], input_adjoints[1]);
    }
  };
  Tape& tape = a.at(0).GetTape();
  const TensorList moments =
      tape.RecordOperation(tape.AddStage(MakePointwiseStage(inputs, 3, forward_kernel)),
                           std::ranges::any_of(inputs, &Tensor::HasDerivatives), backpropagate);
  return {moments[0], moments[1], moments[2]};
}

DriveAndEnergy ComputeSignedPower(const Tensor& y, const Dual& exponent, float epsilon) {
  const auto make_power_arguments = [p = ToFloat(exponent), epsilon](const StripContext& strip) {
    return kernels::PointwiseKernels::SignedPowerArguments{strip.GetInput(0), p, epsilon};
  };
  const TensorList outputs = y.GetTape().AddStage(
      MakePointwiseStage({y}, 2, [make_power_arguments](const StripContext& strip) {
        GetPointwiseKernels().ComputeSignedPower(strip.GetSampleCount(),
                                                 make_power_arguments(strip), strip.GetOutput(0),
                                                 strip.GetOutput(1));
      }));
  const auto backward_kernel = [make_power_arguments](const StripContext& strip) {
    GetPointwiseKernels().ComputeSignedPowerAdjoint(
        strip.GetSampleCount(), make_power_arguments(strip), strip.GetInput(1), strip.GetInput(2),
        strip.GetInput(3), strip.GetOutput(), strip.GetSums());
  };
  const auto backpropagate = [=](const TensorList& results, AdjointAccumulator& adjoints) {
    const TensorList inputs = {y, results[1], adjoints.GetAdjoint(results[0]),
                               adjoints.GetAdjoint(results[1])};
    adjoints.AddContribution(y, adjoints.AddStage(MakePointwiseStage(inputs, 1, backward_kernel,
                                                                     /*aliased_pairs=*/{{0, 3}}),
                                                  {exponent})[0]);
  };
  const TensorList results = y.GetTape().RecordOperation(
      outputs, y.HasDerivatives() || exponent.HasDerivatives(), backpropagate);
  return {results[0], results[1]};
}

}  // namespace visfit
