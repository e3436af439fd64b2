// Reverse-mode automatic differentiation for images. The tape records tensor operations, and
// computes the value and gradient of any reduction of their results.
//
// Operations are lazy: each adds stages, which compute their outputs one strip of rows at a time.
// `EvaluateReduction()` adds their adjoints as further stages, and runs the forward and backward
// stages in one pass over the strips. Parameters and results are `Dual` numbers, so scalar
// arithmetic needs no tape. No adjoint is computed for a tensor that depends only on constants.
#pragma once

#include <any>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "visfit/core/dual.h"
#include "visfit/core/image.h"

namespace visfit {

class AdjointAccumulator;
class Pipeline;
class StripBuffer;
class StripContext;
class Tape;

// A handle to a single-channel image on a tape.
class Tensor {
 public:
  Tape& GetTape() const { return *tape_; }
  Size size() const { return size_; }
  bool HasDerivatives() const { return node_index_ >= 0; }

 private:
  friend class AdjointAccumulator;
  friend class Tape;

  Tensor(Tape* tape, Size size, int buffer_index)
      : tape_(tape), size_(size), buffer_index_(buffer_index) {}

  Tape* tape_;
  Size size_;
  int buffer_index_;
  int node_index_ = -1;  // The index of the tensor's adjoint, or -1 for a constant.
};

using TensorList = std::vector<Tensor>;

// A kernel, its input tensors and the shape of its outputs.
struct Stage {
  TensorList inputs;
  Size size;  // The size of every output.
  int output_count = 1;
  int halo_row_count = 0;  // The number of extra input rows read above and below each strip.
  std::function<void(const StripContext&)> kernel;
  // (output index, input index) pairs of equal size. The output may overwrite a strip of the input
  // once no other stage needs it, which reduces the cache footprint.
  std::vector<std::pair<int, int>> aliased_pairs;
};

// A lazily evaluated weighted sum over the samples of tensors. Reductions that are added together
// before evaluation share one pass.
class Reduction {
 public:
  // Adds the stage that computes the sum with `AdjointAccumulator::AddReductionStage()`, and seeds
  // the adjoints of its inputs.
  using SeedFunction = std::function<void(const Dual& weight, AdjointAccumulator&)>;

  Reduction() = default;
  Reduction(Tape& tape, SeedFunction seed_adjoints)
      : tape_(&tape), terms_{{1, std::move(seed_adjoints)}} {}

  Reduction& operator+=(const Reduction& other);
  friend Reduction operator*(const Dual& weight, Reduction reduction);
  friend Dual EvaluateReduction(const Reduction& reduction);

 private:
  friend class Tape;

  struct Term {
    Dual weight;
    SeedFunction seed_adjoints;
  };

  Tape* tape_ = nullptr;
  std::vector<Term> terms_;
};

// Returns the value and gradient of `reduction`, or 0 if it has no terms.
Dual EvaluateReduction(const Reduction& reduction);

// A tape must be used only by the thread that created it.
class Tape {
 public:
  // On destruction, removes everything that was recorded on the tape since its construction.
  class Scope;

  Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  // Computes `tensors` immediately, and retains them and every buffer that their backward pass
  // reads, so that many evaluations can share them.
  void RetainForBackward(const TensorList& tensors);
  // Returns the value and gradient of each of `reductions`, computed in one pass.
  std::vector<Dual> EvaluateReductions(std::span<const Reduction> reductions);
  // Computes `tensor`, and returns a copy of its samples.
  FloatImage CopyToHost(const Tensor& tensor);

  // Returns a constant tensor that is a view of `image`, which must outlive the tensor.
  Tensor AddConstant(const FloatImage& image);
  // Returns a constant tensor that is a view of `image`, whose ownership the tape shares.
  Tensor AddConstant(std::shared_ptr<const FloatImage> image);

  // The remaining methods are for implementing operations.

  // Propagates the adjoints of an operation's `results` to its inputs and parameters.
  using BackwardFunction = std::function<void(const TensorList& results, AdjointAccumulator&)>;

  // Adds `stage` and returns its outputs, which are constants until they are passed to
  // `RecordOperation()`.
  TensorList AddStage(Stage stage);
  // Registers `results` as the outputs of a differentiable operation and returns them, or returns
  // them unchanged if `has_derivatives` is false. `fusion_info` describes the operation to later
  // operations, so that they can fuse with it.
  TensorList RecordOperation(TensorList results, bool has_derivatives,
                             BackwardFunction backpropagate, std::any fusion_info = {});
  // Returns the `fusion_info` of the operation that produced `tensor`, which must have derivatives.
  const std::any& GetFusionInfo(const Tensor& tensor) const {
    return operations_[node_operation_indices_[tensor.node_index_]].fusion_info;
  }
  // Computes `tensors` and returns their buffers, which may outlive the current scope and can be
  // passed to `AddConstant()`.
  std::vector<std::shared_ptr<StripBuffer>> Materialize(const TensorList& tensors);
  Tensor AddConstant(std::shared_ptr<StripBuffer> strips);

  // Applies the transpose of the size-preserving `linear_map` to the constants `output_adjoints`.
  TensorList ApplyTranspose(const std::function<TensorList(const TensorList&)>& linear_map,
                            const TensorList& output_adjoints);

 private:
  friend class AdjointAccumulator;

  struct Operation {
    TensorList results;
    BackwardFunction backpropagate;
    std::any fusion_info;
  };

  TensorList AddStage(Stage stage, int sum_count);
  void Backpropagate(AdjointAccumulator& adjoints);

  std::unique_ptr<Pipeline> pipeline_;
  std::vector<Operation> operations_;
  std::vector<std::shared_ptr<const FloatImage>> owned_images_;
  // For each non-constant tensor, the index of the operation that produced it.
  std::vector<size_t> node_operation_indices_;
};

class Tape::Scope {
 public:
  explicit Scope(Tape& tape);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  Tape& tape_;
  int stage_count_;
  int buffer_count_;
  size_t operation_count_;
  size_t owned_image_count_;
  size_t node_count_;
};

}  // namespace visfit
