
#include <algorithm>
#include <cmath>
#include <random>

#include "core/tensor/operations/steady_state.h"
#include "tests/support/gradient_test_case.h"
#include "visfit/core/fields.h"
#include "visfit/core/format.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

using reference::Image;
using reference::ImageList;

// The parameter lists of the optimized and reference implementations.
#define TENSOR_PARAMETERS                                             \
  [[maybe_unused]] const Tensor &x, [[maybe_unused]] const Tensor &y, \
      [[maybe_unused]] const Dual &p, [[maybe_unused]] const Dual &q
#define IMAGE_PARAMETERS                                                                       \
  [[maybe_unused]] const Image &x, [[maybe_unused]] const Image &y, [[maybe_unused]] double p, \
      [[maybe_unused]] double q

template <typename T>
std::vector<T> FlattenVectors(const std::vector<std::vector<T>>& vectors) {
  std::vector<T> concatenation;
  for (const std::vector<T>& elements : vectors)
    concatenation.insert(concatenation.end(), elements.begin(), elements.end());
  return concatenation;
}

std::vector<OperationTestCase> MakePointwiseOperations() {
  return {
      {"WeightedSum",
       [](TENSOR_PARAMETERS) -> TensorList {
         return {ComputeWeightedSum({x, y, x, y, x, y, x}, {p, q, 1, -2, p * q, 0.5, q}, p)};
       },
       [](IMAGE_PARAMETERS) -> ImageList {
         return {MapSamples(x, y, [=](double a, double b) {
           return (p + 1 + p * q + q) * a + (q - 1.5) * b + p;
         })};
       }},
      {"Operators", [](TENSOR_PARAMETERS) -> TensorList { return {(p * x + y) * (x - y) + q}; },
       [](IMAGE_PARAMETERS) -> ImageList {
         return {MapSamples(x, y, [=](double a, double b) { return (p * a + b) * (a - b) + q; })};
       }},
      {"Ratio", [](TENSOR_PARAMETERS) -> TensorList { return {ComputeRatio(x, y, p, q)}; },
       [](IMAGE_PARAMETERS) -> ImageList { return {reference::ComputeRatio(x, y, p, q)}; }},
      {"Rectify", [](TENSOR_PARAMETERS) -> TensorList { return {RectifySamples(x)}; },
       [](IMAGE_PARAMETERS) -> ImageList {
         return {MapSamples(x, [](double a) { return std::max(a, 0.0); })};
       }},
      {"Power", [](TENSOR_PARAMETERS) -> TensorList { return {ComputePower(y, p)}; },
       [](IMAGE_PARAMETERS) -> ImageList {
         return {MapSamples(y, [=](double b) { return std::pow(b, p); })};
       }},
      {"SignedPower",
       [](TENSOR_PARAMETERS) -> TensorList {
         const auto [drive, energy] = ComputeSignedPower(x, q, 0.1F);
         return {drive, energy};
       },
       [](IMAGE_PARAMETERS) -> ImageList { return reference::ComputeSignedPower(x, q, 0.1F); }},
      {"SpatialField",
       [](TENSOR_PARAMETERS) -> TensorList {
         const auto evaluate_field = [](double u, double v, auto a, auto b) {
           return exp(-a * u * u) + b * v;
         };
         return {x * MakeSpatialField(x.GetTape(), {x.size(), 20}, evaluate_field, p, q)};
       },
       [](IMAGE_PARAMETERS) -> ImageList {
         const Size center = {x.size().row_count / 2, x.size().column_count / 2};
         return {{x.size(), [&](int r, int c) {
                    return x(r, c) * (std::exp(-p * std::pow((c - center.column_count) / 20.0, 2)) +
                                      q * (r - center.row_count) / 20);
                  }}};
       }},
  };
}

