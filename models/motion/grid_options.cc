#include "models/motion/grid_options.h"

#include "visfit/core/input_error.h"

namespace visfit {
namespace {

int ReadIntegerMultiple(ConfigTable& config, std::string_view key, int divisor, int default_value,
                        std::string_view description) {
  const int value =
      config.GetInt(key, {divisor, 64}, StrFormat("{}; by default {}", description, default_value))
          .value_or(default_value);
  if (value % divisor != 0)
    throw InputError("{}: '{}' is {}, but must be a multiple of {}", config.GetSourceLocation(key),
                     key, value, divisor);
  return value;
}

}  // namespace

VelocityGrid ReadVelocityGrid(ConfigTable& config) {
  const VelocityGrid default_grid;
  return {config
              .GetInt("speeds", {2, 64},
                      "number of sensor speeds, from 0.28 to 3.2 px/frame; by default 8")
              .value_or(default_grid.speed_count),
          ReadIntegerMultiple(config, "directions", 16, default_grid.direction_count,
                              "number of sensor directions")};
}

int ReadCellSpacing(ConfigTable& config, std::string_view key, int default_spacing) {
  return ReadIntegerMultiple(config, key, 2, default_spacing, "cell spacing in pixels");
}

}  // namespace visfit
