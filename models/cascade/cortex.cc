#include "models/cascade/cortex.h"

#include "visfit/core/input_error.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

enum class CortexType { kDivisiveNormalization, kWilsonCowan, kLinear };

}  // namespace

template <>
constexpr std::array kEnumNames<CortexType> = {"divisive-normalization", "wilson-cowan", "linear"};

namespace {

class LinearCortex final : public Cortex {
 public:
  explicit LinearCortex(ParameterSet& parameters) : gains_(DeclareScaleGains(parameters, 10)) {}

  PyramidBands ComputeResponses(const PyramidBands& bands,
                                const ParameterValues& p) const override {
    PyramidBands responses = bands;
    for (size_t scale = 0; scale < bands.size(); ++scale) {
      for (Tensor& band : responses[scale]) band = p[gains_[scale]] * band;
    }
    return responses;
  }

  std::vector<ParameterId> GetParametersForScale(int scale_index) const override {
    return {gains_[scale_index]};
  }

 private:
  std::vector<ParameterId> gains_;
};

}  // namespace

std::vector<ParameterId> DeclarePerScaleParameters(
    ParameterSet& parameters, const ParameterDeclaration& prototype,
    const std::array<double, kMaxScaleCount>& initial_values) {
  std::vector<ParameterId> parameter_ids;
  for (int scale = 0; scale < kMaxScaleCount; ++scale) {
    ParameterDeclaration declaration = prototype;
    declaration.name += StrFormat(".{}", scale);
    declaration.description += StrFormat(" at {} c/deg", (1 << scale) / 2.0);
    declaration.initial_value = initial_values.at(scale);
    parameter_ids.push_back(parameters.DeclareParameter(std::move(declaration)));
  }
  return parameter_ids;
}

std::vector<ParameterId> DeclareScaleGains(ParameterSet& parameters, double initial_value_factor) {
  std::array<double, kMaxScaleCount> initial_values = {2, 1.8, 1.4, 1, 0.6, 0.3, 0.1};
  for (double& initial_value : initial_values) initial_value *= initial_value_factor;
  return DeclarePerScaleParameters(
      parameters,
      {.name = "cortex.gain", .min = 1e-3, .max = 1e3, .description = "weight of the response"},
      initial_values);
}

std::unique_ptr<Cortex> ReadCortex(ConfigTable& config, ParameterSet& parameters) {
  const auto cortex_type = config.GetEnum<CortexType>("cortex", "nonlinearity of the last stage");
  const auto validate_option = [&](const char* key, CortexType required_type) {
    if (config.HasKey(key) && cortex_type != required_type)
      throw InputError("{}: '{}' needs cortex = '{}', got '{}'", config.GetSourceLocation(key), key,
                       GetEnumName(required_type), GetEnumName(cortex_type));
  };
  validate_option("saturates", CortexType::kDivisiveNormalization);
  validate_option("tolerance", CortexType::kWilsonCowan);
  const double tolerance =
      config
          .GetDouble("tolerance",
                     "relative tolerance of the wilson-cowan steady state; by default 1e-4")
          .value_or(1e-4);
  CheckInRange(config.GetSourceLocation("tolerance"), "tolerance", tolerance,
               {.min = 1e-6, .max = 1e-2});
  if (cortex_type == CortexType::kLinear) return std::make_unique<LinearCortex>(parameters);
  if (cortex_type == CortexType::kWilsonCowan) return MakeWilsonCowanCortex(parameters, tolerance);
  return MakeDivisiveNormalization(parameters,
                                   config.GetBool("saturates", /*default_value=*/true,
                                                  "whether the cortical response saturates"));
}

}  // namespace visfit
