// Factories for the stages that several operations and their adjoints use.
#pragma once

#include <vector>

#include "core/tensor/pipeline.h"
#include "visfit/core/tape.h"

namespace visfit {

// Returns a stage whose inputs and outputs all have the same size. `aliased_pairs` lists the
// (output index, input index) pairs that may share memory. Throws `std::logic_error` if the input
// sizes differ.
Stage MakePointwiseStage(TensorList inputs, int output_count, Pipeline::Kernel kernel,
                         std::vector<std::pair<int, int>> aliased_pairs = {});

// Returns a stage that outputs bias + Σ weights[i] · inputs[i]. `inputs` may be empty.
Stage MakeWeightedSumStage(Size size, TensorList inputs, std::vector<float> weights,
                           float bias = 0);

// Returns a stage without outputs whose sum i is the dot product of `x` and `operands[i]`.
Stage MakeDotProductsStage(const Tensor& x, TensorList operands);

// Returns a stage without outputs whose sum 0 is the sum of the samples of `x`.
Stage MakeSumStage(const Tensor& x);

// Records a linear stage that has one input and no parameters. `make_transpose_stage` builds the
// backward stage from the output adjoint.
Tensor RecordLinearStage(Stage stage, std::function<Stage(const Tensor&)> make_transpose_stage);

}  // namespace visfit
