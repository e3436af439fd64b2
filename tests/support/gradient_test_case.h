// Test functions of a few variables, each with an optimized and a reference implementation.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tests/support/reference_operations.h"
#include "visfit/core/dual.h"
#include "visfit/core/tape.h"

namespace visfit {

struct GradientTestCase {
  std::string name;
  std::vector<double> point;  // The evaluation point. All elements are positive.
  std::function<Dual(std::span<const Dual>)> evaluate_optimized;
  std::function<double(std::span<const double>)> evaluate_reference;
  // True if `point` may be close to the parameter bounds, where single-precision errors are larger,
  // so that the test needs a larger tolerance.
  bool is_near_bounds = false;
};

// An operation on two tensors and two parameters. The first tensor is signed and the second is
// positive.
struct OperationTestCase {
  std::string name;
  std::function<TensorList(const Tensor&, const Tensor&, const Dual&, const Dual&)>
      evaluate_optimized;
  std::function<reference::ImageList(const reference::Image&, const reference::Image&, double,
                                     double)>
      evaluate_reference;
  int min_image_size = 1;
};

std::vector<OperationTestCase> GetAllOperations();

// Returns sizes that are odd or do not fill a SIMD vector or a strip, and some that divide evenly.
std::vector<Size> GetEdgeCaseSizes();

// Returns an image whose samples are uniformly distributed in [min_value, max_value).
FloatImage MakeRandomImage(Size size, unsigned seed, double min_value, double max_value);

// Returns test cases for each operation and the reductions at each size. Each name starts with the
// operation's name.
std::vector<GradientTestCase> MakeOperationTestCases();
// Returns test cases for each model, at random parameters and several sizes. Each name starts with
// the model's name.
std::vector<GradientTestCase> MakeModelTestCases();

}  // namespace visfit
