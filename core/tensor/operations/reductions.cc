#include "visfit/core/operations.h"

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/kernels/linear.h"
#include "core/tensor/operations/ratio_operands.h"
#include "core/tensor/stage_factories.h"

namespace visfit {
namespace {

// A model's response is usually a ratio, and is its largest tensor. Fusing the ratio, the
// difference and the ratio's adjoint into one stage halves the time spent on memory access.
void SeedDifferenceFromRatio(const Tensor& a, const RatioOperands& b, const Dual& weight,
                             AdjointAccumulator& adjoints) {
  const auto kernel = [make_ratio_arguments = b.MakeArgumentBuilder(),
                       factor =
                           static_cast<float>(-2 * weight.GetValue())](const StripContext& strip) {
    kernels::GetPointwiseKernels().AccumulateSquaredDifferenceFromRatio(
        strip.GetSampleCount(), strip.GetInput(2), make_ratio_arguments(strip), factor,
        strip.GetOutput(0), strip.GetOutput(1), strip.GetOutput(2), strip.GetSums());
  };
  const TensorList outputs =
      adjoints.AddReductionStage(MakePointwiseStage({b.numerator, b.denominator, a}, 3, kernel,
                                                    /*aliased_pairs=*/{{1, 0}, {2, 1}}),
                                 weight, {b.gain, b.offset});
  adjoints.AddContribution(a, outputs[0], 2 * weight.GetValue());
  adjoints.AddContribution(b.numerator, outputs[1]);
  adjoints.AddContribution(b.denominator, outputs[2]);
}

void SeedDifference(const Tensor& a, const Tensor& b, const Dual& weight,
                    AdjointAccumulator& adjoints) {
  if (const auto* const ratio_operands =
          b.HasDerivatives() ? std::any_cast<RatioOperands>(&b.GetTape().GetFusionInfo(b))
                             : nullptr) {
    return SeedDifferenceFromRatio(a, *ratio_operands, weight, adjoints);
  }
  const auto kernel = [](const StripContext& strip) {
    kernels::GetLinearKernels().AccumulateSquaredDifference(strip.GetSampleCount(),
                                                            strip.GetInput(0), strip.GetInput(1),
                                                            strip.GetOutput(), strip.GetSums());
  };
  const Tensor difference =
      adjoints.AddReductionStage(MakePointwiseStage({a, b}, 1, kernel), weight)[0];
  adjoints.AddContribution(a, difference, 2 * weight.GetValue());
  adjoints.AddContribution(b, difference, -2 * weight.GetValue());
}

}  // namespace

Reduction SumSamples(const Tensor& x) {
  const auto seed_adjoints = [x](const Dual& weight, AdjointAccumulator& adjoints) {
    adjoints.AddReductionStage(MakeSumStage(x), weight);
    adjoints.AddContribution(x, adjoints.AddStage(MakeWeightedSumStage(x.size(), {}, {}, 1))[0],
                             weight.GetValue());
  };
  return {x.GetTape(), seed_adjoints};
}

Reduction SumProducts(const Tensor& a, const Tensor& b) {
  const auto seed_adjoints = [a, b](const Dual& weight, AdjointAccumulator& adjoints) {
    adjoints.AddReductionStage(MakeDotProductsStage(a, {b}), weight);
    adjoints.AddContribution(a, b, weight.GetValue());
    adjoints.AddContribution(b, a, weight.GetValue());
  };
  return {a.GetTape(), seed_adjoints};
}

Reduction SumSquaredDifferences(const Tensor& a, const Tensor& b) {
  return {a.GetTape(), [a, b](const Dual& weight, AdjointAccumulator& adjoints) {
            SeedDifference(a, b, weight, adjoints);
          }};
}

Reduction SumPoweredDifferences(const Tensor& a, const Tensor& b, const Dual& exponent) {
  const Tensor difference = a - b;
  return SumSamples(ComputePower(difference * difference, exponent / 2));
}

}  // namespace visfit
