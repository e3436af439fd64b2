// clang-format off
// Instruments: datasets/table/table_file.cc datasets/table/table.cc datasets/table/column_names.cc datasets/psychophysics/conditions.cc datasets/psychophysics/trial_data.cc datasets/psychophysics/threshold_data.cc
// clang-format on
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "datasets/psychophysics/threshold_data.h"
#include "datasets/psychophysics/trial_data.h"
#include "visfit/core/input_error.h"

using namespace visfit;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  static const std::string path = StrFormat("/proc/self/fd/{}", memfd_create("table", 0));
  std::ofstream(path, std::ios::binary) << bytes;
  const RowFilter row_filter;
  try {
    if (size % 2 == 0) {
      ReadTrials(path, row_filter, {});
    } else {
      ReadThresholds(path, DataSearchPath({""}), row_filter);
    }
  } catch (const InputError&) {
    // `InputError` is the expected response to invalid input. Any other exception is a bug.
  }
  return 0;
}
