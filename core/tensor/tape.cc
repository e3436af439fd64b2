#include "visfit/core/tape.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/pipeline.h"

namespace visfit {

Reduction& Reduction::operator+=(const Reduction& other) {
  if (tape_ == nullptr) tape_ = other.tape_;
  terms_.insert(terms_.end(), other.terms_.begin(), other.terms_.end());
  return *this;
}

Reduction operator*(const Dual& weight, Reduction reduction) {
  for (auto& term : reduction.terms_) term.weight = weight * term.weight;
  return reduction;
}

Dual EvaluateReduction(const Reduction& reduction) {
  return reduction.terms_.empty() ? Dual(0)
                                  : reduction.tape_->EvaluateReductions({&reduction, 1})[0];
}

Tape::Tape() : pipeline_(std::make_unique<Pipeline>()) {}

Tape::~Tape() = default;

Tape::Scope::Scope(Tape& tape)
    : tape_(tape),
      stage_count_(tape.pipeline_->GetMarker().stage_count),
      buffer_count_(tape.pipeline_->GetMarker().buffer_count),
      operation_count_(tape.operations_.size()),
      owned_image_count_(tape.owned_images_.size()),
      node_count_(tape.node_operation_indices_.size()) {}

Tape::Scope::~Scope() {
  tape_.pipeline_->RewindToMarker({stage_count_, buffer_count_});
  tape_.operations_.resize(operation_count_);
  tape_.owned_images_.resize(owned_image_count_);
  tape_.node_operation_indices_.resize(node_count_);
}

Tensor Tape::AddConstant(std::shared_ptr<StripBuffer> strips) {
  const Size size = strips->size();
  return {this, size, pipeline_->AddBuffer(std::move(strips))};
}

Tensor Tape::AddConstant(const FloatImage& image) {
  return AddConstant(std::make_shared<StripBuffer>(image));
}

Tensor Tape::AddConstant(std::shared_ptr<const FloatImage> image) {
  return AddConstant(*owned_images_.emplace_back(std::move(image)));
}

TensorList Tape::AddStage(Stage stage) { return AddStage(std::move(stage), 0); }

TensorList Tape::AddStage(Stage stage, int sum_count) {
  std::vector<int> input_buffer_indices;
  input_buffer_indices.reserve(stage.inputs.size());
  for (const Tensor& input : stage.inputs) input_buffer_indices.push_back(input.buffer_index_);
  TensorList outputs;
  outputs.reserve(stage.output_count);
  for (int i = 0; i < stage.output_count; ++i) {
    outputs.push_back({this, stage.size, pipeline_->GetMarker().buffer_count + i});
  }
  pipeline_->AddStage({std::move(input_buffer_indices), stage.halo_row_count, stage.size,
                       stage.output_count, std::vector<double>(sum_count), std::move(stage.kernel),
                       std::move(stage.aliased_pairs)});
  return outputs;
}

TensorList Tape::RecordOperation(TensorList results, bool has_derivatives,
                                 BackwardFunction backpropagate, std::any fusion_info) {
  if (!has_derivatives) return results;
  for (Tensor& result : results) {
    result.node_index_ = static_cast<int>(node_operation_indices_.size());
    node_operation_indices_.push_back(operations_.size());
  }
  operations_.push_back({results, std::move(backpropagate), std::move(fusion_info)});
  return results;
}

std::vector<std::shared_ptr<StripBuffer>> Tape::Materialize(const TensorList& tensors) {
  std::vector<int> buffer_indices;
  for (const Tensor& tensor : tensors) buffer_indices.push_back(tensor.buffer_index_);
  pipeline_->RunStages({}, buffer_indices);
  std::vector<std::shared_ptr<StripBuffer>> contents;
  contents.reserve(buffer_indices.size());
  for (const int buffer_index : buffer_indices)
    contents.push_back(pipeline_->GetBufferContents(buffer_index));
  return contents;
}

void Tape::Backpropagate(AdjointAccumulator& adjoints) {
  for (const auto& operation : std::views::reverse(operations_)) {
    const auto has_adjoint = [&](const Tensor& result) { return adjoints.HasAdjoint(result); };
    if (std::ranges::any_of(operation.results, has_adjoint)) {
      operation.backpropagate(operation.results, adjoints);
    }
  }
}

std::vector<Dual> Tape::EvaluateReductions(std::span<const Reduction> reductions) {
  std::vector<AdjointAccumulator> accumulators;
  std::vector<int> stage_indices;
  for (const Reduction& reduction : reductions) {
    AdjointAccumulator& adjoints = accumulators.emplace_back(*this);
    for (const auto& [weight, seed_adjoints] : reduction.terms_) seed_adjoints(weight, adjoints);
    Backpropagate(adjoints);
    std::ranges::copy(adjoints.GetReductionStageIndices(), std::back_inserter(stage_indices));
  }
  pipeline_->RunStages(stage_indices, {});

  std::vector<Dual> results(accumulators.size());
  std::ranges::transform(accumulators, results.begin(), &AdjointAccumulator::CollectResult);
  return results;
}

TensorList Tape::ApplyTranspose(const std::function<TensorList(const TensorList&)>& linear_map,
                                const TensorList& output_adjoints) {
  const TensorList inputs =
      RecordOperation(output_adjoints, /*has_derivatives=*/true,
                      [](const TensorList& /*results*/, AdjointAccumulator& /*adjoints*/) {});
  const TensorList outputs = linear_map(inputs);
  AdjointAccumulator adjoints(*this);
  for (size_t i = 0; i < output_adjoints.size(); ++i)
    adjoints.AddContribution(outputs[i], output_adjoints[i]);
  Backpropagate(adjoints);
  return adjoints.GetAdjoint(inputs);
}

void Tape::RetainForBackward(const TensorList& tensors) {
  {  // Record the backward stages without running them, to find the buffers that they read.
    const Scope dry_run_scope(*this);
    const Pipeline::Marker marker = pipeline_->GetMarker();
    AdjointAccumulator adjoints(*this);
    for (const Tensor& tensor : tensors) adjoints.AddContribution(tensor, tensor);
    Backpropagate(adjoints);
    for (const int buffer_index :
         pipeline_->FindEarlierInputBuffers(marker, adjoints.GetReductionStageIndices())) {
      pipeline_->RetainBuffer(buffer_index);
    }
  }
  Materialize(tensors);
}

FloatImage Tape::CopyToHost(const Tensor& tensor) {
  const std::shared_ptr<StripBuffer> strips = Materialize({tensor})[0];
  FloatImage image(tensor.size());
  for (int row = 0; row < tensor.size().row_count; ++row)
    std::copy_n(strips->GetRow(row), tensor.size().column_count, &image(row, 0));
  return image;
}

}  // namespace visfit
