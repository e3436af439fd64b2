#include "datasets/psychophysics/threshold_data.h"

#include <numbers>

#include "tests/support/helpers.h"

namespace visfit {
namespace {

double ReadStandardErrorDb(std::string_view text) {
  const TemporaryDirectory directory;
  return ReadThresholds(directory.WriteFile("d.csv", text), DataSearchPath({""}), {})
      .standard_errors_db.at(0);
}

// Each table has a contrast of 0.02 with a relative standard error of 10 %.
TEST(ThresholdData, InfersStandardErrorUnitFromColumnName) {
  for (const auto* const text :
       {"threshold,se\n0.02,0.002\n", "threshold,se_percent\n0.02,0.2\n",
        "threshold_percent,se\n2,0.2\n", "threshold_percent,se_percent\n2,0.2\n",
        "threshold_db,se_percent\n-33.9794,0.2\n", "threshold,sensitivity_se\n0.02,5\n",
        "sensitivity,se_percent\n50,0.2\n", "threshold,se_db\n0.02,0.868589\n"})
    EXPECT_NEAR(ReadStandardErrorDb(text), 2 / std::numbers::ln10, 1e-5) << text;
}

TEST(ThresholdData, UsesThresholdUnitIfStandardErrorNameRepeatsItsQuantity) {
  EXPECT_DOUBLE_EQ(ReadStandardErrorDb("log_sensitivity,sensitivity_se\n1.7,0.05\n"), 1);
}

}  // namespace
}  // namespace visfit