std::vector<OperationTestCase> MakeSpatialOperations() {
  return {
      {"Blur",
       [](TENSOR_PARAMETERS) -> TensorList {
         return {ApplyBlur(x, SymmetricFilter::MakeGaussian(p))};
       },
       [](IMAGE_PARAMETERS) -> ImageList { return {ApplyGaussianBlur(x, p)}; }},
      {"WideBlur",
       [](TENSOR_PARAMETERS) -> TensorList {
         return {ApplyBlur(x, SymmetricFilter::MakeGaussian(8 * q))};
       },
       [](IMAGE_PARAMETERS) -> ImageList { return {ApplyGaussianBlur(x, 8 * q)}; }},
      {"FixedBlur",
       [](TENSOR_PARAMETERS) -> TensorList {
         return {ApplyBlur(x, SymmetricFilter({.taps = {0.5F, 0.25F, 0.125F}}))};
       },
       [](IMAGE_PARAMETERS) -> ImageList {
         const std::vector<double> taps = {0.125, 0.25, 0.5, 0.25, 0.125};
         return {CorrelateSeparable(x, taps, taps)};
       }},
      {"FourierFilter",
       [](TENSOR_PARAMETERS) -> TensorList {
         const auto evaluate_gain = [](double fx, double fy, auto a, auto b) {
           return exp(-a * fx) / (b + fy * fy);
         };
         return {ApplyFourierFilter(
             x, MakeFrequencyField(x.GetTape(), {x.size(), 4}, evaluate_gain, p, q))};
       },
       [](IMAGE_PARAMETERS) -> ImageList {
         return {reference::ApplyFourierFilter(
             x, [=](double fx, double fy) { return std::exp(-4 * p * fx) / (q + 16 * fy * fy); })};
       }},
      {"SecondDerivatives",
       [](TENSOR_PARAMETERS) -> TensorList { return ComputeSecondDerivatives(x); },
       [](IMAGE_PARAMETERS) -> ImageList { return reference::ComputeSecondDerivatives(x); }},
      {"PyramidDownsample", [](TENSOR_PARAMETERS) -> TensorList { return {PyramidDownsample(x)}; },
       [](IMAGE_PARAMETERS) -> ImageList { return {reference::PyramidDownsample(x)}; }},
      {"MixBands",
       [](TENSOR_PARAMETERS) -> TensorList {
         return FlattenVectors(MixBands(BuildSteerablePyramid(x, 3).bands,
                                        {{p, 0, q}, {q, p * p, 2 * p}, {1, p * q, 0}},
                                        {p, q, p + q}));
       },
       [](IMAGE_PARAMETERS) -> ImageList {
         const Image downsampled_image = reference::PyramidDownsample(x);
         return FlattenVectors(reference::MixBands(
             {reference::ComputeSecondDerivatives(reference::PyramidDownsample(downsampled_image)),
              reference::ComputeSecondDerivatives(downsampled_image),
              reference::ComputeSecondDerivatives(x)},
             {{p, 0, q}, {q, p * p, 2 * p}, {1, p * q, 0}}, {p, q, p + q}));
       }},
      {"LanczosUpsample", [](TENSOR_PARAMETERS) -> TensorList { return {ResampleLanczos(x, 1.6)}; },
       [](IMAGE_PARAMETERS) -> ImageList { return {reference::ResampleLanczos(x, 1.6)}; }},
      {"LanczosDownsample",
       [](TENSOR_PARAMETERS) -> TensorList { return {ResampleLanczos(x, 0.3)}; },
       [](IMAGE_PARAMETERS) -> ImageList { return {reference::ResampleLanczos(x, 0.3)}; }},
      {"AverageBlocks", [](TENSOR_PARAMETERS) -> TensorList { return {AverageBlocks(x, 3)}; },
       [](IMAGE_PARAMETERS) -> ImageList { return {reference::AverageBlocks(x, 3)}; },
       /*min_image_size=*/3},
      {"Crop", [](TENSOR_PARAMETERS) -> TensorList { return {CropBorder(x, 9)}; },
       [](IMAGE_PARAMETERS) -> ImageList { return {reference::CropBorder(x, 9)}; },
       /*min_image_size=*/19},
  };
}

constexpr GaborBand kObliqueBand{2, 2.2, 2.5, 2};

int GetSubsamplingStep(Size size) {
  return size.row_count % 2 == 0 && size.column_count % 2 == 0 ? 2 : 1;
}

// The even filter is self-adjoint, so the reference applies it in place of its transpose.
TensorList ComputeOptimizedGabors(const Tensor& x, const Tensor& y, const Dual& /*p*/,
                                  const Dual& /*q*/) {
  TensorList outputs = ApplyGaborBank(x, {kObliqueBand}, GetSubsamplingStep(x.size()));
  outputs.push_back(Exp(ApplyTransposedGaborBank({y, 0 * y}, {kObliqueBand})));
  return outputs;
}

