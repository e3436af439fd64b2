// Computes maps and statistics of one image from its Gabor wavelet transform.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/image/wavelet_frame.h"
#include "visfit/core/image.h"

namespace visfit {

struct WaveletAnalysisOptions {
  WaveletFrame frame;
  int downsampling_factor = 1;  // The image is first averaged in square blocks of this size.
  // The image is reconstructed from coefficients quantized to each of these bit depths.
  std::vector<int> bit_depths = {4, 3, 2};
  double pixels_per_degree = 32;
  // The fixation (x, y) in pixels from the top left corner, before downsampling. The default is the
  // image center.
  std::optional<std::array<double, 2>> fixation;
};

struct WaveletStatistics {
  struct QuantizationResult {
    int bit_depth;
    double coefficient_psnr;  // In dB, with quantized coefficients.
    double pixel_psnr;        // In dB, with quantized pixels.
  };
  struct BandStatistics {
    double wavelength;   // In pixels of the downsampled image.
    double orientation;  // Bar orientation, in degrees counterclockwise from vertical.
    double variance;
  };

  // The frame bound ratio B / A, which is 1 for a tight frame.
  double bound_ratio;
  double reconstruction_error;  // Maximum absolute error, where white is 1.
  std::vector<QuantizationResult> quantization_results;
  std::vector<BandStatistics> bands;
  size_t defect_band_index;  // Index of the band with the largest variance.
};

// Receives one map. `is_grayscale_image` is true if the samples are gray levels in [0, 1], and
// false if they are magnitudes.
using MapCallback =
    std::function<void(const std::string& name, const FloatImage& map, bool is_grayscale_image)>;

// Passes each map to `map_callback` as soon as it is complete. A `thread_count` of 0 selects one
// thread for each core. Throws `InputError` if the downsampled image is smaller than 4 × 4, and
// `CancelledError` after a stop request.
WaveletStatistics RunWaveletAnalysis(const EncodedImage& encoded_image,
                                     const WaveletAnalysisOptions& options, int thread_count,
                                     const std::stop_token& stop_token,
                                     const MapCallback& map_callback);

}  // namespace visfit
