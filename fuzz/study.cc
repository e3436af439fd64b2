// clang-format off
// Instruments: studies/config/study.cc core/config/toml_file.cc studies/config/criterion.cc core/config/config_table.cc core/parameters/parameter_override.cc core/parameters/parameter_space.cc
// clang-format on
#include "studies/config/study.h"

#include "core/parameters/parameter_space.h"

using namespace visfit;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  static const Catalog catalog;
  try {
    const std::shared_ptr<const Study> study = ParseStudy(bytes, "study.toml", catalog);
    for (const ModelConfig& model : study->models) {
      // A parameter with `per` needs factor levels from the data, which are not loaded here.
      if (std::ranges::none_of(model.parameter_overrides, [](const auto& parameter_override) {
            return parameter_override.grouping_column.has_value();
          }))
        const ParameterSpace parameter_space(model.parameters, model.parameter_overrides);
    }
  } catch (const InputError&) {
    // `InputError` is the expected response to invalid input. Any other exception is a bug.
  }
  return 0;
}
