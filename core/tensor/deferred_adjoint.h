#pragma once

#include <span>
#include <vector>

#include "visfit/core/tape.h"

namespace visfit {

// Lets many evaluations share one backward pass through the tensors that they have in common, such
// as the response to a reference image.
//
// Usage:
// 1. Evaluate with `GetDetachedInputs()` instead of the shared tensors. The results lack the
// derivatives that pass through the shared tensors.
// 2. Compute terms from the results, and pass them to `DeferTerms()`.
// 3. Sum the terms, and call `CompleteGradients()` to add the missing derivatives.
class DeferredAdjoint {
 public:
  // Retains `shared_tensors` on their tape. Each of the `sum_count` sums costs one backward pass.
  DeferredAdjoint(TensorList shared_tensors, int sum_count);
  DeferredAdjoint(const DeferredAdjoint&) = delete;
  DeferredAdjoint& operator=(const DeferredAdjoint&) = delete;

  const TensorList& GetDetachedInputs() const { return detached_inputs_; }

  // Records the weight of each pending adjoint in `terms`. The caller adds `terms[k]` to sum k.
  void DeferTerms(std::span<Dual> terms);
  // Adds the deferred derivatives to `sums`, which has `sum_count` elements.
  void CompleteGradients(std::span<Dual> sums);

 private:
  // The adjoint of one shared tensor in one evaluation. The result of that evaluation has a unit
  // derivative with respect to the placeholder variable `variable_index`, so a term's derivative
  // with respect to that variable is the term's weight on this adjoint.
  struct PendingAdjoint {
    size_t shared_index;
    std::shared_ptr<StripBuffer> adjoint;
    double factor;
    int variable_index;
  };

  // An adjoint of one shared tensor, and its weight in each sum.
  struct WeightedAdjoint {
    std::shared_ptr<StripBuffer> adjoint;
    std::vector<float> weights;
  };

  TensorList SumWeightedAdjoints(size_t shared_index) const;
  void CompactAdjoints();

  TensorList shared_tensors_;
  TensorList detached_inputs_;
  size_t sum_count_;
  std::vector<PendingAdjoint> pending_adjoints_;
  std::vector<std::vector<WeightedAdjoint>> weighted_adjoints_;  // Indexed by shared tensor.
  size_t uncompacted_sample_count_ = 0;
};

}  // namespace visfit
