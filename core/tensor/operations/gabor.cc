// A filter is negligible over most of the spectrum, and subsampling only folds the spectrum. The
// cost of a band is therefore the samples in the support of its two Gaussians, plus one transform
// of the size of its coefficients.
#include "visfit/core/operations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "core/tensor/adjoint_accumulator.h"
#include "core/tensor/fft.h"
#include "core/tensor/kernels/shuffle.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

using Complex = std::complex<float>;

constexpr double kTwoPi = 2 * std::numbers::pi;
constexpr double kMinLogGain = -13;

// The gain
// sign · exp(log_peak - (xx · dx² + 2 · xy · dx · dy + yy · dy²) / 2),
// where (dx, dy) is the offset from the frequency (x, y), in radians per sample.
struct GaussianLobe {
  double x, y, xx, xy, yy, log_peak, sign;
};

std::array<GaussianLobe, 2> ComputeLobes(const GaborBand& band) {
  const double c = std::cos(band.orientation);
  const double s = std::sin(band.orientation);
  const double radial_precision = std::pow(band.envelope_sigma / band.frequency, 2);
  const double tangential_precision = radial_precision * band.elongation * band.elongation;
  const GaussianLobe main_lobe{band.frequency * c,
                               band.frequency * s,
                               radial_precision * c * c + tangential_precision * s * s,
                               (radial_precision - tangential_precision) * c * s,
                               radial_precision * s * s + tangential_precision * c * c,
                               0,
                               1};
  return {main_lobe,
          {0, 0, main_lobe.xx, main_lobe.xy, main_lobe.yy,
           -band.envelope_sigma * band.envelope_sigma / 2, -1}};
}

// In cycles per image, the Nyquist frequency is -length / 2 horizontally and +length / 2 vertically
// (upward). With the opposite vertical sign, no band of a wavelet frame would cover the Nyquist
// row.
int GetMinHorizontalFrequency(int length) { return -(length / 2); }
int GetMinVerticalFrequency(int length) { return -((length - 1) / 2); }
int WrapIndex(int index, int length) { return (index % length + length) % length; }

// Returns the logarithm of the maximum gain of `lobe` at vertical frequency `ky`.
double ComputeMaxLogGain(const GaussianLobe& lobe, int ky, int row_count) {
  const double y = kTwoPi * ky / row_count - lobe.y;
  return lobe.log_peak - (lobe.yy - lobe.xy * lobe.xy / lobe.xx) * y * y / 2;
}

// Returns a mask of the rows in which `band` is nonzero, for a transform that is `step` times
// smaller.
std::vector<bool> FindNonzeroRows(const GaborBand& band, int row_count, int step) {
  std::vector<bool> is_row_used(row_count / step);
  for (const GaussianLobe& lobe : ComputeLobes(band)) {
    for (int ky = GetMinVerticalFrequency(row_count);
         ky < GetMinVerticalFrequency(row_count) + row_count; ++ky) {
      if (ComputeMaxLogGain(lobe, ky, row_count) >= kMinLogGain)
        is_row_used[WrapIndex(-ky, row_count / step)] = true;
    }
  }
  return is_row_used;
}

