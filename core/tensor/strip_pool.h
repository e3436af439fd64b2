#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <vector>

namespace visfit {

// A pool allocator of aligned strip buffers. Buffers are reused in LIFO order, because the last one
// released is the most likely to be in cache. Memory is returned to the system when the pool is
// destroyed.
class StripPool {
 public:
  static StripPool& GetThreadLocalPool();

  // Returns an uninitialized buffer for `sample_count` samples plus `kPaddingSampleCount` of
  // padding.
  float* Allocate(size_t sample_count);
  // Returns `strip` to the pool. `sample_count` must equal the argument of its `Allocate()` call.
  void Release(float* strip, size_t sample_count);

 private:
  struct ChunkDeleter {
    void operator()(float* chunk) const { std::free(chunk); }
  };

  float* AllocateFromChunk(size_t sample_count);

  std::array<std::vector<float*>, 64> free_lists_;  // Indexed by log2 of the buffer capacity.
  std::vector<std::unique_ptr<float, ChunkDeleter>> chunks_;
  float* chunk_cursor_ = nullptr;
  size_t remaining_sample_count_ = 0;
};

// An uninitialized buffer from the calling thread's pool, released on destruction.
class ScratchBuffer {
 public:
  explicit ScratchBuffer(size_t sample_count)
      : sample_count_(sample_count),
        data_(StripPool::GetThreadLocalPool().Allocate(sample_count)) {}
  ScratchBuffer(const ScratchBuffer&) = delete;
  ScratchBuffer& operator=(const ScratchBuffer&) = delete;
  ~ScratchBuffer() { StripPool::GetThreadLocalPool().Release(data_, sample_count_); }

  float* data() const { return data_; }

 private:
  size_t sample_count_;
  float* data_;
};

}  // namespace visfit
