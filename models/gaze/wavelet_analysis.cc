#include "models/gaze/wavelet_analysis.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "visfit/core/executor.h"
#include "visfit/core/fields.h"
#include "visfit/core/input_error.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

constexpr double kPi = std::numbers::pi;

double ComputeSampleMean(const FloatImage& x) {
  return std::accumulate(x.GetSamples().begin(), x.GetSamples().end(), 0.0) /
         static_cast<double>(x.size().GetArea());
}

template <typename Function>
FloatImage TransformSamples(FloatImage a, const FloatImage& b, const Function& function) {
  std::ranges::transform(a.GetSamples(), b.GetSamples(), a.GetSamples().begin(),
                         [&](float x, float y) { return static_cast<float>(function(x, y)); });
  return a;
}

// Adds `summand`^`power` / `summand_count` to `mean`. `power` must be 1 or 2.
void AccumulateMean(FloatImage& mean, const FloatImage& summand, int summand_count, int power = 1) {
  mean = TransformSamples(
      std::move(mean), summand,
      [=, weight = 1.0F / static_cast<float>(summand_count)](float partial_mean, float x) {
        return partial_mean + weight * (power == 2 ? x * x : x);
      });
}

// Quantizes to the centers of 2^`bit_depth` equal bins between `min_value` and `max_value`. Returns
// `x` unchanged unless `max_value` > `min_value`.
FloatImage QuantizeImage(FloatImage x, int bit_depth, float min_value, float max_value) {
  const float bin_count = std::ldexp(1.0F, bit_depth);
  const float bin_width = (max_value - min_value) / bin_count;
  if (!(bin_width > 0)) return x;
  for (const int last_bin_index = (1 << bit_depth) - 1; float& sample : x.GetSamples())
    sample = min_value +
             bin_width * (static_cast<float>(std::min(
                              static_cast<int>((sample - min_value) / bin_width), last_bin_index)) +
                          0.5F);
  return x;
}

FloatImage QuantizeSymmetric(const FloatImage& x, int bit_depth) {
  const float max_magnitude =
      Eigen::ArrayXf::Map(x.GetSamples().data(), std::ssize(x.GetSamples())).abs().maxCoeff();
  return QuantizeImage(x, bit_depth, -max_magnitude, max_magnitude);
}

double ComputePsnr(const FloatImage& a, const FloatImage& b) {
  return -10 * std::log10(ComputeSampleMean(
                   TransformSamples(a, b, [](float x, float y) { return (x - y) * (x - y); })));
}

// Returns the highest visible frequency at each sample, in radians per sample, based on Geisler and
// Perry (1998). It is 39.2 cycles/degree at the fixation, and half that at an eccentricity of 2.3
// degrees.
FloatImage ComputeCutoffFrequencies(Size size, const WaveletAnalysisOptions& options) {
  const double samples_per_degree = options.pixels_per_degree / options.downsampling_factor;
  const auto [x, y] =
      options.fixation.value_or(std::array{options.downsampling_factor * size.column_count / 2.0,
                                           options.downsampling_factor * size.row_count / 2.0});
  return FloatImage::FromFunction(size, [&, x = x / options.downsampling_factor,
                                         y = y / options.downsampling_factor](int row, int column) {
    const double eccentricity = std::hypot(column + 0.5 - x, row + 0.5 - y) / samples_per_degree;
    return 39.2 * 2.3 / (eccentricity + 2.3) * 2 * kPi / samples_per_degree;
  });
}

// Accumulates a reconstruction of the image from transformed coefficients.
struct Synthesis {
  std::string name;
  std::function<FloatImage(const FloatImage& coefficients, const GaborBand&)>
      transform_coefficients;
  GaborSpectrum spectrum_sum;
};