// Calls visit_run(row, column, gains) for each contiguous run of gains of magnitude at least
// exp(`kMinLogGain`) in a row of the transform. No run crosses zero frequency. A frequency may be
// visited once per lobe.
template <typename Visitor>
void ForEachGainRun(const GaborBand& band, Size size, const Visitor& visit_run) {
  const double dx = kTwoPi / size.column_count;
  std::vector<float> gains(size.column_count);
  for (const GaussianLobe& lobe : ComputeLobes(band)) {
    for (int ky = GetMinVerticalFrequency(size.row_count);
         ky < GetMinVerticalFrequency(size.row_count) + size.row_count; ++ky) {
      const double y = kTwoPi * ky / size.row_count - lobe.y;
      const double max_log_gain = ComputeMaxLogGain(lobe, ky, size.row_count);
      if (max_log_gain < kMinLogGain) continue;
      const double peak_x = lobe.x - lobe.xy / lobe.xx * y;
      const double radius = std::sqrt(2 * (max_log_gain - kMinLogGain) / lobe.xx);
      const int min_kx = GetMinHorizontalFrequency(size.column_count);
      const int first_kx =
          static_cast<int>(std::max<double>(std::ceil((peak_x - radius) / dx), min_kx));
      const int end_kx = static_cast<int>(
          std::min<double>(std::floor((peak_x + radius) / dx) + 1, min_kx + size.column_count));
      // The Gaussian is evaluated by recurrence: each ratio of adjacent gains is the previous ratio
      // times a constant.
      const double x = first_kx * dx - peak_x;
      double gain = lobe.sign * std::exp(max_log_gain - lobe.xx * x * x / 2);
      double ratio = std::exp(-lobe.xx * dx * (x + dx / 2));
      const double ratio_multiplier = std::exp(-lobe.xx * dx * dx);
      for (int k = 0; k < end_kx - first_kx; ++k, gain *= ratio, ratio *= ratio_multiplier)
        gains[k] = static_cast<float>(gain);
      for (const auto& [run_begin, run_end] :
           {std::pair(first_kx, std::min(end_kx, 0)), std::pair(std::max(first_kx, 0), end_kx)}) {
        if (run_begin < run_end)
          visit_run(
              WrapIndex(-ky, size.row_count), WrapIndex(run_begin, size.column_count),
              std::span<const float>(gains).subspan(run_begin - first_kx, run_end - run_begin));
      }
    }
  }
}

// Calls visit_gain(index, folded_index, gain), where `index` addresses the full transform and
// `folded_index` a transform that is `step` times smaller.
template <typename Visitor>
void ForEachGain(const GaborBand& band, Size size, int step, const Visitor& visit_gain) {
  const Size folded_size{size.row_count / step, size.column_count / step};
  ForEachGainRun(band, size, [&](int row, int column, std::span<const float> gains) {
    while (!gains.empty()) {
      const size_t index = Size{row, size.column_count}.GetArea() + column;
      const size_t folded_index =
          Size{row % folded_size.row_count, folded_size.column_count}.GetArea() +
          column % folded_size.column_count;
      const size_t run_length = std::min<size_t>(
          gains.size(), folded_size.column_count - column % folded_size.column_count);
      for (size_t k = 0; k < run_length; ++k) visit_gain(index + k, folded_index + k, gains[k]);
      gains = gains.subspan(run_length);
      column += static_cast<int>(run_length);
    }
  });
}

class ComplexScratch {
 public:
  explicit ComplexScratch(Size size)
      : size_(size), scratch_(Size{size.row_count + 1, 2 * size.column_count}.GetArea()) {}

  float* GetFloats() const { return scratch_.data(); }
  std::span<Complex> GetComplexSamples() const {
    return {reinterpret_cast<Complex*>(GetFloats()), size_.GetArea()};
  }
  void InterleavePair(const QuadraturePair& pair) const {
    kernels::GetShuffleKernels().InterleavePairs(size_.GetArea(), pair.even.GetSamples().data(),
                                                 pair.odd.GetSamples().data(), GetFloats());
  }
  QuadraturePair DeinterleavePair() const {
    QuadraturePair pair{FloatImage(size_), FloatImage(size_)};
    kernels::GetShuffleKernels().DeinterleavePairs(
        size_.GetArea(), GetFloats(), pair.even.GetSamples().data(), pair.odd.GetSamples().data());
    return pair;
  }
  void ComputeFft(bool is_inverse, const std::vector<bool>& is_row_used = {}) const {
    ComputeFft2d(size_, is_inverse, GetFloats(), is_row_used);
  }

 private:
  Size size_;
  ScratchBuffer scratch_;
};

using FloatImageList = std::vector<FloatImage>;

// Returns a stage that computes all its outputs when its first strip runs.
Stage MakeWholeImageStage(const TensorList& inputs, Size size, int output_count,
                          std::function<FloatImageList(FloatImageList)> compute_outputs) {
  const auto kernel = [compute_outputs = std::move(compute_outputs), input_size = inputs[0].size(),
                       size, output_count,
                       results = std::make_shared<FloatImageList>()](const StripContext& strip) {
    if (strip.GetFirstRow() == 0) {
      FloatImageList images(strip.GetInputCount(), FloatImage(input_size));
      for (int k = 0; k < strip.GetInputCount(); ++k) {
        for (int row = 0; row < input_size.row_count; ++row)
          std::copy_n(strip.GetInputRow(k, row), input_size.column_count, &images[k](row, 0));
      }
      *results = compute_outputs(std::move(images));
    }
    for (int k = 0; k < output_count; ++k)
      std::copy_n(&(*results)[k](strip.GetFirstRow(), 0), strip.GetSampleCount(),
                  strip.GetOutput(k));
    if (strip.GetFirstRow() + strip.GetRowCount() == size.row_count) results->clear();
  };
  return {.inputs = inputs,
          .size = size,
          .output_count = output_count,
          .halo_row_count = inputs[0].size().row_count,
          .kernel = kernel};
}

