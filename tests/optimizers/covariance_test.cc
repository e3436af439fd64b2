#include "optimizers/inference/covariance.h"

#include <cmath>

#include "tests/support/helpers.h"

namespace visfit {
namespace {

using DoubleVector = std::vector<double>;

double ComputeQuantityVariance(const Covariance& covariance, const Dual& quantity) {
  return covariance.ComputeCovariance(quantity, quantity);
}
Dual MakeCoordinate(int i) { return Dual::MakeVariable(0, i); }

// Linear regression at x = 0, 1, 2, 3. The Jacobian columns are 1 and x, and the residuals are
// orthogonal to both.
const DoubleVector kLineJacobian = {1, 1, 1, 1, 0, 1, 2, 3};
const DoubleVector kResiduals = {1, -1, -1, 1};

TEST(Covariance, MatchesClosedFormForLinearRegression) {
  const Covariance covariance_with_known_variance(kResiduals, kLineJacobian,
                                                  {{{.row_count = 4, .has_known_variance = true}}},
                                                  /*is_fixed=*/{false, false},
                                                  /*relative_noise=*/1e-15);
  EXPECT_NEAR(ComputeQuantityVariance(covariance_with_known_variance, MakeCoordinate(0)), 0.7,
              1e-14);
  EXPECT_NEAR(
      covariance_with_known_variance.ComputeCovariance(MakeCoordinate(0), MakeCoordinate(1)), -0.3,
      1e-14);
  const Covariance covariance_with_estimated_variance(
      kResiduals, kLineJacobian, {{{.row_count = 4}}},
      /*is_fixed=*/{false, false}, /*relative_noise=*/1e-15);
  EXPECT_NEAR(ComputeQuantityVariance(covariance_with_estimated_variance, MakeCoordinate(1)),
              2 * 0.2, 1e-14);
  const Covariance unconverged_covariance(DoubleVector{3, 1, 1, 3}, kLineJacobian,
                                          {{{.row_count = 4}}},
                                          /*is_fixed=*/{false, false}, /*relative_noise=*/1e-15);
  EXPECT_NEAR(ComputeQuantityVariance(unconverged_covariance, MakeCoordinate(1)), 2 * 0.2, 1e-14);
  const Covariance projected_covariance(kResiduals, std::span(kLineJacobian).last(4),
                                        {{{.row_count = 4, .projected_columns = {{1, 1, 1, 1}}}}},
                                        /*is_fixed=*/{false},
                                        /*relative_noise=*/1e-15);
  EXPECT_NEAR(ComputeQuantityVariance(projected_covariance, MakeCoordinate(0)), 2 * 0.2, 1e-14);
  const Covariance covariance_with_fixed_intercept(kResiduals, kLineJacobian,
                                                   {{{.row_count = 4, .has_known_variance = true}}},
                                                   /*is_fixed=*/{true, false},
                                                   /*relative_noise=*/1e-15);
  EXPECT_NEAR(ComputeQuantityVariance(covariance_with_fixed_intercept, MakeCoordinate(1)), 1.0 / 14,
              1e-14);
}

// For a mean over clusters of equal size, the variance is that of the cluster means divided by the
// cluster count.
TEST(Covariance, TreatsClusterAsOneObservation) {
  const Covariance covariance(DoubleVector{3, 1, -1, -1, 0, -2}, DoubleVector(6, 1),
                              {{{.row_count = 6, .cluster_indices = {0, 0, 1, 1, 2, 2}}}},
                              /*is_fixed=*/{false},
                              /*relative_noise=*/1e-15);
  EXPECT_NEAR(ComputeQuantityVariance(covariance, MakeCoordinate(0)), (4.0 + 1 + 1) / 2 / 3, 1e-14);
}

TEST(Covariance, ReturnsNanForUnidentifiableCoordinates) {
  const DoubleVector jacobian = {1, 1, 1, 1, 0, 1, 2, 3, 0, 2e6, 4e6, 6e6, 0, 0, 0, 0};
  const Covariance covariance(kResiduals, jacobian,
                              {{{.row_count = 4, .has_known_variance = true}}},
                              /*is_fixed=*/std::vector(4, false), /*relative_noise=*/1e-15);
  EXPECT_EQ(covariance.GetRank(), 2);
  EXPECT_NEAR(ComputeQuantityVariance(covariance, MakeCoordinate(0)), 0.7, 1e-12);
  for (const int i : {1, 2, 3})
    EXPECT_TRUE(std::isnan(ComputeQuantityVariance(covariance, MakeCoordinate(i)))) << i;
  EXPECT_NEAR(ComputeQuantityVariance(covariance, MakeCoordinate(1) + 2e6 * MakeCoordinate(2)), 0.2,
              1e-12);
}

TEST(Covariance, ReturnsNanForZeroDegreesOfFreedom) {
  const Covariance covariance(DoubleVector{0, 0}, DoubleVector{1, 1, 0, 1}, {{{.row_count = 2}}},
                              /*is_fixed=*/{false, false}, /*relative_noise=*/1e-15);
  EXPECT_TRUE(std::isnan(ComputeQuantityVariance(covariance, MakeCoordinate(0))));
}

}  // namespace
}  // namespace visfit
