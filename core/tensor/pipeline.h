// A graph of image stages that runs one strip of rows at a time, so that its data stay in cache.
//
// Adding a stage computes nothing. During a run, each new strip is passed immediately to the stages
// that can use it, and is released when its last reader has finished. A whole image is in memory
// only if it is retained, or if a stage needs all of it at once, as a Fourier transform does.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/tensor/strip_buffer.h"

namespace visfit {

class StripContext;

class Pipeline {
 public:
  using Kernel = std::function<void(const StripContext&)>;

  // A stage reads the input rows at the same relative height as the rows that it computes, plus
  // `halo_row_count` rows on each side.
  struct Stage {
    std::vector<int> input_buffer_indices;
    int halo_row_count;
    Size size;
    int output_count;
    // The whole-image accumulators, which each run resets to zero.
    std::vector<double> sums;
    Kernel kernel;
    // (output index, input index) pairs. The output may reuse the memory of a strip of the input
    // once no other stage needs that strip.
    std::vector<std::pair<int, int>> aliased_pairs;
    // `AddStage()` sets this index.
    int first_output_buffer_index = 0;
  };

  struct Marker {
    int stage_count;
    int buffer_count;
  };

  // Returns the current stage and buffer counts, which are the indices of the next stage and of its
  // first output buffer.
  Marker GetMarker() const;
  void AddStage(Stage stage);
  // Adds a buffer that is already computed, and returns its index.
  int AddBuffer(std::shared_ptr<StripBuffer> strips);
  // Removes all stages and buffers added since `marker`.
  void RewindToMarker(Marker marker);

  // Keeps the whole buffer after it is computed, so that later runs do not recompute it.
  void RetainBuffer(int buffer_index) { buffers_[buffer_index].is_retained = true; }
  // Computes the sums of the stages in `stage_indices`, and computes and retains the buffers in
  // `buffer_indices`.
  void RunStages(std::span<const int> stage_indices, std::span<const int> buffer_indices);
  // Returns the buffers added before `marker` that stages added after it would read in order to run
  // `stage_indices`.
  std::vector<int> FindEarlierInputBuffers(Marker marker, std::span<const int> stage_indices) const;

  std::span<const double> GetSums(int stage_index) const { return stages_[stage_index].sums; }
  // The buffer must be retained and computed.
  std::shared_ptr<StripBuffer> GetBufferContents(int buffer_index) const {
    return buffers_[buffer_index].strips;
  }

 private:
  friend class StripContext;
  class Runner;

  struct Buffer {
    std::shared_ptr<StripBuffer> strips;
    // -1 denotes a buffer from `AddBuffer()`.
    int producer_stage_index = -1;
    bool is_retained = false;
    bool is_complete = false;  // True if the buffer is retained and computed.
  };

  std::vector<bool> FindRequiredStages(std::span<const int> stage_indices,
                                       std::span<const int> buffer_indices) const;

  std::vector<Buffer> buffers_;
  std::vector<Stage> stages_;
};

// A kernel's view of the inputs and outputs of one strip. The rows of a strip are contiguous. A
// kernel may read and write up to `kPaddingSampleCount` samples past the last row.
class StripContext {
 public:
  StripContext(const Pipeline& pipeline, Pipeline::Stage& stage, int strip_index)
      : buffers_(pipeline.buffers_), stage_(stage), strip_index_(strip_index) {}

  int GetFirstRow() const { return strip_index_ * kStripRowCount; }
  int GetRowCount() const {
    return std::min(kStripRowCount, stage_.size.row_count - GetFirstRow());
  }
  int GetColumnCount() const { return stage_.size.column_count; }
  size_t GetSampleCount() const { return Size{GetRowCount(), GetColumnCount()}.GetArea(); }
  int GetInputCount() const { return static_cast<int>(stage_.input_buffer_indices.size()); }

  // Returns the current strip of an input that has the same row count as the stage.
  const float* GetInput(int input_index) const { return GetInputBuffer(input_index)[strip_index_]; }
  // Returns an input row within the halo. `row` is relative to the top of the image.
  const float* GetInputRow(int input_index, int row) const {
    return GetInputBuffer(input_index).GetRow(row);
  }
  float* GetOutput(int output_index = 0) const {
    return (*buffers_[stage_.first_output_buffer_index + output_index].strips)[strip_index_];
  }
  // Returns an output row. `row` is relative to the top of the strip.
  float* GetOutputRow(int row, int output_index = 0) const {
    return GetOutput(output_index) + Size{row, GetColumnCount()}.GetArea();
  }
  // Returns the whole-image accumulators, to which the kernel adds the contribution of this strip.
  std::span<double> GetSums() const { return stage_.sums; }

 private:
  const StripBuffer& GetInputBuffer(int input_index) const {
    return *buffers_[stage_.input_buffer_indices[input_index]].strips;
  }

  const std::vector<Pipeline::Buffer>& buffers_;
  Pipeline::Stage& stage_;
  int strip_index_;
};

}  // namespace visfit