Stage MakeAnalysisStage(const Tensor& x, const std::vector<GaborBand>& bands, int step) {
  return MakeWholeImageStage({x}, {x.size().row_count / step, x.size().column_count / step},
                             2 * static_cast<int>(bands.size()), [=](const FloatImageList& images) {
                               const GaborSpectrum spectrum(images[0], step);
                               FloatImageList coefficients;
                               for (const GaborBand& band : bands) {
                                 QuadraturePair pair = spectrum.FilterBand(band);
                                 coefficients.push_back(std::move(pair.even));
                                 coefficients.push_back(std::move(pair.odd));
                               }
                               return coefficients;
                             });
}

Stage MakeSynthesisStage(const TensorList& coefficients, const std::vector<GaborBand>& bands,
                         int step) {
  const Size size{coefficients[0].size().row_count * step,
                  coefficients[0].size().column_count * step};
  return MakeWholeImageStage(coefficients, size, 1, [=](FloatImageList images) {
    GaborSpectrum spectrum(size, step);
    for (size_t k = 0; k < bands.size(); ++k)
      spectrum.AddTransposedBand(bands[k],
                                 {std::move(images[2 * k]), std::move(images[2 * k + 1])});
    return FloatImageList{spectrum.ComputeImage()};
  });
}

}  // namespace

double GaborBand::EvaluateGain(double frequency_x, double frequency_y) const {
  double gain = 0;
  for (const GaussianLobe& lobe : ComputeLobes(*this)) {
    const double x = frequency_x - lobe.x;
    const double y = frequency_y - lobe.y;
    gain += lobe.sign *
            std::exp(lobe.log_peak - (lobe.xx * x * x + 2 * lobe.xy * x * y + lobe.yy * y * y) / 2);
  }
  return gain;
}

GaborSpectrum::GaborSpectrum(Size size, int step)
    : size_(size), step_(step), spectrum_(size.GetArea()) {
  if (size.row_count % step != 0 || size.column_count % step != 0)
    throw std::logic_error(StrFormat("`step` must divide both image dimensions ({} and {}), got {}",
                                     size.row_count, size.column_count, step));
}

GaborSpectrum::GaborSpectrum(const FloatImage& image, int step)
    : GaborSpectrum(image.size(), step) {
  const ComplexScratch buffer(size_);
  std::ranges::copy(image.GetSamples(), buffer.GetComplexSamples().begin());
  buffer.ComputeFft(/*is_inverse=*/false);
  ShiftToBlockCenters(1, buffer.GetComplexSamples());
  std::ranges::copy(buffer.GetComplexSamples(), spectrum_.begin());
}

// Applies the phase shift to the block centers, and divides by the sample count. Analysis calls
// this once with `sign` = 1, and synthesis once with `sign` = -1.
void GaborSpectrum::ShiftToBlockCenters(double sign, std::span<Complex> spectrum) const {
  const double phase_scale = sign * kTwoPi * (step_ - 1) / 2;
  std::vector<Complex> column_phasors(size_.column_count);
  for (int k = GetMinHorizontalFrequency(size_.column_count);
       k < GetMinHorizontalFrequency(size_.column_count) + size_.column_count; ++k)
    column_phasors[WrapIndex(k, size_.column_count)] =
        std::polar(1.0, phase_scale * k / size_.column_count);
  for (int ky = GetMinVerticalFrequency(size_.row_count);
       ky < GetMinVerticalFrequency(size_.row_count) + size_.row_count; ++ky) {
    const Complex row_phasor(
        std::polar(1 / static_cast<double>(size_.GetArea()), -phase_scale * ky / size_.row_count));
    const std::span<Complex> row = spectrum.subspan(
        Size{WrapIndex(-ky, size_.row_count), size_.column_count}.GetArea(), size_.column_count);
    std::ranges::transform(row, column_phasors, row.begin(),
                           [&](Complex a, Complex b) { return a * b * row_phasor; });
  }
}