std::vector<Synthesis> MakeSyntheses(Size size, const WaveletAnalysisOptions& options) {
  std::vector<Synthesis> syntheses;
  syntheses.reserve(options.bit_depths.size() + 2);
  for (const int bit_depth : options.bit_depths)
    syntheses.push_back({StrFormat("coarse-{}-bits", bit_depth),
                         [bit_depth](const FloatImage& coefficients, const GaborBand& /*band*/) {
                           return QuantizeSymmetric(coefficients, bit_depth);
                         },
                         GaborSpectrum(size)});
  syntheses.push_back({"foveated",
                       [cutoffs = ComputeCutoffFrequencies(size, options)](
                           const FloatImage& coefficients, const GaborBand& band) {
                         return TransformSamples(coefficients, cutoffs, [&](float x, float cutoff) {
                           return band.frequency <= cutoff ? x : 0;
                         });
                       },
                       GaborSpectrum(size)});
  syntheses.push_back(
      {"reconstruction",
       [](const FloatImage& coefficients, const GaborBand& /*band*/) { return coefficients; },
       GaborSpectrum(size)});
  return syntheses;
}

// Accumulates and emits the maps of coefficient magnitudes.
class MagnitudeMaps {
 public:
  MagnitudeMaps(Size size, const WaveletFrame& frame, int scale_count,
                const MapCallback& map_callback)
      : orientation_maps_(frame.orientation_count, FloatImage(size)),
        energy_(size),
        scale_count_(scale_count),
        map_callback_(map_callback) {}

  void AddScale(std::span<const GaborBand> bands, std::span<const QuadraturePair> coefficients,
                WaveletStatistics& statistics) {
    const int orientation_count = static_cast<int>(bands.size());
    const double wavelength = 2 * kPi / bands[0].frequency;
    FloatImage edges(energy_.size());
    FloatImage energy(energy_.size());
    for (int orientation = 0; orientation < orientation_count; ++orientation) {
      const FloatImage magnitude =
          TransformSamples(coefficients[orientation].even, coefficients[orientation].odd,
                           [](float a, float b) { return std::sqrt(a * a + b * b); });
      AccumulateMean(edges, magnitude, orientation_count);
      AccumulateMean(energy, magnitude, orientation_count, /*power=*/2);
      AccumulateMean(orientation_maps_[orientation], magnitude, scale_count_);
      // Wavelet coefficients have zero mean, so the variance is the mean square.
      statistics.bands.push_back(
          {wavelength, 180.0 * orientation / orientation_count,
           ComputeSampleMean(TransformSamples(magnitude, magnitude, std::multiplies()))});
      if (statistics.bands.size() > 1 &&
          statistics.bands.back().variance <=
              statistics.bands[statistics.defect_band_index].variance)
        continue;
      statistics.defect_band_index = statistics.bands.size() - 1;
      defect_map_ = magnitude;
    }
    AccumulateMean(energy_, energy, scale_count_);
    map_callback_(StrFormat("edges-{:.1f}px", wavelength), edges, /*is_grayscale_image=*/false);
    // Over two wavelengths the local mean of the coefficients vanishes, so their local variance
    // equals their energy.
    Tape tape;
    const auto evaluate_window = [](double fx, double fy) {
      return std::exp(-2 * kPi * kPi * (fx * fx + fy * fy));
    };
    map_callback_(StrFormat("texture-{:.1f}px", wavelength),
                  tape.CopyToHost(RectifySamples(ApplyFourierFilter(
                      tape.AddConstant(energy),
                      MakeFrequencyField(tape, {energy.size(), 2 * wavelength}, evaluate_window)))),
                  /*is_grayscale_image=*/false);
  }

  void EmitSummaryMaps() const {
    for (size_t orientation = 0; orientation < orientation_maps_.size(); ++orientation)
      map_callback_(
          StrFormat("orientation-{:.4g}deg", 180.0 * static_cast<double>(orientation) /
                                                 static_cast<double>(orientation_maps_.size())),
          orientation_maps_[orientation], /*is_grayscale_image=*/false);
    map_callback_("energy", energy_, /*is_grayscale_image=*/false);
    map_callback_("faults", defect_map_, /*is_grayscale_image=*/false);
  }

 private:
  std::vector<FloatImage> orientation_maps_;
  FloatImage energy_;
  FloatImage defect_map_;
  int scale_count_;
  const MapCallback& map_callback_;
};

}  // namespace

