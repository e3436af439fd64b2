#pragma once

#include <optional>

#include "datasets/motion/video_catalog.h"
#include "visfit/datasets/table.h"

namespace visfit {

// Smooth-pursuit measurements: the direction of eye movement in degrees, or its velocity in deg/s,
// at times after video onset. Each velocity component is a separate sample and table row.
struct PursuitTraces {
  struct Sample {
    enum class Quantity { kHorizontalVelocity, kVerticalVelocity, kDirection };

    int video_index;
    double time_ms;
    Quantity quantity;
    double value;
    double standard_error;  // NaN if not specified.
  };

  Table table;  // One row per sample, including the columns `movie`, `time` and `component`.
  std::vector<Sample> samples;
};

enum class TimeUnit { kAuto, kMilliseconds, kSeconds };
template <>
inline constexpr std::array kEnumNames<TimeUnit> = {"auto", "ms", "s"};

struct PursuitTraceSettings {
  std::optional<std::string> standard_error_expression;
  TimeUnit time_unit = TimeUnit::kAuto;
};
PursuitTraceSettings ReadPursuitTraceSettings(ConfigTable& config);

// Converts the complete rows of `table` to samples, and appends each video that it names to
// `stimuli` unless already present. `Sample::video_index` indexes `stimuli`. Throws InputError if
// the table is invalid.
PursuitTraces ParsePursuitTraces(Table table, const PursuitTraceSettings& settings,
                                 const VideoCatalog& catalog, const DataSearchPath& search_path,
                                 std::vector<MotionStimulus>& stimuli);

}  // namespace visfit