ImageList ComputeReferenceGabors(const Image& x, const Image& y, double /*p*/, double /*q*/) {
  ImageList outputs = reference::ApplyGaborFilter(x, kObliqueBand, GetSubsamplingStep(x.size()));
  outputs.push_back(MapSamples(reference::ApplyGaborFilter(y, kObliqueBand)[0],
                               [](double a) { return std::exp(a); }));
  return outputs;
}

ImageList ComputeReferenceMoments(const Image& x, const Image& y, double p, double /*q*/) {
  return {MapSamples(x, y, [](double a, double b) { return a * a + b * b; }),
          MapSamples(x, y, [=](double a, double b) { return a * (p * b - a) + b * (a - b); }),
          MapSamples(x, y, [=](double a, double b) {
            return std::pow(p * b - a, 2) + std::pow(a - b, 2);
          })};
}

TensorList ComputeOptimizedMoments(const Tensor& x, const Tensor& y, const Dual& p,
                                   const Dual& /*q*/) {
  const auto [aa, ad, dd] = ComputeDifferenceMoments({x, y}, {p * y, x});
  return {aa, ad, dd};
}

// Two populations, where the blurred second population inhibits the first.
TensorList ComputeOptimizedSteadyState(const Tensor& x, const Tensor& y, const Dual& p,
                                       const Dual& q) {
  const auto make_pooling_function = [](const Dual& weight) {
    return [weight](const TensorList& f) {
      return TensorList{
          ComputeWeightedSum({f[0], ApplyBlur(f[1], SymmetricFilter::MakeGaussian(weight))},
                             {weight, 0.2}),
          0.5 * f[1]};
    };
  };
  return SolveSteadyState({x, y},
                          {q, make_pooling_function(p), make_pooling_function(p.GetValue())}, 3e-7);
}

ImageList ComputeReferenceSteadyState(const Image& x, const Image& y, double p, double q) {
  return reference::SolveSteadyState({x, y}, [=](const ImageList& state) {
    const auto f = [=](double a) { return std::pow(std::max(a, 0.0), q); };
    return ImageList{MapSamples(state[0], ApplyGaussianBlur(MapSamples(state[1], f), p),
                                [=](double a, double b) { return p * f(a) + 0.2 * b; }),
                     MapSamples(state[1], [=](double b) { return 0.5 * f(b); })};
  });
}

TensorList ComputeOptimizedRearrangements(const Tensor& x, const Tensor& y, const Dual& /*p*/,
                                          const Dual& q) {
  return {ShiftImage(x, 1, -2),        ShiftImage(y, -1, 0),
          ComputeSpatialMean(y),       PyramidUpsample(PyramidDownsample(x), x.size()),
          ComputeSumOfSquares({x, y}), ComputeRectifiedPower(x, q)};
}

ImageList ComputeReferenceRearrangements(const Image& x, const Image& y, double /*p*/, double q) {
  return {reference::ShiftImage(x, 1, -2),
          reference::ShiftImage(y, -1, 0),
          Image({1, 1}, [&](int, int) { return y.ComputeMean(); }),
          reference::PyramidUpsample(reference::PyramidDownsample(x), x.size()),
          MapSamples(x, y, [](double a, double b) { return a * a + b * b; }),
          MapSamples(x, [=](double a) { return std::pow(std::max(a, 0.0), q); })};
}

// Each of the two inputs is a weighted sum of two random images. Elements 0 to 3 of the point are
// the weights, and elements 4 and 5 are the parameters p and q.
template <typename OptimizedFunction, typename ReferenceFunction>
GradientTestCase MakeRandomInputTestCase(const std::string& name, Size size,
                                         const OptimizedFunction& evaluate_optimized,
                                         const ReferenceFunction& evaluate_reference) {
  const std::vector<FloatImage> images = {
      MakeRandomImage(size, 1, -1, 1), MakeRandomImage(size, 2, -1, 1),
      MakeRandomImage(size, 3, 0.1, 1), MakeRandomImage(size, 4, 0.1, 1)};
  return {StrFormat("{}_{}x{}", name, size.row_count, size.column_count),
          {1, 0.5, 0.8, 0.4, 0.7, 1.3},
          [=](std::span<const Dual> v) {
            Tape tape;
            const auto make_input = [&](int i) {
              return ComputeWeightedSum(
                  {tape.AddConstant(images[i]), tape.AddConstant(images[i + 1])}, {v[i], v[i + 1]});
            };
            return EvaluateReduction(evaluate_optimized(make_input(0), make_input(2), v[4], v[5]));
          },
          [=](std::span<const double> v) {
            const auto make_input = [&](int i) {
              return MapSamples(Image(images[i]), Image(images[i + 1]),
                                [&](double a, double b) { return v[i] * a + v[i + 1] * b; });
            };
            return evaluate_reference(make_input(0), make_input(2), v[4], v[5]);
          }};
}