WaveletStatistics RunWaveletAnalysis(const EncodedImage& encoded_image,
                                     const WaveletAnalysisOptions& options, int thread_count,
                                     const std::stop_token& stop_token,
                                     const MapCallback& map_callback) {
  if (std::min(encoded_image.size.row_count, encoded_image.size.column_count) /
          options.downsampling_factor <
      4)
    throw InputError(
        "the image has {} × {} pixels, but wavelet analysis requires at least 4 × 4 after "
        "downsampling by {}",
        encoded_image.size.column_count, encoded_image.size.row_count, options.downsampling_factor);
  Tape tape;
  const FloatImage gray = tape.CopyToHost(
      1.0 / 255 *
      AverageBlocks(ComputeLuma(tape, {encoded_image, {}}), options.downsampling_factor));
  const Size size = gray.size();
  const double mean = ComputeSampleMean(gray);
  const GaborSpectrum spectrum(tape.CopyToHost(tape.AddConstant(gray) + -mean));
  const std::vector<GaborBand> bands = options.frame.MakeBands(WaveletFrame::GetOctaveCount(size));
  const int orientation_count = options.frame.orientation_count;

  // The tasks update images in place, because serializing them would copy every sample. They need
  // shared memory, so they cannot run on a caller's executor, which may use MPI or checkpoints.
  const std::unique_ptr<Executor> executor = MakeThreadedExecutor(thread_count);
  const auto run_on_threads = [&](size_t task_count, const auto& task) {
    ParallelMap(*executor, "wavelets", task_count, [&](size_t task_index) {
      if (stop_token.stop_requested()) throw CancelledError();
      task(task_index);
      return std::monostate();
    });
  };

  WaveletStatistics statistics{.bound_ratio = options.frame.ComputeFrameBoundRatio()};
  std::vector<Synthesis> syntheses = MakeSyntheses(size, options);
  MagnitudeMaps maps(size, options.frame, static_cast<int>(bands.size()) / orientation_count,
                     map_callback);
  for (size_t first_band_index = 0; first_band_index < bands.size();
       first_band_index += orientation_count) {
    const auto scale_bands = std::span(bands).subspan(first_band_index, orientation_count);
    std::vector<QuadraturePair> coefficients(orientation_count);
    run_on_threads(orientation_count, [&](size_t orientation) {
      coefficients[orientation] = spectrum.FilterBand(scale_bands[orientation]);
    });
    run_on_threads(1 + syntheses.size(), [&](size_t task_index) {
      if (task_index == 0) maps.AddScale(scale_bands, coefficients, statistics);
      for (int orientation = 0; orientation < orientation_count && task_index > 0; ++orientation) {
        auto& [name, transform_coefficients, spectrum_sum] = syntheses[task_index - 1];
        spectrum_sum.AddTransposedBand(
            scale_bands[orientation],
            {transform_coefficients(coefficients[orientation].even, scale_bands[orientation]),
             transform_coefficients(coefficients[orientation].odd, scale_bands[orientation])});
      }
    });
  }
  maps.EmitSummaryMaps();

  const FloatImage squared_gains = ComputeSquaredGaborGains(bands, size);
  for (size_t k = 0; k < syntheses.size(); ++k) {
    syntheses[k].spectrum_sum.DivideSpectrum(squared_gains);
    const FloatImage reconstruction =
        TransformSamples(syntheses[k].spectrum_sum.ComputeImage(), gray,
                         [mean](float x, float /*gray*/) { return x + mean; });
    map_callback(syntheses[k].name, reconstruction, /*is_grayscale_image=*/true);
    if (k < options.bit_depths.size()) {
      statistics.quantization_results.push_back(
          {options.bit_depths[k], ComputePsnr(reconstruction, gray),
           ComputePsnr(QuantizeImage(gray, options.bit_depths[k], 0, 1), gray)});
    }
    // The last synthesis uses the unmodified coefficients, so its error is the one retained.
    const FloatImage errors =
        TransformSamples(reconstruction, gray, [](float x, float y) { return std::abs(x - y); });
    statistics.reconstruction_error = std::ranges::max(errors.GetSamples());
  }
  return statistics;
}

}  // namespace visfit
