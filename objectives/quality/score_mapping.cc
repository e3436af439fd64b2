#include "objectives/quality/score_mapping.h"

#include "objectives/base/viewing_config.h"
#include "visfit/core/input_error.h"

namespace visfit {

ScoreMapping ReadScoreMapping(ConfigTable config) {
  const auto read_number = [&](const char* key, const ValueRange& range) {
    const std::optional<double> value = config.GetDoubleInRange(key, range, "");
    if (!value) throw InputError("{}: scores.{} is required", config.GetSourceLocation(key), key);
    return *value;
  };
  ScoreMapping mapping{config.GetEnum<ScoreType>("quantity", ""),
                       read_number("offset", {}),
                       read_number("slope", kNonNegativeRange),
                       read_number("power", kNonNegativeRange),
                       read_number("largest_distance", kNonNegativeRange),
                       ReadViewingConditions(config)};
  config.RejectUnknownKeys();
  return mapping;
}

}  // namespace visfit
