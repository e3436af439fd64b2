// Tests the derivatives of every image operation and model on each SIMD target, by comparing the
// gradient with central differences of the reference implementation.
#include <algorithm>
#include <cmath>

#include "models/motion/optical_flow_model.h"
#include "tests/support/gradient_test_case.h"
#include "tests/support/helpers.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

// Returns the central-difference gradient of the reference implementation with respect to the
// logarithm of each coordinate of `test_case.point`.
std::vector<double> ComputeReferenceGradient(const GradientTestCase& test_case) {
  constexpr double kStep = 1e-6;
  std::vector<double> expected_gradient;
  for (size_t i = 0; i < test_case.point.size(); ++i) {
    const auto evaluate_at_step = [&](double step) {
      std::vector<double> point = test_case.point;
      point[i] *= std::exp(step);
      return test_case.evaluate_reference(point);
    };
    expected_gradient.push_back((evaluate_at_step(kStep) - evaluate_at_step(-kStep)) / (2 * kStep));
  }
  return expected_gradient;
}

void ExpectMatchesReference(const GradientTestCase& test_case, double value_tolerance,
                            double gradient_tolerance) {
  SCOPED_TRACE(test_case.name);
  const double expected_value = test_case.evaluate_reference(test_case.point);
  const std::vector<double> expected_gradient = ComputeReferenceGradient(test_case);
  double gradient_scale = 1e-3 * std::abs(expected_value);
  for (const double derivative : expected_gradient)
    gradient_scale = std::max(gradient_scale, std::abs(derivative));
  std::vector<Dual> variables;
  variables.reserve(test_case.point.size());
  for (const double coordinate : test_case.point)
    variables.push_back(Dual::MakeVariable(coordinate, static_cast<int>(variables.size())));

  ForEachSimdTarget([&] {
    const Dual constant_result = test_case.evaluate_optimized(
        std::vector<Dual>(test_case.point.begin(), test_case.point.end()));
    EXPECT_NEAR(constant_result.GetValue(), expected_value,
                value_tolerance * std::abs(expected_value));
    EXPECT_FALSE(constant_result.HasDerivatives());
    const Dual result = test_case.evaluate_optimized(variables);
    EXPECT_NEAR(result.GetValue(), expected_value, value_tolerance * std::abs(expected_value));
    for (int i = 0; i < std::ssize(expected_gradient); ++i) {
      EXPECT_NEAR(result.GetDerivative(i) * test_case.point[i], expected_gradient[i],
                  gradient_tolerance * gradient_scale)
          << "derivative with respect to coordinate " << i;
    }
  });
}

TEST(Gradient, MatchesReferenceForEveryOperation) {
  for (const GradientTestCase& test_case : MakeOperationTestCases())
    ExpectMatchesReference(test_case, 1e-5, 2e-4);
}

TEST(Gradient, MatchesReferenceForEveryModel) {
  const std::vector<GradientTestCase> test_cases = MakeModelTestCases();
  for (const GradientTestCase& test_case : test_cases)
    ExpectMatchesReference(test_case, test_case.is_near_bounds ? 1e-3 : 1e-4, 1e-3);
  for (const std::string& name : MakeBuiltinModels().GetNames()) {
    // These models are simulations, which have no exact derivatives.
    if (name == "mirage" || name == "noisy-or" || name == "particle-filter" ||
        name == "exact-bayes" || name == "walk")
      continue;
    // Optical flow models have no exact derivatives either. The scanpath and speed models are
    // tested separately.
    const CapabilityId capability = MakeBuiltinModels().GetEntry(name).capabilities[0];
    if (capability == GetCapabilityId<OpticalFlowModel>() || name == "scanpath" ||
        name == "speed-observer")
      continue;
    EXPECT_TRUE(std::ranges::any_of(
        test_cases,
        [&](const GradientTestCase& test_case) { return test_case.name.starts_with(name); }))
        << name << " has no gradient test case";
  }
}

// With a single variable, most values on the autodiff tape are constants, which exercises different
// code paths.
TEST(Gradient, MatchesReferenceWithSingleVariable) {
  const GradientTestCase test_case = MakeModelTestCases()[0];
  const std::vector<double> expected_gradient = ComputeReferenceGradient(test_case);
  for (size_t i = 0; i < test_case.point.size(); ++i) {
    std::vector<Dual> point(test_case.point.begin(), test_case.point.end());
    point[i] = Dual::MakeVariable(test_case.point[i], 0);
    EXPECT_NEAR(test_case.evaluate_optimized(point).GetDerivative(0) * test_case.point[i],
                expected_gradient[i], 1e-3 * std::abs(expected_gradient[i]) + 1e-8)
        << i;
  }
}

}  // namespace
}  // namespace visfit
