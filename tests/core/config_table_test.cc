#include "visfit/core/config_table.h"

#include "tests/support/helpers.h"
#include "visfit/core/chart.h"

namespace visfit {
namespace {

ConfigTable MakeConfig(ConfigTable::Value value) {
  return {"s.toml:1", {{"key", "s.toml:2", std::move(value)}}};
}

TEST(ConfigTable, ReportsLocationKeyRangeAndValue) {
  const ValueRange range = {.min = 0, .max = 0.5, .is_max_open = true};
  EXPECT_EQ(MakeConfig(0.0).GetDoubleInRange("key", range, ""), 0);
  EXPECT_FALSE(MakeConfig(0.0).GetDoubleInRange("absent", range, "").has_value());
  EXPECT_INPUT_ERROR(MakeConfig(0.5).GetDoubleInRange("key", range, ""),
                     "s.toml:2: key must be in [0, 0.5), got 0.5");
  EXPECT_INPUT_ERROR(MakeConfig(0.0).GetPositiveDouble("key", 1, ""), "(0, inf), got 0");
  EXPECT_INPUT_ERROR(MakeConfig(9.0).GetInt("key", {1, 8}, ""), "[1, 8], got 9");
  EXPECT_INPUT_ERROR(MakeConfig(1.5).GetInt64("key", 1, ""), "must be an integer, got 1.5");
}

TEST(ConfigTable, ParsesEnumAndDefaultsToFirstEnumerator) {
  ConfigTable config = MakeConfig(std::string("LOG"));
  EXPECT_EQ(config.GetEnum<AxisScale>("key", ""), AxisScale::kLog);
  EXPECT_EQ(config.GetEnum<AxisScale>("absent", ""), AxisScale::kLinear);
  EXPECT_INPUT_ERROR(MakeConfig(std::string("lag")).GetEnum<AxisScale>("key", ""),
                     "invalid value 'lag' for 'key'; did you mean 'log'?");
}

}  // namespace
}  // namespace visfit
