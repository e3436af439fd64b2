#include "core/tensor/strip_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <new>

#include "visfit/core/image.h"

namespace visfit {
namespace {

constexpr size_t kHugePageByteCount = size_t{2} << 20;

size_t GetSizeClass(size_t sample_count) {
  return std::bit_width(std::max<size_t>(sample_count, kPaddingSampleCount) - 1);
}

}  // namespace

StripPool& StripPool::GetThreadLocalPool() {
  thread_local StripPool pool;
  return pool;
}

float* StripPool::Allocate(size_t sample_count) {
  const size_t size_class = GetSizeClass(sample_count);
  std::vector<float*>& free_list = free_lists_[size_class];
  if (free_list.empty()) return AllocateFromChunk((size_t{1} << size_class) + kPaddingSampleCount);
  float* const strip = free_list.back();
  free_list.pop_back();
  return strip;
}

void StripPool::Release(float* strip, size_t sample_count) {
  free_lists_[GetSizeClass(sample_count)].push_back(strip);
}

// A model accesses thousands of 4 KiB pages per image, more than the TLB holds, so strips are
// allocated from huge pages.
float* StripPool::AllocateFromChunk(size_t sample_count) {
  if (sample_count > remaining_sample_count_) {
    const size_t byte_count =
        (8 * sample_count * sizeof(float) / kHugePageByteCount + 1) * kHugePageByteCount;
    chunk_cursor_ = static_cast<float*>(std::aligned_alloc(kHugePageByteCount, byte_count));
    remaining_sample_count_ = 0;
    if (chunk_cursor_ == nullptr) throw std::bad_alloc();
    chunks_.emplace_back(chunk_cursor_);
    madvise(chunk_cursor_, byte_count, MADV_HUGEPAGE);
    remaining_sample_count_ = byte_count / sizeof(float);
  }
  float* const strip = chunk_cursor_;
  chunk_cursor_ += sample_count;
  remaining_sample_count_ -= sample_count;
  return strip;
}

}  // namespace visfit
