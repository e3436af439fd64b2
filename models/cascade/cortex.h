#pragma once

#include <array>
#include <memory>
#include <vector>

#include "visfit/core/config_table.h"
#include "visfit/core/operations.h"
#include "visfit/core/parameters.h"

namespace visfit {

// Scale s peaks at 2^s / 2 cycles/degree, independent of the image resolution.
inline constexpr int kMaxScaleCount = 7;

// Declares one copy of `prototype` per scale. Each has the scale index appended to its name, the
// frequency appended to its description, and its entry of `initial_values`.
std::vector<ParameterId> DeclarePerScaleParameters(
    ParameterSet& parameters, const ParameterDeclaration& prototype,
    const std::array<double, kMaxScaleCount>& initial_values);
// Declares the gain of each scale. `initial_value_factor` multiplies the default initial values.
std::vector<ParameterId> DeclareScaleGains(ParameterSet& parameters,
                                           double initial_value_factor = 1);

// The nonlinearity applied to the bands of the steerable pyramid.
class Cortex {
 public:
  virtual ~Cortex() = default;

  virtual PyramidBands ComputeResponses(const PyramidBands& bands,
                                        const ParameterValues& p) const = 0;

  // Returns the parameters that affect only the scale `scale_index`. The last one is its gain.
  virtual std::vector<ParameterId> GetParametersForScale(int scale_index) const = 0;
  // Returns the relative error of the response, excluding rounding error.
  virtual double GetTolerance() const { return 0; }
};

// Constructs the implementation selected by the option `cortex`.
std::unique_ptr<Cortex> ReadCortex(ConfigTable& config, ParameterSet& parameters);

// If `saturates` is false, the numerator has a larger exponent than the denominator.
std::unique_ptr<Cortex> MakeDivisiveNormalization(ParameterSet& parameters, bool saturates);
// `tolerance` is the relative tolerance of the steady state.
std::unique_ptr<Cortex> MakeWilsonCowanCortex(ParameterSet& parameters, double tolerance);

}  // namespace visfit
