// The differentiable tensor operations from which image models are built.
#pragma once

#include <array>
#include <complex>
#include <memory>
#include <span>
#include <vector>

#include "visfit/core/image.h"
#include "visfit/core/tape.h"

namespace visfit {

// Elementwise tensor operations and reductions. All operands of an operation must have the same
// size. NaN propagates.

// Returns bias + Σ weights[i] · inputs[i], computed in one pass.
Tensor ComputeWeightedSum(const TensorList& inputs, std::vector<Dual> weights,
                          const Dual& bias = 0);

Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator+(const Tensor& x, const Dual& bias);
Tensor operator*(const Dual& gain, const Tensor& x);
Tensor operator*(const Tensor& a, const Tensor& b);

// Returns gain · numerator / (offset + denominator).
Tensor ComputeRatio(const Tensor& numerator, const Tensor& denominator, const Dual& offset = 0,
                    const Dual& gain = 1);

// Returns max(x, 0).
Tensor RectifySamples(const Tensor& x);

Tensor Exp(const Tensor& x);

// Returns x^exponent, or NaN where `x` is negative. The derivatives are zero where `x` is zero.
Tensor ComputePower(const Tensor& x, const Dual& exponent);
// Returns x^exponent, or zero where `x` is negative.
Tensor ComputeRectifiedPower(const Tensor& x, const Dual& exponent);

// Returns Σ tensors[i]², elementwise.
Tensor ComputeSumOfSquares(const TensorList& tensors);

// The elementwise sums Σ a², Σ a · d and Σ d² over pairs of tensors a and b, where d = b - a.
struct DifferenceMoments {
  Tensor aa;
  Tensor ad;
  Tensor dd;
};
DifferenceMoments ComputeDifferenceMoments(const TensorList& a, const TensorList& b);

// Smooth approximations of sign(y) · |y|^exponent (`drive`) and |y|^exponent (`energy`), in which
// |y| is replaced by √(y² + epsilon²).
struct DriveAndEnergy {
  Tensor drive;
  Tensor energy;
};
DriveAndEnergy ComputeSignedPower(const Tensor& y, const Dual& exponent, float epsilon);

// Reductions over samples. Add and scale them as `Reduction` objects, then call
// `EvaluateReduction()`.
Reduction SumSamples(const Tensor& x);
Reduction SumProducts(const Tensor& a, const Tensor& b);
Reduction SumSquaredDifferences(const Tensor& a, const Tensor& b);

// Returns Σ |a - b|^exponent.
Reduction SumPoweredDifferences(const Tensor& a, const Tensor& b, const Dual& exponent);

// Linear filters: blurs, filters in the Fourier domain, and complex Gabor filters.

// A one-dimensional filter with even symmetry. Copies share one immutable definition.
class SymmetricFilter {
 public:
  struct Definition {
    std::vector<float> taps;  // Ordered from the center outward.
    Dual parameter;           // The parameter on which the taps depend.
    // The derivatives of `taps` with respect to `parameter`. Required only if `parameter` has
    // derivatives.
    std::vector<float> tap_derivatives;
  };
  explicit SymmetricFilter(Definition definition);

  // Returns a unit-sum Gaussian with a standard deviation of `sigma` samples. A constant is
  // subtracted so that it reaches zero at 4 sigma, which makes it continuous in `sigma`. Throws
  // `InputError` if `sigma` exceeds 25,000. If `sigma` is not positive, the filter has a single
  // tap, which is NaN.
  static SymmetricFilter MakeGaussian(const Dual& sigma);

  const Definition* operator->() const { return definition_.get(); }

