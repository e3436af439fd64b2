#include "core/tensor/deferred_adjoint.h"
#include "core/tensor/pipeline.h"
#include "tests/support/gradient_test_case.h"
#include "tests/support/helpers.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

constexpr Size kSize = {70, 45};

Tensor ComputeTestResponse(Tape& tape, Size size, unsigned seed) {
  const Tensor x =
      tape.AddConstant(std::make_shared<const FloatImage>(MakeRandomImage(size, seed, -1, 1)));
  const auto [drive, energy] = ComputeSignedPower(x, Dual::MakeVariable(1.4, 0), 0.01F);
  return ComputeRatio(drive,
                      ApplyBlur(energy, SymmetricFilter::MakeGaussian(Dual::MakeVariable(1.1, 1))),
                      Dual::MakeVariable(0.2, 2));
}

void ExpectDualNear(const Dual& actual, const Dual& expected) {
  EXPECT_NEAR(actual.GetValue(), expected.GetValue(), 1e-6 * expected.GetValue());
  ASSERT_EQ(actual.GetPartials().size(), expected.GetPartials().size());
  for (const auto& [variable_index, derivative] : expected.GetPartials()) {
    EXPECT_NEAR(actual.GetDerivative(variable_index), derivative, 1e-4 * std::abs(derivative))
        << variable_index;
  }
}

// Adds a stage that copies `x` and increments `strip_count` for each strip that it computes.
Tensor CopyAndCountStrips(const Tensor& x, int& strip_count) {
  const auto kernel = [&strip_count](const StripContext& strip) {
    std::copy_n(strip.GetInput(0), strip.GetSampleCount(), strip.GetOutput());
    ++strip_count;
  };
  return x.GetTape().AddStage({.inputs = {x}, .size = x.size(), .kernel = kernel})[0];
}

TEST(Tape, SkipsUnusedStagesAndComputesRetainedTensorsOnce) {
  const FloatImage image = MakeRandomImage(kSize, 1, 0, 1);
  Tape tape;
  int used_strip_count = 0;
  int unused_strip_count = 0;
  const Tensor x = ComputePower(CopyAndCountStrips(tape.AddConstant(image), used_strip_count),
                                Dual::MakeVariable(2, 0));
  CopyAndCountStrips(x, unused_strip_count);
  const Dual expected = EvaluateReduction(SumSamples(x));
  EXPECT_EQ(used_strip_count, GetStripCount(kSize.row_count));
  tape.RetainForBackward({x});
  for (int i = 0; i < 3; ++i) ExpectDualNear(EvaluateReduction(SumSamples(x)), expected);
  EXPECT_EQ(used_strip_count, 2 * GetStripCount(kSize.row_count));
  EXPECT_EQ(unused_strip_count, 0);
}

TEST(Tape, AcceptsReductionResultAsParameter) {
  const FloatImage image = MakeRandomImage(kSize, 1, 0, 1);
  Tape tape;
  const Tensor x = Dual::MakeVariable(3, 0) * tape.AddConstant(image);
  const Dual normalized_sum =
      EvaluateReduction(SumSamples(1 / EvaluateReduction(SumSamples(x)) * x));
  EXPECT_NEAR(normalized_sum.GetValue(), 1, 1e-6);
  EXPECT_NEAR(normalized_sum.GetDerivative(0), 0, 1e-6);
}

void ExpectDeferredMatchesDirect(Size size, unsigned image_count) {
  const auto make_terms = [](const Dual& squared_distance, unsigned seed) {
    return std::vector<Dual>{Sqrt(squared_distance), seed * squared_distance};
  };
  std::vector<Dual> direct_sums(2);
  std::vector<Dual> deferred_sums(2);
  Tape tape;
  const Tensor reference = ComputeTestResponse(tape, size, 0);
  DeferredAdjoint deferred_adjoint({reference}, 2);
  for (unsigned seed = 0; seed < image_count; ++seed) {  // Seed 0 reproduces the reference.
    const Tape::Scope scope(tape);
    const Tensor response = ComputeTestResponse(tape, size, seed);
    const std::vector<Dual> direct_terms =
        make_terms(EvaluateReduction(SumSquaredDifferences(reference, response)), seed);
    std::vector<Dual> deferred_terms = make_terms(
        EvaluateReduction(SumSquaredDifferences(deferred_adjoint.GetDetachedInputs()[0], response)),
        seed);
    deferred_adjoint.DeferTerms(deferred_terms);
    for (const int k : {0, 1}) {
      direct_sums[k] += direct_terms[k];
      deferred_sums[k] += deferred_terms[k];
    }
  }
  deferred_adjoint.CompleteGradients(deferred_sums);
  for (const int k : {0, 1}) ExpectDualNear(deferred_sums[k], direct_sums[k]);
}

TEST(DeferredAdjoint, MatchesDirectGradient) { ExpectDeferredMatchesDirect(kSize, 5); }

TEST(DeferredAdjoint, MatchesDirectGradientAfterCompaction) {
  ExpectDeferredMatchesDirect({2000, 2000}, 10);
}

}  // namespace
}  // namespace visfit
