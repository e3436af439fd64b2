#include "core/math/statistics.h"

#include <cmath>
#include <random>

#include "core/math/distributions.h"
#include "tests/support/helpers.h"

namespace visfit {
namespace {

using Samples = std::vector<double>;

TEST(Statistics, AssignsMeanRankToTies) {
  EXPECT_DOUBLE_EQ(ComputeSpearmanCorrelation(Samples{5, 3, 3, 3}, Samples{0, 4, 4, 4}), -1);
  EXPECT_DOUBLE_EQ(ComputeSpearmanCorrelation(Samples{1, 2, 3, 40}, Samples{1, 3, 2, 4}), 0.8);
  EXPECT_DOUBLE_EQ(ComputePearsonCorrelation(Samples{1, 2, 3}, Samples{1, 3, 2}), 0.5);
}

TEST(Statistics, ReturnsNanCorrelationForConstantOrNanInput) {
  for (const auto compute_correlation :
       {ComputePearsonCorrelation, ComputeSpearmanCorrelation, ComputeKendallTau}) {
    EXPECT_TRUE(std::isnan(compute_correlation(Samples{0.1, 0.1, 0.1}, Samples{1, 2, 3})));
    EXPECT_TRUE(std::isnan(compute_correlation(Samples{1, 2, 3}, Samples{1, NAN, 3})));
  }
}

TEST(Statistics, KendallTauMatchesDefinitionWithTies) {
  std::mt19937 random(3);
  Samples x;
  Samples y;
  for (int i = 0; i < 200; ++i)
    y.push_back(x.emplace_back(random() % 12) + static_cast<double>(random() % 9));
  const auto compute_sign = [](double difference) {
    return difference > 0 ? 1 : (difference < 0 ? -1 : 0);
  };
  double concordance_sum = 0;
  double x_untied_count = 0;
  double y_untied_count = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      concordance_sum += compute_sign(x[i] - x[j]) * compute_sign(y[i] - y[j]);
      x_untied_count += std::abs(compute_sign(x[i] - x[j]));
      y_untied_count += std::abs(compute_sign(y[i] - y[j]));
    }
  }
  EXPECT_NEAR(ComputeKendallTau(x, y), concordance_sum / std::sqrt(x_untied_count * y_untied_count),
              1e-14);
}

TEST(Statistics, ChiSquareSurvivalMatchesClosedForm) {
  EXPECT_NEAR(ComputeChiSquareSurvival(3, 2), std::exp(-1.5), 1e-15);
  EXPECT_TRUE(std::isnan(ComputeChiSquareSurvival(3, 0)));
}

}  // namespace
}  // namespace visfit
