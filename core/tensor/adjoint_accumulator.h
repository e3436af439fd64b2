#pragma once

#include <vector>

#include "core/tensor/pipeline.h"
#include "visfit/core/tape.h"

namespace visfit {

// Accumulates the adjoints of the tensors on a tape during backpropagation. The adjoint of a tensor
// is the derivative of one reduction with respect to its samples.
class AdjointAccumulator {
 public:
  // Represents `factor` · `tensor`. Deferring the multiplication saves a pass over the samples.
  struct ScaledTensor {
    Tensor tensor;
    double factor;
  };

  explicit AdjointAccumulator(Tape& tape)
      : tape_(tape), contributions_(tape.node_operation_indices_.size()) {}

  bool HasAdjoint(const Tensor& x) const {
    return x.HasDerivatives() && !contributions_[x.node_index_].empty();
  }
  // Returns the sum of the contributions to the adjoint of `x`. `GetScaledAdjoint` may leave a
  // scalar factor unapplied.
  Tensor GetAdjoint(const Tensor& x);
  TensorList GetAdjoint(const TensorList& tensors);
  ScaledTensor GetScaledAdjoint(const Tensor& x);

  // Adds `factor` · `contribution` to the adjoint of `x`. Does nothing if `x` is constant.
  void AddContribution(const Tensor& x, const Tensor& contribution, double factor = 1);

  // Adds a stage whose sum k, multiplied by `factor`, is the derivative of the reduction with
  // respect to `parameters[k]`, and returns its outputs. The stage runs only if an output is used
  // or a parameter has derivatives.
  TensorList AddStage(Stage stage, std::vector<Dual> parameters = {}, double factor = 1);

  // Adds a stage whose first sum, multiplied by `weight`, is a term of the reduction, and returns
  // its outputs. Any further sums are the derivatives of the reduction with respect to
  // `parameters`.
  TensorList AddReductionStage(Stage stage, const Dual& weight, std::vector<Dual> parameters = {});

 private:
  friend class Tape;

  struct ReductionRecord {
    int stage_index;
    std::vector<Dual> parameters;
    double factor;
    bool is_first_sum_a_term;
  };

  // Replaces the contributions to the adjoint of `x` by their sum, and returns it with factor 1.
  ScaledTensor MergeContributions(const Tensor& x);
  std::vector<int> GetReductionStageIndices() const;
  // Returns the value and gradient of the reduction. The stages listed by
  // `GetReductionStageIndices` must have run.
  Dual CollectResult() const;

  Tape& tape_;
  std::vector<std::vector<ScaledTensor>> contributions_;  // Indexed by node.
  std::vector<ReductionRecord> reduction_records_;
};

}  // namespace visfit
