// A cache of large freed memory blocks for the allocations of this extension module.
//
// glibc unmaps a large block when it is freed, and an optimization then spends up to half its time
// in page faults. The visfit executable prevents that with mallopt(), which here would affect the
// whole Python process. This module is instead linked with --wrap, which redirects only its calls
// of malloc, aligned_alloc and free, including those in operator new and Eigen. A cached block
// remains a valid malloc block, so other libraries may free what this module allocated, and vice
// versa.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker prescribes these names.
extern "C" {
void* __real_malloc(size_t byte_count);
void* __real_aligned_alloc(size_t alignment, size_t byte_count);
void __real_free(void* address);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace visfit {
namespace {

constexpr size_t kMinBlockBytes = size_t{32} << 10;
constexpr size_t kMinHugePageBlockBytes = size_t{4} << 20;
constexpr size_t kMaxCachedBytes = size_t{256} << 20;
constexpr size_t kMaxBlockCount = 512;

// A thread that finds the mutex locked bypasses the cache, so a forked child cannot deadlock.
class BlockCache {
 public:
  // Removes and returns the most recently freed block with `alignment` whose size is from
  // `byte_count` to 1.25 * `byte_count`. Returns null if there is none.
  void* AcquireBlock(size_t alignment, size_t byte_count) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return nullptr;
    for (size_t index = block_count_; index-- > 0;) {
      const Block block = blocks_[index];
      if (block.byte_count < byte_count || block.byte_count - byte_count > byte_count / 4 ||
          reinterpret_cast<uintptr_t>(block.address) % alignment != 0)
        continue;
      RemoveBlock(index);
      return block.address;
    }
    return nullptr;
  }

  // Returns whether the cache took ownership of `address`, which requires a size from
  // `kMinBlockBytes` to `kMaxCachedBytes` / 2. Evicts the oldest blocks if the cache is full.
  bool StoreBlock(void* address) {
    const size_t byte_count = malloc_usable_size(address);
    if (byte_count < kMinBlockBytes || byte_count > kMaxCachedBytes / 2) return false;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return false;
    while (block_count_ == kMaxBlockCount || cached_byte_count_ + byte_count > kMaxCachedBytes) {
      __real_free(blocks_[0].address);
      RemoveBlock(0);
    }
    blocks_[block_count_++] = {address, byte_count};
    cached_byte_count_ += byte_count;
    return true;
  }

 private:
  struct Block {
    void* address = nullptr;
    size_t byte_count = 0;
  };

  void RemoveBlock(size_t index) {
    cached_byte_count_ -= blocks_[index].byte_count;
    std::ranges::shift_left(std::span(blocks_).subspan(index, block_count_-- - index), 1);
  }

  std::mutex mutex_;
  std::array<Block, kMaxBlockCount> blocks_;  // Ordered from oldest to newest.
  size_t block_count_ = 0;
  size_t cached_byte_count_ = 0;
};

constinit BlockCache block_cache;

// glibc maps each large block at the same offset within a page. A loop from one such block to
// another then suffers from 4K aliasing, which slows image decoding. A rotating alignment, from 512
// to 4096 bytes, gives successive blocks different offsets.
void* AllocateLargeBlock(size_t byte_count) {
  static constinit std::atomic<unsigned> allocation_count = 0;
  auto* const address =
      static_cast<char*>(__real_aligned_alloc(size_t{512} << (allocation_count++ % 4), byte_count));
  // Huge pages reduce the page fault cost of the first write to a new block.
  if (address != nullptr && byte_count >= kMinHugePageBlockBytes)
    madvise(address - reinterpret_cast<uintptr_t>(address) % getpagesize(), byte_count,
            MADV_HUGEPAGE);
  return address;
}

}  // namespace
}  // namespace visfit

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

void* __wrap_malloc(size_t byte_count) {
  if (byte_count < visfit::kMinBlockBytes) return __real_malloc(byte_count);
  void* const address = visfit::block_cache.AcquireBlock(1, byte_count);
  return address != nullptr ? address : visfit::AllocateLargeBlock(byte_count);
}

void* __wrap_aligned_alloc(size_t alignment, size_t byte_count) {
  void* const address = visfit::block_cache.AcquireBlock(alignment, byte_count);
  return address != nullptr ? address : __real_aligned_alloc(alignment, byte_count);
}

void __wrap_free(void* address) {
  if (!visfit::block_cache.StoreBlock(address)) __real_free(address);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)
