#include "core/tensor/adjoint_accumulator.h"

#include <algorithm>
#include <utility>

#include "core/tensor/stage_factories.h"

namespace visfit {

AdjointAccumulator::ScaledTensor AdjointAccumulator::MergeContributions(const Tensor& x) {
  std::vector<ScaledTensor>& contributions = contributions_[x.node_index_];
  TensorList tensors;
  std::vector<float> factors;
  for (const ScaledTensor& contribution : contributions) {
    tensors.push_back(contribution.tensor);
    factors.push_back(static_cast<float>(contribution.factor));
  }
  contributions = {{tape_.AddStage(MakeWeightedSumStage(x.size(), tensors, factors))[0], 1}};
  return contributions[0];
}

AdjointAccumulator::ScaledTensor AdjointAccumulator::GetScaledAdjoint(const Tensor& x) {
  return contributions_[x.node_index_].size() == 1 ? contributions_[x.node_index_][0]
                                                   : MergeContributions(x);
}

Tensor AdjointAccumulator::GetAdjoint(const Tensor& x) {
  const ScaledTensor adjoint = GetScaledAdjoint(x);
  return adjoint.factor == 1 ? adjoint.tensor : MergeContributions(x).tensor;
}

TensorList AdjointAccumulator::GetAdjoint(const TensorList& tensors) {
  TensorList adjoints;
  adjoints.reserve(tensors.size());
  for (const Tensor& x : tensors) adjoints.push_back(GetAdjoint(x));
  return adjoints;
}

void AdjointAccumulator::AddContribution(const Tensor& x, const Tensor& contribution,
                                         double factor) {
  if (x.HasDerivatives()) contributions_[x.node_index_].push_back({contribution, factor});
}

TensorList AdjointAccumulator::AddStage(Stage stage, std::vector<Dual> parameters, double factor) {
  const int sum_count = static_cast<int>(parameters.size());
  if (std::ranges::any_of(parameters, &Dual::HasDerivatives)) {
    reduction_records_.push_back({tape_.pipeline_->GetMarker().stage_count, std::move(parameters),
                                  factor, /*is_first_sum_a_term=*/false});
  }
  return tape_.AddStage(std::move(stage), sum_count);
}

TensorList AdjointAccumulator::AddReductionStage(Stage stage, const Dual& weight,
                                                 std::vector<Dual> parameters) {
  parameters.insert(parameters.begin(), weight);
  const int sum_count = static_cast<int>(parameters.size());
  reduction_records_.push_back({tape_.pipeline_->GetMarker().stage_count, std::move(parameters),
                                /*factor=*/1, /*is_first_sum_a_term=*/true});
  return tape_.AddStage(std::move(stage), sum_count);
}

std::vector<int> AdjointAccumulator::GetReductionStageIndices() const {
  std::vector<int> stage_indices;
  stage_indices.reserve(reduction_records_.size());
  for (const ReductionRecord& record : reduction_records_)
    stage_indices.push_back(record.stage_index);
  return stage_indices;
}

Dual AdjointAccumulator::CollectResult() const {
  Dual total;
  for (const auto& [stage_index, parameters, factor, is_first_sum_a_term] : reduction_records_) {
    const std::span<const double> sums = tape_.pipeline_->GetSums(stage_index);
    if (is_first_sum_a_term) total += parameters[0].GetValue() * sums[0];
    for (size_t k = 0; k < parameters.size(); ++k)
      total.AddDerivatives(parameters[k], factor * sums[k]);
  }
  return total;
}

}  // namespace visfit
