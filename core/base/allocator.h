#pragma once

namespace visfit {

// Makes malloc retain up to 512 MB of freed memory. By default it unmaps large blocks at once, and
// a search then spends up to half its time in page faults. The setting is process-wide, so only a
// program may call this function; the Python module has its own block cache instead.
void ConfigureMalloc();

}  // namespace visfit