QuadraturePair GaborSpectrum::FilterBand(const GaborBand& band) const {
  const ComplexScratch folded_spectrum({size_.row_count / step_, size_.column_count / step_});
  const std::span<Complex> folded_samples = folded_spectrum.GetComplexSamples();
  std::ranges::fill(folded_samples, 0);
  ForEachGain(band, size_, step_, [&](size_t index, size_t folded_index, float gain) {
    folded_samples[folded_index] += gain * spectrum_[index];
  });
  folded_spectrum.ComputeFft(/*is_inverse=*/true, FindNonzeroRows(band, size_.row_count, step_));
  return folded_spectrum.DeinterleavePair();
}

void GaborSpectrum::AddTransposedBand(const GaborBand& band, const QuadraturePair& coefficients) {
  const ComplexScratch folded_spectrum(coefficients.even.size());
  folded_spectrum.InterleavePair(coefficients);
  folded_spectrum.ComputeFft(/*is_inverse=*/false, FindNonzeroRows(band, size_.row_count, step_));
  ForEachGain(band, size_, step_,
              [&, folded_samples = folded_spectrum.GetComplexSamples()](
                  size_t index, size_t folded_index, float gain) {
                spectrum_[index] += gain * folded_samples[folded_index];
              });
}

void GaborSpectrum::DivideSpectrum(const FloatImage& divisors) {
  std::ranges::transform(spectrum_, divisors.GetSamples(), spectrum_.begin(),
                         [](Complex z, float divisor) { return divisor == 0 ? 0 : z / divisor; });
}

FloatImage GaborSpectrum::ComputeImage() const {
  const ComplexScratch buffer(size_);
  std::ranges::copy(spectrum_, buffer.GetComplexSamples().begin());
  ShiftToBlockCenters(-1, buffer.GetComplexSamples());
  buffer.ComputeFft(/*is_inverse=*/true);
  return buffer.DeinterleavePair().even;
}

FloatImage ComputeSquaredGaborGains(std::span<const GaborBand> bands, Size size) {
  FloatImage squared_gains(size);
  FloatImage band_gains(size);
  for (const GaborBand& band : bands) {
    ForEachGain(band, size, 1, [&](size_t index, size_t /*folded_index*/, float gain) {
      band_gains.GetSamples()[index] += gain;
    });
    ForEachGain(band, size, 1, [&](size_t index, size_t /*folded_index*/, float /*gain*/) {
      const float gain = std::exchange(band_gains.GetSamples()[index], 0);
      squared_gains.GetSamples()[index] += gain * gain;
    });
  }
  return FloatImage::FromFunction(size, [&](int row, int column) {
    return row + column == 0 ? 0
                             : (squared_gains(row, column) +
                                squared_gains(WrapIndex(-row, size.row_count),
                                              WrapIndex(-column, size.column_count))) /
                                   2;
  });
}

TensorList ApplyGaborBank(const Tensor& x, const std::vector<GaborBand>& bands, int step) {
  const auto backpropagate = [=](const TensorList& coefficients, AdjointAccumulator& adjoints) {
    adjoints.AddContribution(x, adjoints.AddStage(MakeSynthesisStage(
                                    adjoints.GetAdjoint(coefficients), bands, step))[0]);
  };
  return x.GetTape().RecordOperation(x.GetTape().AddStage(MakeAnalysisStage(x, bands, step)),
                                     x.HasDerivatives(), backpropagate);
}

Tensor ApplyTransposedGaborBank(const TensorList& coefficients, const std::vector<GaborBand>& bands,
                                int step) {
  const auto backpropagate = [=](const TensorList& image, AdjointAccumulator& adjoints) {
    const TensorList input_adjoints =
        adjoints.AddStage(MakeAnalysisStage(adjoints.GetAdjoint(image[0]), bands, step));
    for (size_t k = 0; k < input_adjoints.size(); ++k)
      adjoints.AddContribution(coefficients[k], input_adjoints[k]);
  };
  Tape& tape = coefficients.at(0).GetTape();
  return tape.RecordOperation(tape.AddStage(MakeSynthesisStage(coefficients, bands, step)),
                              std::ranges::any_of(coefficients, &Tensor::HasDerivatives),
                              backpropagate)[0];
}

}  // namespace visfit
