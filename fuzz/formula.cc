// clang-format off
// Instruments: core/formula/lexer.cc core/formula/parser.cc core/formula/formula.cc core/formula/bound_formula.cc
// clang-format on
#include "visfit/core/formula.h"

#include "visfit/core/input_error.h"

using namespace visfit;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);

  try {
    const Formula formula(bytes,
                          size % 2 == 0 ? Formula::Type::kNumber : Formula::Type::kCondition);
    formula(std::vector(formula.GetSymbols().size(), Dual::MakeVariable(0.5, 0)));
  } catch (const InputError&) {
    // `InputError` is the expected response to invalid input. Any other exception is a bug.
  }
  return 0;
}
