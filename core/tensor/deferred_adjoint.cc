#include "core/tensor/deferred_adjoint.h"

#include <algorithm>
#include <utility>

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/kernels/linear.h"
#include "core/tensor/stage_factories.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// Adding each adjoint to the sums immediately would load all sums into the cache every time, so
// adjoints are buffered until their total size exceeds `kMaxUncompactedSampleCount` samples.
constexpr size_t kMaxUncompactedSampleCount = size_t{36} << 20;

// Adds a stage that copies `x`, with non-temporal stores, to memory that the running pipeline does
// not use. The reduction gets a unit derivative with respect to variable `variable_index`.
std::shared_ptr<StripBuffer> SpillAdjoint(const Tensor& x, int variable_index,
                                          AdjointAccumulator& adjoints) {
  thread_local StripPool spill_pool;
  auto spill_buffer = std::make_shared<StripBuffer>(x.size(), spill_pool);
  const auto kernel = [spill_buffer](const StripContext& strip) {
    const int strip_index = strip.GetFirstRow() / kStripRowCount;
    spill_buffer->AllocateIfAbsent(strip_index);
    kernels::GetLinearKernels().CopyNonTemporal(strip.GetSampleCount(), strip.GetInput(0),
                                                (*spill_buffer)[strip_index]);
    strip.GetSums()[0] = 1;
  };
  adjoints.AddStage(MakePointwiseStage({x}, 0, kernel), {Dual::MakeVariable(0, variable_index)});
  return spill_buffer;
}

}  // namespace

DeferredAdjoint::DeferredAdjoint(TensorList shared_tensors, int sum_count)
    : shared_tensors_(std::move(shared_tensors)),
      sum_count_(sum_count),
      weighted_adjoints_(shared_tensors_.size()) {
  Tape& tape = shared_tensors_.at(0).GetTape();
  tape.RetainForBackward(shared_tensors_);
  for (size_t i = 0; i < shared_tensors_.size(); ++i) {
    const auto backpropagate = [this, i](const TensorList& detached_input,
                                         AdjointAccumulator& adjoints) {
      const auto [adjoint, factor] = adjoints.GetScaledAdjoint(detached_input[0]);
      // Parameter indices are never negative.
      const int variable_index = -1 - static_cast<int>(pending_adjoints_.size());
      pending_adjoints_.push_back(
          {i, SpillAdjoint(adjoint, variable_index, adjoints), factor, variable_index});
    };
    detached_inputs_.push_back(tape.RecordOperation(
        {shared_tensors_[i]}, shared_tensors_[i].HasDerivatives(), backpropagate)[0]);
  }
}

void DeferredAdjoint::DeferTerms(std::span<Dual> terms) {
  for (const PendingAdjoint& pending_adjoint : std::exchange(pending_adjoints_, {})) {
    std::vector<float> weights;
    for (Dual& term : terms) {
      weights.push_back(static_cast<float>(pending_adjoint.factor *
                                           term.ExtractDerivative(pending_adjoint.variable_index)));
    }
    if (std::ranges::all_of(weights, [](float weight) { return weight == 0; })) continue;
    weighted_adjoints_[pending_adjoint.shared_index].push_back(
        {pending_adjoint.adjoint, std::move(weights)});
    uncompacted_sample_count_ += pending_adjoint.adjoint->size().GetArea();
  }
  if (uncompacted_sample_count_ > kMaxUncompactedSampleCount) CompactAdjoints();
}

TensorList DeferredAdjoint::SumWeightedAdjoints(size_t shared_index) const {
  Tape& tape = shared_tensors_[shared_index].GetTape();
  TensorList adjoints;
  for (const WeightedAdjoint& weighted_adjoint : weighted_adjoints_[shared_index])
    adjoints.push_back(tape.AddConstant(weighted_adjoint.adjoint));
  TensorList sums;
  for (size_t k = 0; k < sum_count_; ++k) {
    std::vector<float> weights;
    for (const WeightedAdjoint& weighted_adjoint : weighted_adjoints_[shared_index])
      weights.push_back(weighted_adjoint.weights[k]);
    sums.push_back(tape.AddStage(
        MakeWeightedSumStage(shared_tensors_[shared_index].size(), adjoints, weights))[0]);
  }
  return sums;
}

// Reduces the buffered adjoints of each shared tensor to one per sum.
void DeferredAdjoint::CompactAdjoints() {
  Tape& tape = shared_tensors_[0].GetTape();
  for (size_t i = 0; i < shared_tensors_.size(); ++i) {
    if (weighted_adjoints_[i].empty()) continue;
    const Tape::Scope scope(tape);
    const TensorList sums = SumWeightedAdjoints(i);
    weighted_adjoints_[i].clear();
    for (size_t k = 0; auto& strips : tape.Materialize(sums)) {
      weighted_adjoints_[i].push_back({std::move(strips), std::vector<float>(sum_count_)});
      weighted_adjoints_[i].back().weights[k++] = 1;
    }
  }
  uncompacted_sample_count_ = 0;
}

void DeferredAdjoint::CompleteGradients(std::span<Dual> sums) {
  Tape& tape = shared_tensors_[0].GetTape();
  const Tape::Scope scope(tape);
  std::vector<Reduction> reductions(sum_count_);
  for (size_t i = 0; i < shared_tensors_.size(); ++i) {
    if (weighted_adjoints_[i].empty()) continue;
    for (size_t k = 0; const Tensor& adjoint : SumWeightedAdjoints(i))
      reductions[k++] += SumProducts(shared_tensors_[i], adjoint);
  }
  for (size_t k = 0; const Dual& deferred_sum : tape.EvaluateReductions(reductions))
    sums[k++].AddDerivatives(deferred_sum, 1);
}

}  // namespace visfit
