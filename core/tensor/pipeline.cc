#include "core/tensor/pipeline.h"

#include <boost/container/small_vector.hpp>

#include <cstdint>
#include <ranges>
#include <utility>

namespace visfit {

// The scheduler state of one run.
class Pipeline::Runner {
 public:
  Runner(Pipeline& pipeline, const std::vector<bool>& is_required)
      : pipeline_(pipeline),
        stage_states_(is_required.size()),
        buffer_states_(pipeline.buffers_.size()) {
    for (size_t stage_index = 0; stage_index < is_required.size(); ++stage_index) {
      if (is_required[stage_index])
        InitializeStageState(stage_states_[stage_index], pipeline.stages_[stage_index]);
    }
  }

  // Stages without dependencies run round-robin. After each of their strips, the other stages
  // advance as far as possible, starting with the readers of the newest strip.
  void RunToCompletion() {
    while (!source_stages_.empty()) {
      for (StageState* const source : source_stages_) {
        ComputeStrip(*source);
        while (!ready_stack_.empty()) {
          if (IsReady(*ready_stack_.back())) {
            ComputeStrip(*ready_stack_.back());
          } else {
            ready_stack_.pop_back();
          }
        }
      }
      std::erase_if(source_stages_, [](const StageState* source) { return source->IsFinished(); });
    }
    for (size_t buffer_index = 0; buffer_index < buffer_states_.size(); ++buffer_index) {
      if (buffer_states_[buffer_index].strips != nullptr)
        pipeline_.buffers_[buffer_index].is_complete = buffer_states_[buffer_index].is_retained;
    }
  }

 private:
  // The state of a buffer that this run computes.
  struct BufferState {
    StripBuffer* strips = nullptr;
    int row_count = 0;
    bool is_retained = false;
    int computed_strip_count = 0;
    int reader_count = 0;
    // The index of this buffer's first strip in `finished_reader_counts_`.
    size_t reader_counts_offset = 0;
  };

  // The state of a stage that this run computes.
  struct StageState {
    Stage* stage = nullptr;
    int row_count = 0;
    int halo_row_count = 0;
    int next_strip_index = 0;
    // The number of leading `dependencies` known to be ready for strip `next_strip_index`.
    size_t ready_dependency_count = 0;
    boost::container::small_vector<BufferState*, 4> dependencies;
    boost::container::small_vector<StageState*, 4> readers;

    bool IsFinished() const { return next_strip_index * kStripRowCount >= row_count; }

    // Returns the row of `input` at the same relative height as the top of strip `strip_index`.
    int64_t MapStripToInputRow(int strip_index, const BufferState& input, bool round_up) const {
      const int64_t row = int64_t{strip_index} * kStripRowCount;
      return input.row_count == row_count
                 ? row
                 : (row * input.row_count + (round_up ? row_count - 1 : 0)) / row_count;
    }

    // Returns the index of the first strip of `input` that strip `strip_index` reads, or the strip
    // count of `input` if `strip_index` is past the end.
    int GetFirstInputStripIndex(int strip_index, const BufferState& input) const {
      if (strip_index * kStripRowCount >= row_count) return GetStripCount(input.row_count);
      return static_cast<int>(
          std::max<int64_t>(
              MapStripToInputRow(strip_index, input, /*round_up=*/false) - halo_row_count, 0) /
          kStripRowCount);
    }
  };

  void InitializeStageState(StageState& state, Stage& stage) {
    state.stage = &stage;
    state.row_count = stage.size.row_count;
    state.halo_row_count = stage.halo_row_count;
    std::ranges::fill(stage.sums, 0);
    for (const int buffer_index : stage.input_buffer_indices) {
      if (pipeline_.buffers_[buffer_index].is_complete) continue;
      state.dependencies.push_back(&buffer_states_[buffer_index]);
      ++buffer_states_[buffer_index].reader_count;
      auto& readers = stage_states_[pipeline_.buffers_[buffer_index].producer_stage_index].readers;
      if (readers.empty() || readers.back() != &state) readers.push_back(&state);
    }
    if (state.dependencies.empty()) source_stages_.push_back(&state);
    for (int buffer_index = stage.first_output_buffer_index;
         buffer_index < stage.first_output_buffer_index + stage.output_count; ++buffer_index) {
      const Buffer& buffer = pipeline_.buffers_[buffer_index];
      buffer_states_[buffer_index] = {.strips = buffer.strips.get(),
                                      .row_count = state.row_count,
                                      .is_retained = buffer.is_retained,
                                      .reader_counts_offset = finished_reader_counts_.size()};
      finished_reader_counts_.resize(finished_reader_counts_.size() +
                                     GetStripCount(state.row_count));
    }
  }

  static bool IsReady(StageState& state) {
    if (state.IsFinished()) return false;
    for (; state.ready_dependency_count < state.dependencies.size();
         ++state.ready_dependency_count) {
      const BufferState& input = *state.dependencies[state.ready_dependency_count];
      const int64_t end_row = std::min<int64_t>(
          state.MapStripToInputRow(state.next_strip_index + 1, input, /*round_up=*/true) +
              state.halo_row_count,
          input.row_count);
      if (int64_t{input.computed_strip_count} * kStripRowCount < end_row) return false;
    }
    return true;
  }

