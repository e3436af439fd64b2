#include "core/base/allocator.h"

#include <malloc.h>

namespace visfit {

void ConfigureMalloc() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);  // The maximum that glibc allows.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 512 << 20);
  // 64 MiB is the heap size of a glibc non-main arena, from which other threads allocate. With a
  // smaller M_TOP_PAD, glibc unmaps such a heap whenever it becomes empty.
  mallopt(M_TOP_PAD, 64 << 20);
}

}  // namespace visfit
