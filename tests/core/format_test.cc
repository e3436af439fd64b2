#include "visfit/core/format.h"

#include <gtest/gtest.h>

#include <cmath>
#include <string>

#include "tests/support/helpers.h"
#include "visfit/core/dual.h"
#include "visfit/core/input_error.h"
#include "visfit/core/random.h"

namespace visfit {
namespace {

TEST(StrFormat, WritesDoublesAsStoredSettingsHaveThem) {
  EXPECT_EQ(StrFormat("{} {} {} {}", 100000.0, 0.0001, 0.00001, 1e16), "100000 0.0001 1e-05 1e+16");
  EXPECT_EQ(StrFormat("{} {} {}", -0.0, kInfinity, kNaN), "-0 inf nan");
  EXPECT_EQ(StrFormat("{:.{}g} {:>5} {}", 3.14159, 3, 1.5, "text"), "3.14   1.5 text");
}

TEST(FormatShortest, RoundTripsEveryMagnitude) {
  RandomStream random(1);
  for (int exponent = -300; exponent <= 300; ++exponent) {
    const double value = -(1 + random.SampleUniform()) * std::pow(10, exponent);
    EXPECT_EQ(std::stod(FormatShortest(value)), value);
  }
}

TEST(CheckInRange, ReportsLocationKeyRangeAndValue) {
  const ValueRange range{.min = 0, .max = 0.5, .is_max_open = true};
  EXPECT_EQ(CheckInRange("study.toml:3", "lapse", 0, range), 0);
  EXPECT_EQ(CaptureInputError([&] { CheckInRange("study.toml:3", "lapse", 0.5, range); }),
            "study.toml:3: lapse must be in [0, 0.5), got 0.5");
  EXPECT_EQ(CaptureInputError([] { CheckInRange("", "gamma", 0, kPositiveRange, "use 2.2"); }),
            "gamma must be in (0, inf), got 0; use 2.2");
}

TEST(CheckInRange, RejectsNonFiniteValues) {
  EXPECT_INPUT_ERROR(CheckInRange("", "x", kNaN, {}), "got nan");
  EXPECT_INPUT_ERROR(CheckInRange("", "x", kInfinity, kNonNegativeRange), "got inf");
}

}  // namespace
}  // namespace visfit