 private:
  std::shared_ptr<const Definition> definition_;
};

// Applies `filter` along both axes. Borders are mirrored about the edge sample, repeatedly if the
// filter is wider than the image.
Tensor ApplyBlur(const Tensor& x, const SymmetricFilter& filter);

// Returns the size of the gain for a tensor of `size`. Row k of the gain has a horizontal frequency
// of k cycles per image, and its columns are the vertical frequencies in DFT order.
inline Size GetFourierGainSize(Size size) { return {size.column_count / 2 + 1, size.row_count}; }

// Multiplies the DFT of `x` by a real `gain` and returns the inverse transform. Borders are
// periodic. `gain` must be equal at opposite frequencies; `MakeFrequencyField()` in fields.h
// creates such gains.
Tensor ApplyFourierFilter(const Tensor& x, const Tensor& gain);

// A complex Gabor filter, applied in the Fourier domain with periodic borders.
// Let u be the frequency along the carrier and v the frequency across it, both in
// units of frequency / envelope_sigma. The gain is
// exp(-((u - envelope_sigma)² + elongation² · v²) / 2)
// minus a Gaussian at the origin that cancels the DC response.
struct GaborBand {
  double frequency;    // In radians per sample.
  double orientation;  // The orientation of the bars, in radians counterclockwise from vertical.
  // The standard deviation of the envelope across the bars, in radians of carrier phase.
  double envelope_sigma;
  // The envelope's standard deviation along the bars divided by that across them.
  double elongation;

  // Frequencies are in radians per sample. Positive x is rightward and positive y is upward.
  double EvaluateGain(double frequency_x, double frequency_y) const;
};

// The responses of the even-symmetric and odd-symmetric filters.
struct QuadraturePair {
  FloatImage even;
  FloatImage odd;
};

// The spectrum of a real image. Filter coefficients are sampled at the center of each block of
// `step` × `step` samples. `step` must divide both image dimensions.
class GaborSpectrum {
 public:
  explicit GaborSpectrum(const FloatImage& image, int step = 1);
  explicit GaborSpectrum(Size size, int step = 1);  // Initializes the spectrum to zero.

  QuadraturePair FilterBand(const GaborBand& band) const;
  // Applies the transpose of `FilterBand` to `coefficients`, and adds the result to this spectrum.
  void AddTransposedBand(const GaborBand& band, const QuadraturePair& coefficients);
  // Divides each frequency by its element of `divisors`, which has the layout of
  // `ComputeSquaredGaborGains()`. A zero divisor yields zero.
  void DivideSpectrum(const FloatImage& divisors);
  // Returns the real part of the inverse transform.
  FloatImage ComputeImage() const;

 private:
  void ShiftToBlockCenters(double sign, std::span<std::complex<float>> spectrum) const;

