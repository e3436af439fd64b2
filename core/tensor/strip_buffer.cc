#include "core/tensor/strip_buffer.h"

#include <utility>

namespace visfit {

StripBuffer::StripBuffer(const FloatImage& image) : size_(image.size()) {
  for (int row = 0; row < size_.row_count; row += kStripRowCount)
    strips_.push_back(const_cast<float*>(&image(row, 0)));
}

StripBuffer::~StripBuffer() {
  for (int strip_index = 0; pool_ != nullptr && strip_index < GetStripCount(size_.row_count);
       ++strip_index) {
    if (strips_[strip_index] != nullptr) ReleaseStrip(strip_index);
  }
}

void StripBuffer::ReuseBuffer(int strip_index, StripBuffer& source) {
  if (strips_[strip_index] != nullptr) return;
  strips_[strip_index] = source[strip_index];
  source.aliased_strip_index_ = strip_index;
}

void StripBuffer::ReleaseStrip(int strip_index) {
  float* const memory = std::exchange(strips_[strip_index], nullptr);
  if (strip_index != std::exchange(aliased_strip_index_, -1))
    pool_->Release(memory, GetStripSampleCount());
}

}  // namespace visfit
