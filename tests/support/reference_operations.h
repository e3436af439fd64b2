// Reference implementations of the tensor operations: their definitions in double precision,
// without optimization.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "visfit/core/image.h"
#include "visfit/core/operations.h"

namespace visfit::reference {

class Image {
 public:
  Image(Size size, const std::function<double(int row, int column)>& compute_sample);
  explicit Image(const FloatImage& image);

  Size size() const { return size_; }
  // Returns a sample. The image is mirrored outside its borders.
  double operator()(int row, int column) const;
  double ComputeSum() const;
  double ComputeMean() const { return ComputeSum() / static_cast<double>(size_.GetArea()); }

 private:
  Size size_;
  std::vector<double> samples_;
};

using ImageList = std::vector<Image>;

Image MapSamples(const Image& x, const std::function<double(double)>& function);
Image MapSamples(const Image& a, const Image& b,
                 const std::function<double(double, double)>& function);
double SumSquaredDifferences(const Image& a, const Image& b);

// Returns {drive, energy}.
ImageList ComputeSignedPower(const Image& y, double exponent, double epsilon);
Image ComputeRatio(const Image& numerator, const Image& denominator, double offset,
                   double gain = 1);

// Each filter lists all its taps, in order of increasing offset.
Image CorrelateSeparable(const Image& x, const std::vector<double>& vertical_taps,
                         const std::vector<double>& horizontal_taps);
Image ApplyGaussianBlur(const Image& x, double sigma);
// `evaluate_gain(fx, fy)` takes absolute frequencies in cycles per sample.
Image ApplyFourierFilter(const Image& x,
                         const std::function<double(double, double)>& evaluate_gain);

// Returns the even and odd responses at the center of each block of `step` × `step` samples.
ImageList ApplyGaborFilter(const Image& x, const GaborBand& band, int step = 1);

ImageList ComputeSecondDerivatives(const Image& x);
Image PyramidDownsample(const Image& x);
// `scale_weights[s]` holds the weights of the same, the coarser and the finer scale.
std::vector<ImageList> MixBands(const std::vector<ImageList>& bands,
                                const std::vector<std::array<double, 3>>& scale_weights,
                                const std::array<double, 3>& orientation_weights);

Image ResampleLanczos(const Image& x, double scale);
Image AverageBlocks(const Image& x, int factor);
Image CropBorder(const Image& x, int border);
Image PyramidUpsample(const Image& x, Size size);
Image ShiftImage(const Image& x, int row_offset, int column_offset);

// Returns the equilibrium of dx/dt = drive - x - compute_inhibition(x), approximated by 60 Euler
// steps of size 0.4 from x = drive.
ImageList SolveSteadyState(const ImageList& drive,
                           const std::function<ImageList(const ImageList&)>& compute_inhibition);

}  // namespace visfit::reference