  Size size_;
  int step_;
  std::vector<std::complex<float>> spectrum_;
};

// Returns Σ (H(ω)² + H(-ω)²) / 2 over the gains H of `bands`, in DFT order. The element at
// zero frequency is exactly 0.
FloatImage ComputeSquaredGaborGains(std::span<const GaborBand> bands, Size size);

// Tape operations for Gabor analysis and its transpose. The coefficients are an (even, odd) pair of
// tensors for each band, sampled at the center of each block of `step` × `step` samples.
TensorList ApplyGaborBank(const Tensor& x, const std::vector<GaborBand>& bands, int step = 1);
Tensor ApplyTransposedGaborBank(const TensorList& coefficients, const std::vector<GaborBand>& bands,
                                int step = 1);

// Tensor operations that resize, shift and crop, and the steerable pyramid.

// Resizes `x` by the factor `scale` along each axis with a three-lobe Lanczos filter. If `scale` <
// 1, the filter is widened to prevent aliasing. Sharp edges overshoot.
Tensor ResampleLanczos(const Tensor& x, double scale);

// Returns the mean of each complete block of `factor` × `factor` samples.
Tensor AverageBlocks(const Tensor& x, int factor);

// Resizes `x` to `size` by averaging over equal rectangles, which may cover fractions of samples.
Tensor ResampleByArea(const Tensor& x, Size size);

// Returns the mean of all samples as a 1 × 1 tensor.
Tensor ComputeSpatialMean(const Tensor& x);

// Upsamples `x` with the filter of `PyramidDownsample()`. `size` must be a size that downsamples to
// the size of `x`.
Tensor PyramidUpsample(const Tensor& x, Size size);

// Returns the tensor whose sample (r, c) is x(r + row_offset, c + column_offset), or zero outside
// `x`.
Tensor ShiftImage(const Tensor& x, int row_offset, int column_offset);

// Returns the rectangle of `size` whose first sample is x(top, left). `x` is mirrored outside its
// borders.
Tensor CropWithMirrorPadding(const Tensor& x, int top, int left, Size size);

// Removes `border` samples from each side.
Tensor CropBorder(const Tensor& x, int border);

inline constexpr int kOrientationCount = 4;

// Indexed by scale, from coarse to fine, and then by orientation. Each scale has half as many
// samples per axis as the next finer scale, rounded up.
using PyramidBands = std::vector<TensorList>;

// Converts between `PyramidBands` and a flat list in scale-major order.
TensorList FlattenBands(const PyramidBands& bands);
PyramidBands GroupBandsByScale(std::span<const Tensor> flat_bands);

// Returns the second directional derivatives of `x`, blurred by the binomial filter (1, 4, 6, 4, 1)
// / 16, at 0, 45, 90 and 135 degrees.
TensorList ComputeSecondDerivatives(const Tensor& x);

// Applies the binomial filter (1, 4, 6, 4, 1) / 16, and keeps every second sample along both axes.
Tensor PyramidDownsample(const Tensor& x);

// The orientation bands of each scale, and the low-pass residual. The pyramid's filters mirror the
// borders about the edge sample.
struct SteerablePyramid {
  PyramidBands bands;
  Tensor lowpass;
};
SteerablePyramid BuildSteerablePyramid(const Tensor& x, int scale_count);

// The weights with which one pyramid scale combines its bands with those of the adjacent scales.
struct ScaleWeights {
  Dual same_scale;
  Dual coarser_scale;  // Each coarser sample is repeated over a 2 × 2 block.
  // Applies to the mean of each 2 × 2 block, or of a partial block at the border.
  Dual finer_scale;
};

// Mixes each band with the bands of the same orientation at the adjacent scales, and then with the
// other orientations at its scale. `scale_weights` has one element per scale. `orientation_weights`
// holds the weights for orientation differences of 0, 45 and 90 degrees.
PyramidBands MixBands(const PyramidBands& bands, const std::vector<ScaleWeights>& scale_weights,
                      const std::array<Dual, 3>& orientation_weights);

// Converts images to tensors, decoding one strip at a time. The image must outlive the tensor. A
// grayscale image is treated as having equal red, green and blue.

// Returns the displayed luminance in multiples of `unit_luminance` cd/m², assuming sRGB primaries.
Tensor ComputeLuminance(Tape& tape, const CalibratedImage& image, double unit_luminance);

// Returns the L, M and S cone excitations. Each is normalized so that for a gray it equals the
// luminance in multiples of `unit_luminance` cd/m².
TensorList ComputeConeExcitations(Tape& tape, const EncodedImage& image,
                                  const ViewingConditions& viewing, double unit_luminance);

// Returns 0.299 R + 0.587 G + 0.114 B of the code values, in [0, 255] and not rounded. For a
// luminance tensor or an image in absolute luminance, returns
// 255 · (1.055 · (luminance / white_luminance)^(1 / 2.4) - 0.055),
// which is not clamped to that range.
Tensor ComputeLuma(Tape& tape, const CalibratedImage& image);

// Returns the red, green and blue codes in [0, 1]. For a luminance tensor or an image in absolute
// luminance, all three equal `ComputeLuma()` / 255.
TensorList ComputeRgbChannels(Tape& tape, const CalibratedImage& image);

}  // namespace visfit
