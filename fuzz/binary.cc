// clang-format off
// Instruments: datasets/image_io/netpbm.cc studies/execution/checkpoint_file.cc
// clang-format on
#include "datasets/image_io/decoders.h"
#include "studies/execution/checkpoint_file.h"
#include "visfit/core/input_error.h"

using namespace visfit;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  ParseCheckpointFile(bytes);
  try {
    if (size >= 2) DecodeNetpbm(bytes);
  } catch (const InputError&) {
    // `InputError` is the expected response to invalid input. Any other exception is a bug.
  }
  return 0;
}
