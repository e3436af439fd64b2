#pragma once

#include <boost/container/small_vector.hpp>

#include "core/tensor/strip_pool.h"
#include "visfit/core/image.h"

namespace visfit {

// With shorter strips, the scheduling overhead outweighs the gain in cache locality.
inline constexpr int kStripRowCount = 16;

inline int GetStripCount(int row_count) {
  return (row_count + kStripRowCount - 1) / kStripRowCount;
}

// An image stored as strips of rows, any of which may be unallocated. Strips are allocated from a
// pool and released to it.
class StripBuffer {
 public:
  explicit StripBuffer(Size size, StripPool& pool = StripPool::GetThreadLocalPool())
      : size_(size), pool_(&pool), strips_(GetStripCount(size.row_count)) {}
  // Creates a view of `image`, which must outlive this object.
  explicit StripBuffer(const FloatImage& image);
  StripBuffer(const StripBuffer&) = delete;
  StripBuffer& operator=(const StripBuffer&) = delete;
  ~StripBuffer();

  Size size() const { return size_; }
  float* operator[](int strip_index) const { return strips_[strip_index]; }
  const float* GetRow(unsigned row) const {
    return strips_[row / kStripRowCount] + size_t{row % kStripRowCount} * size_.column_count;
  }

  void AllocateIfAbsent(int strip_index) {
    if (strips_[strip_index] == nullptr)
      strips_[strip_index] = pool_->Allocate(GetStripSampleCount());
  }
  // If strip `strip_index` is unallocated, takes ownership of the memory of the same strip of
  // `source`. The strip remains readable through `source` until it is released there.
  void ReuseBuffer(int strip_index, StripBuffer& source);
  void ReleaseStrip(int strip_index);

 private:
  size_t GetStripSampleCount() const { return Size{kStripRowCount, size_.column_count}.GetArea(); }

  Size size_;
  StripPool* pool_ = nullptr;  // Null for a view of a `FloatImage`.
  // The strip whose memory another buffer has taken over with `ReuseBuffer()`, or -1 if there is
  // none.
  int aliased_strip_index_ = -1;
  boost::container::small_vector<float*, 32> strips_;
};

}  // namespace visfit
