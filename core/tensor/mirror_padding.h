#pragma once

#include <cstdlib>

namespace visfit {

// Maps `index` into [0, size) by reflecting about the edge samples, which are not repeated.
inline int MirrorIndex(int index, int size) {
  if (index >= 0 && index < size) return index;
  if (size == 1) return 0;
  const int period = 2 * (size - 1);
  const int phase = std::abs(index) % period;
  return phase < size ? phase : period - phase;
}

// Writes `radius` mirrored samples before the start and after the end of `row`.
inline void PadRowByMirroring(float* row, int column_count, int radius) {
  for (int k = 1; k <= radius; ++k) {
    const int source_column = MirrorIndex(k, column_count);
    row[-k] = row[source_column];
    row[column_count - 1 + k] = row[column_count - 1 - source_column];
  }
}

}  // namespace visfit
