#include "core/tensor/stage_factories.h"

#include <stdexcept>
#include <utility>

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/kernels/linear.h"
#include "core/tensor/kernels/row_pointers.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

kernels::RowPointers GetInputPointers(const StripContext& strip) {
  kernels::RowPointers inputs;
  for (int i = 0; i < strip.GetInputCount(); ++i) inputs.push_back(strip.GetInput(i));
  return inputs;
}

}  // namespace

Stage MakePointwiseStage(TensorList inputs, int output_count, Pipeline::Kernel kernel,
                         std::vector<std::pair<int, int>> aliased_pairs) {
  const Size size = inputs.at(0).size();
  for (const Tensor& input : inputs) {
    if (input.size() != size)
      throw std::logic_error(StrFormat(
          "the operands of a tensor operation must have equal sizes, got {} × {} and {} × {} (rows "
          "× columns)",
          size.row_count, size.column_count, input.size().row_count, input.size().column_count));
  }
  return {.inputs = std::move(inputs),
          .size = size,
          .output_count = output_count,
          .kernel = std::move(kernel),
          .aliased_pairs = std::move(aliased_pairs)};
}

Stage MakeWeightedSumStage(Size size, TensorList inputs, std::vector<float> weights, float bias) {
  if (inputs.size() != weights.size())
    throw std::logic_error(
        StrFormat("`inputs` and `weights` must have equal lengths, got {} and {}", inputs.size(),
                  weights.size()));
  auto kernel = [weights = std::move(weights), bias](const StripContext& strip) {
    kernels::GetLinearKernels().ComputeWeightedSum(
        strip.GetSampleCount(), GetInputPointers(strip).data(), weights, bias, strip.GetOutput());
  };
  if (inputs.empty()) return {.size = size, .kernel = std::move(kernel)};
  return MakePointwiseStage(std::move(inputs), 1, std::move(kernel), /*aliased_pairs=*/{{0, 0}});
}

Stage MakeDotProductsStage(const Tensor& x, TensorList operands) {
  operands.push_back(x);
  return MakePointwiseStage(std::move(operands), 0, [](const StripContext& strip) {
    const kernels::RowPointers inputs = GetInputPointers(strip);
    kernels::GetLinearKernels().AccumulateDotProducts(strip.GetSampleCount(), inputs.back(),
                                                      inputs.data(), strip.GetSums());
  });
}

Stage MakeSumStage(const Tensor& x) {
  return MakePointwiseStage({x}, 0, [](const StripContext& strip) {
    kernels::GetLinearKernels().AccumulateSum(strip.GetSampleCount(), strip.GetInput(0),
                                              strip.GetSums());
  });
}

Tensor RecordLinearStage(Stage stage, std::function<Stage(const Tensor&)> make_transpose_stage) {
  const Tensor x = stage.inputs.at(0);
  auto backpropagate = [x, make_transpose_stage = std::move(make_transpose_stage)](
                           const TensorList& result, AdjointAccumulator& adjoints) {
    const AdjointAccumulator::ScaledTensor output_adjoint = adjoints.GetScaledAdjoint(result[0]);
    adjoints.AddContribution(x, adjoints.AddStage(make_transpose_stage(output_adjoint.tensor))[0],
                             output_adjoint.factor);
  };
  return x.GetTape().RecordOperation(x.GetTape().AddStage(std::move(stage)), x.HasDerivatives(),
                                     std::move(backpropagate))[0];
}

}  // namespace visfit