// Returns a test case for the squared distance between the results of `operation` and random
// targets.
GradientTestCase MakeTargetDistanceTestCase(const OperationTestCase& operation, Size size) {
  const auto evaluate_optimized = [operation](const Tensor& x, const Tensor& y, const Dual& p,
                                              const Dual& q) {
    Reduction total;
    for (unsigned seed = 10; const Tensor& result : operation.evaluate_optimized(x, y, p, q)) {
      total += SumSquaredDifferences(x.GetTape().AddConstant(std::make_shared<const FloatImage>(
                                         MakeRandomImage(result.size(), seed++, -1, 1))),
                                     result);
    }
    return total;
  };
  const auto evaluate_reference = [operation](const Image& x, const Image& y, double p, double q) {
    double total = 0;
    for (unsigned seed = 10; const Image& result : operation.evaluate_reference(x, y, p, q)) {
      total += reference::SumSquaredDifferences(
          Image(MakeRandomImage(result.size(), seed++, -1, 1)), result);
    }
    return total;
  };
  return MakeRandomInputTestCase(operation.name, size, evaluate_optimized, evaluate_reference);
}

GradientTestCase MakeReductionTestCase(Size size) {
  const auto evaluate_optimized = [](const Tensor& x, const Tensor& y, const Dual& p,
                                     const Dual& q) {
    Reduction total = p * SumSamples(y);
    total += q * SumProducts(ComputeRatio(x, y, p, q), x);
    total += (p * q) * SumSquaredDifferences(x, y);
    total += q * SumSquaredDifferences(y, ComputeRatio(x, y, q, p));
    return total;
  };
  const auto evaluate_reference = [](const Image& x, const Image& y, double p, double q) {
    return p * y.ComputeSum() +
           q * MapSamples(reference::ComputeRatio(x, y, p, q), x, std::multiplies()).ComputeSum() +
           p * q * reference::SumSquaredDifferences(x, y) +
           q * reference::SumSquaredDifferences(y, reference::ComputeRatio(x, y, q, p));
  };
  return MakeRandomInputTestCase("Reductions", size, evaluate_optimized, evaluate_reference);
}

}  // namespace

std::vector<OperationTestCase> GetAllOperations() {
  return FlattenVectors<OperationTestCase>(
      {MakePointwiseOperations(),
       MakeSpatialOperations(),
       {{"Moments", ComputeOptimizedMoments, ComputeReferenceMoments},
        {"Gabors", ComputeOptimizedGabors, ComputeReferenceGabors},
        {"SteadyState", ComputeOptimizedSteadyState, ComputeReferenceSteadyState},
        {"Rearrangements", ComputeOptimizedRearrangements, ComputeReferenceRearrangements}}});
}

std::vector<Size> GetEdgeCaseSizes() {
  return {{1, 1}, {1, 9}, {6, 1}, {2, 2}, {3, 5}, {7, 7}, {17, 33}, {32, 64}, {49, 20}, {67, 83}};
}

FloatImage MakeRandomImage(Size size, unsigned seed, double min_value, double max_value) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<double> distribution(min_value, max_value);
  return FloatImage::FromFunction(size, [&](int, int) { return distribution(generator); });
}

std::vector<GradientTestCase> MakeOperationTestCases() {
  std::vector<GradientTestCase> test_cases;
  for (const Size size : GetEdgeCaseSizes()) {
    test_cases.push_back(MakeReductionTestCase(size));
    for (const OperationTestCase& operation : GetAllOperations()) {
      if (std::min(size.row_count, size.column_count) >= operation.min_image_size)
        test_cases.push_back(MakeTargetDistanceTestCase(operation, size));
    }
  }
  return test_cases;
}

}  // namespace visfit
