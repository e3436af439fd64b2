// Options for the spatial and velocity sampling of models that use a `VelocityPopulation`.
#pragma once

#include "core/image/motion/velocity_population.h"
#include "visfit/core/config_table.h"

namespace visfit {

// Reads the options `speeds` and `directions`. Throws `InputError` unless `speeds` is in [2, 64],
// and `directions` is a multiple of 16 in [16, 64].
VelocityGrid ReadVelocityGrid(ConfigTable& config);
// Reads the distance between cells in pixels. Throws `InputError` unless it is even and in [2, 64].
int ReadCellSpacing(ConfigTable& config, std::string_view key, int default_spacing);

}  // namespace visfit
