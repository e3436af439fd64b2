// The layers of the cascade of Martinez-Garcia, Cyriac, Batard, Bertalmío and Malo (2018, PLoS ONE
// 13). The architecture follows the paper; the equations are visfit's, chosen to support any image
// size and to be smooth in every parameter. Each layer declares its parameters.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "visfit/core/config_table.h"
#include "visfit/core/parameters.h"
#include "visfit/core/tape.h"

namespace visfit {

// Smooths |y| at y = 0 in every power of a signed response.
inline constexpr float kAbsSmoothingEpsilon = 1e-4F;

// A stage that maps an image to another of the same size.
class Layer {
 public:
  virtual ~Layer() = default;

  virtual Tensor TransformImage(const Tensor& x, double pixels_per_degree,
                                const ParameterValues& p) const = 0;
};

// The properties of a layer that depend on its position in the cascade.
struct LayerContext {
  ParameterSet& parameters;
  // Parameter name prefix, such as "masking.", or "masking_2." for the second instance.
  std::string prefix;
  bool is_fixed;
  bool has_signed_input;  // Whether the input can be negative.

  ParameterId DeclareParameter(ParameterDeclaration declaration) const {
    declaration.name.insert(0, prefix);
    declaration.is_fixed = declaration.is_fixed || is_fixed;
    return parameters.DeclareParameter(std::move(declaration));
  }
};

struct LayerFactory {
  std::string name;
  std::string description;
  bool has_signed_output;  // Whether a nonnegative input can produce negative output.
  std::function<std::unique_ptr<Layer>(const LayerContext&)> make_layer;
};

// Returns the factory of a class that is constructible from a `LayerContext`.
template <typename LayerClass>
LayerFactory MakeLayerFactory(std::string name, std::string description,
                              bool has_signed_output = false) {
  return {std::move(name), std::move(description), has_signed_output,
          [](const LayerContext& context) { return std::make_unique<LayerClass>(context); }};
}

// Constructs the layers listed in the option `stages`.
std::vector<std::unique_ptr<Layer>> ReadLayers(ConfigTable& config, ParameterSet& parameters);

}  // namespace visfit
