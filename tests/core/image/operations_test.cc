#include "visfit/core/operations.h"

#include <cmath>

#include "tests/support/gradient_test_case.h"
#include "tests/support/helpers.h"

namespace visfit {
namespace {

void ExpectSamplesNear(const FloatImage& actual, const reference::Image& expected,
                       double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (int row = 0; row < actual.size().row_count; ++row) {
    for (int column = 0; column < actual.size().column_count; ++column) {
      ASSERT_NEAR(actual(row, column), expected(row, column), tolerance)
          << "at " << row << ", " << column;
    }
  }
}

FloatImage MakeRowImage(const std::vector<float>& samples) {
  return FloatImage::FromFunction({1, static_cast<int>(samples.size())},
                                  [&](int, int column) { return samples[column]; });
}

TEST(Operations, MatchReferenceAtEverySample) {
  for (const OperationTestCase& operation : GetAllOperations()) {
    for (const Size size : GetEdgeCaseSizes()) {
      if (std::min(size.row_count, size.column_count) < operation.min_image_size) continue;
      SCOPED_TRACE(testing::Message()
                   << operation.name << " " << size.row_count << " x " << size.column_count);
      const FloatImage x = MakeRandomImage(size, 1, -1, 1);
      const FloatImage y = MakeRandomImage(size, 2, 0.1, 2);
      const reference::ImageList expected =
          operation.evaluate_reference(reference::Image(x), reference::Image(y), 0.7, 1.3);
      ForEachSimdTarget([&] {
        Tape tape;
        const TensorList results =
            operation.evaluate_optimized(tape.AddConstant(x), tape.AddConstant(y), 0.7, 1.3);
        ASSERT_EQ(results.size(), expected.size());
        for (size_t i = 0; i < results.size(); ++i)
          ExpectSamplesNear(tape.CopyToHost(results[i]), expected[i], 3e-6);
      });
    }
  }
}

TEST(Operations, PowerIsAccurateOverTwentyDecades) {
  const FloatImage x = FloatImage::FromFunction(
      {1, 2000}, [](int, int i) { return std::pow(10.0, (i - 1000) / 100.0); });
  ForEachSimdTarget([&] {
    for (const double exponent : {-1.0, 0.1, 1.0, 2.5}) {
      Tape tape;
      const FloatImage power = tape.CopyToHost(ComputePower(tape.AddConstant(x), exponent));
      for (int i = 0; i < 2000; ++i) {
        const double expected_log_power =
            static_cast<float>(exponent) * std::log(static_cast<double>(x(0, i)));
        ASSERT_NEAR(power(0, i) / std::exp(expected_log_power), 1,
                    4e-7 + 1e-7 * std::abs(expected_log_power))
            << x(0, i) << " ^ " << exponent;
      }
    }
  });
}

TEST(Operations, PowersPropagateNonFiniteValues) {
  const FloatImage x = MakeRowImage({0, -1, NAN, INFINITY, 1e30F, 1e-30F});
  ForEachSimdTarget([&] {
    Tape tape;
    const FloatImage cube = tape.CopyToHost(ComputePower(tape.AddConstant(x), 3));
    EXPECT_EQ(tape.CopyToHost(ComputePower(tape.AddConstant(x), 0.1))(0, 0), 0);
    for (const int i : {1, 2, 3, 4}) EXPECT_FALSE(std::isfinite(cube(0, i))) << i;
    EXPECT_EQ(cube(0, 5), 0);
    const auto [drive, energy] = ComputeSignedPower(tape.AddConstant(x), 1.5, 1e-4F);
    for (const Tensor& tensor : {drive, energy, RectifySamples(tape.AddConstant(x)),
                                 ComputePower(tape.AddConstant(x) * tape.AddConstant(x), kNaN)}) {
      EXPECT_TRUE(std::isnan(tape.CopyToHost(tensor)(0, 2)));
    }
    EXPECT_TRUE(std::isnan(
        EvaluateReduction(
            SumSamples(ComputePower(
                tape.AddConstant(std::make_shared<const FloatImage>(MakeRowImage({2}))), kNaN)))
            .GetValue()));
  });
}

TEST(Operations, PowerOfZeroHasZeroDerivatives) {
  const FloatImage zeros({5, 9});
  Tape tape;
  const Dual sum = EvaluateReduction(SumSamples(ComputePower(
      tape.AddConstant(zeros) + Dual::MakeVariable(0, 0), Dual::MakeVariable(0.3, 1))));
  EXPECT_EQ(sum.GetValue(), 0);
  EXPECT_EQ(sum.GetDerivative(0), 0);
  EXPECT_EQ(sum.GetDerivative(1), 0);
}

TEST(Operations, RejectSizeMismatchAndExcessiveSigma) {
  const FloatImage a({2, 3});
  const FloatImage b({3, 2});
  Tape tape;
  EXPECT_THROW(tape.AddConstant(a) + tape.AddConstant(b), std::logic_error);
  EXPECT_INPUT_ERROR(SymmetricFilter::MakeGaussian(1e9), "must be in (0, 25000]");
}

TEST(ColorConversion, DecodesSrgbAndScalesByWhiteLuminance) {
  const EncodedImage color_image{
      {1, 3}, 3, 255, std::vector<uint8_t>{255, 255, 255, 128, 128, 128, 0, 255, 0}};
  const EncodedImage gray_16_bit_image{{1, 1}, 1, 65535, std::vector<uint16_t>{128 * 257}};
  const ViewingConditions viewing{.white_luminance = 200};
  Tape tape;
  const FloatImage luminance = tape.CopyToHost(ComputeLuminance(tape, {color_image, viewing}, 1));
  EXPECT_THAT(luminance.GetSamples()[0], testing::FloatEq(200));
  EXPECT_NEAR(luminance(0, 1), 200 * 0.2158605, 1e-4);
  EXPECT_NEAR(luminance(0, 2), 200 * 0.7152, 1e-4);
  EXPECT_EQ(tape.CopyToHost(ComputeLuminance(tape, {gray_16_bit_image, viewing}, 1))(0, 0),
            luminance(0, 1));
  EXPECT_NEAR(tape.CopyToHost(ComputeLuma(tape, {color_image, viewing}))(0, 2), 0.587 * 255, 1e-4);
}

}  // namespace
}  // namespace visfit