  void ComputeStrip(StageState& state) {
    Stage& stage = *state.stage;
    const int strip_index = state.next_strip_index++;
    state.ready_dependency_count = 0;
    const std::span<BufferState> outputs =
        std::span(buffer_states_).subspan(stage.first_output_buffer_index, stage.output_count);
    for (const auto& [output_index, input_index] : stage.aliased_pairs) {
      const BufferState& input_state = buffer_states_[stage.input_buffer_indices[input_index]];
      if (input_state.strips != nullptr && !input_state.is_retained &&
          finished_reader_counts_[input_state.reader_counts_offset + strip_index] + 1 ==
              input_state.reader_count) {
        outputs[output_index].strips->ReuseBuffer(strip_index, *input_state.strips);
      }
    }
    for (const BufferState& output : outputs) output.strips->AllocateIfAbsent(strip_index);

    stage.kernel(StripContext(pipeline_, stage, strip_index));

    for (BufferState& output : outputs) {
      ++output.computed_strip_count;
      if (!output.is_retained && output.reader_count == 0) output.strips->ReleaseStrip(strip_index);
    }
    for (const BufferState* const input : state.dependencies) {
      if (input->is_retained) continue;
      const int end_strip_index = state.GetFirstInputStripIndex(strip_index + 1, *input);
      for (int i = state.GetFirstInputStripIndex(strip_index, *input); i < end_strip_index; ++i) {
        if (++finished_reader_counts_[input->reader_counts_offset + i] == input->reader_count)
          input->strips->ReleaseStrip(i);
      }
    }
    for (StageState* const reader : std::views::reverse(state.readers))
      ready_stack_.push_back(reader);
  }

  Pipeline& pipeline_;
  std::vector<StageState> stage_states_;     // Indexed by stage.
  std::vector<BufferState> buffer_states_;   // Indexed by buffer.
  std::vector<int> finished_reader_counts_;  // The number of readers that have finished each strip.
  std::vector<StageState*> source_stages_;
  std::vector<StageState*> ready_stack_;  // Stages that may have become ready.
};

Pipeline::Marker Pipeline::GetMarker() const {
  return {static_cast<int>(stages_.size()), static_cast<int>(buffers_.size())};
}

void Pipeline::AddStage(Stage stage) {
  stage.first_output_buffer_index = GetMarker().buffer_count;
  for (int i = 0; i < stage.output_count; ++i)
    buffers_.push_back({std::make_shared<StripBuffer>(stage.size), GetMarker().stage_count});
  stages_.push_back(std::move(stage));
}

int Pipeline::AddBuffer(std::shared_ptr<StripBuffer> strips) {
  buffers_.push_back({.strips = std::move(strips), .is_retained = true, .is_complete = true});
  return GetMarker().buffer_count - 1;
}

void Pipeline::RewindToMarker(Marker marker) {
  while (std::ssize(buffers_) > marker.buffer_count) buffers_.pop_back();
  stages_.erase(stages_.begin() + marker.stage_count, stages_.end());
}

std::vector<bool> Pipeline::FindRequiredStages(std::span<const int> stage_indices,
                                               std::span<const int> buffer_indices) const {
  std::vector<bool> is_required(stages_.size());
  const auto require_producer = [&](int buffer_index) {
    if (!buffers_[buffer_index].is_complete)
      is_required[buffers_[buffer_index].producer_stage_index] = true;
  };
  for (const int stage_index : stage_indices) is_required[stage_index] = true;
  std::ranges::for_each(buffer_indices, require_producer);
  for (int stage_index = GetMarker().stage_count - 1; stage_index >= 0; --stage_index) {
    if (is_required[stage_index])
      std::ranges::for_each(stages_[stage_index].input_buffer_indices, require_producer);
  }
  return is_required;
}

std::vector<int> Pipeline::FindEarlierInputBuffers(Marker marker,
                                                   std::span<const int> stage_indices) const {
  const std::vector<bool> is_required = FindRequiredStages(stage_indices, {});
  std::vector<int> buffer_indices;
  for (size_t stage_index = marker.stage_count; stage_index < stages_.size(); ++stage_index) {
    if (!is_required[stage_index]) continue;
    std::ranges::copy_if(stages_[stage_index].input_buffer_indices,
                         std::back_inserter(buffer_indices),
                         [&](int buffer_index) { return buffer_index < marker.buffer_count; });
  }
  return buffer_indices;
}

void Pipeline::RunStages(std::span<const int> stage_indices, std::span<const int> buffer_indices) {
  for (const int buffer_index : buffer_indices) RetainBuffer(buffer_index);
  Runner(*this, FindRequiredStages(stage_indices, buffer_indices)).RunToCompletion();
}

}  // namespace visfit
