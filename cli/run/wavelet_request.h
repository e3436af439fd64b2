// Runs the wavelet analysis of one image. The command line and the Python binding both use it.
#pragma once

#include <filesystem>

#include "cli/run/execution_options.h"
#include "models/gaze/wavelet_analysis.h"

namespace visfit {

// An unset or empty field selects the default of `WaveletAnalysisOptions`.
struct WaveletRequest {
  std::filesystem::path image_path;
  std::optional<int> orientation_count;
  std::optional<int> scales_per_octave;
  std::optional<int> downsampling_factor;
  std::vector<int> bit_depths;
  std::vector<double> fixation_position;  // x and y, in pixels from the top left corner.
  std::optional<double> pixels_per_degree;
  ExecutionOptions execution;
};

// Validates `request`, computes the maps of its image, and passes each to `map_callback`. Throws
// `InputError` for invalid input, and `CancelledError` after a stop request.
WaveletStatistics ExecuteWaveletRequest(const WaveletRequest& request,
                                        const MapCallback& map_callback);

std::string FormatWaveletJson(const WaveletStatistics& statistics);

}  // namespace visfit
