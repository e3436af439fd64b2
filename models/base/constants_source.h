#pragma once

#include <array>

#include "visfit/core/enum_names.h"

namespace visfit {

// The option `constants` of a model whose published constants are either fixed or start values.
enum class ConstantsSource { kPublished, kFitted };
template <>
inline constexpr std::array kEnumNames<ConstantsSource> = {"published", "fitted"};

}  // namespace visfit
