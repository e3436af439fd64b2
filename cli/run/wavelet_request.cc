#include "cli/run/wavelet_request.h"

#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "datasets/image_io/image_file.h"
#include "visfit/core/input_error.h"
#include "visfit/datasets/table.h"

namespace visfit {
namespace {

WaveletAnalysisOptions MakeAnalysisOptions(const WaveletRequest& request) {
  ValidatePixelsPerDegree(request.pixels_per_degree);
  WaveletAnalysisOptions options;
  options.frame = {request.orientation_count.value_or(options.frame.orientation_count),
                   request.scales_per_octave.value_or(options.frame.scales_per_octave)};
  options.downsampling_factor = request.downsampling_factor.value_or(options.downsampling_factor);
  options.pixels_per_degree = request.pixels_per_degree.value_or(options.pixels_per_degree);
  if (!request.bit_depths.empty()) options.bit_depths = request.bit_depths;
  CheckInRange(/*location=*/"", "--orientations", options.frame.orientation_count, {2, 64});
  CheckInRange(/*location=*/"", "--voices", options.frame.scales_per_octave, {1, 8});
  CheckInRange(/*location=*/"", "--shrink", options.downsampling_factor, {1, 1000});
  for (const int bit_depth : options.bit_depths)
    CheckInRange(/*location=*/"", "--bits", bit_depth, {1, 16});
  if (const std::vector<double>& position = request.fixation_position; !position.empty()) {
    if (position.size() != 2)
      throw InputError("--fixation requires two numbers, x and y, got {}",
                       JoinStrings(FormatNumericCells(position), " "));
    for (const double coordinate : position)
      CheckInRange(/*location=*/"", "--fixation", coordinate, {});
    options.fixation = {position[0], position[1]};
  }
  return options;
}

}  // namespace

WaveletStatistics ExecuteWaveletRequest(const WaveletRequest& request,
                                        const MapCallback& map_callback) {
  ValidateThreadCount(request.execution.thread_count);
  const WaveletAnalysisOptions options = MakeAnalysisOptions(request);
  return RunWaveletAnalysis(ReadImage(request.image_path).pixels, options,
                            request.execution.thread_count.value_or(0),
                            request.execution.stop_token, map_callback);
}

std::string FormatWaveletJson(const WaveletStatistics& statistics) {
  nlohmann::ordered_json json = {{"bound_ratio", statistics.bound_ratio},
                                 {"reconstruction_error", statistics.reconstruction_error}};
  for (const auto& [bit_depth, psnr, pixel_quantization_psnr] : statistics.quantization_results)
    json["coarse"].push_back(
        {{"bits", bit_depth}, {"psnr", psnr}, {"psnr_of_pixels", pixel_quantization_psnr}});
  for (const auto& [wavelength, orientation, variance] : statistics.bands)
    json["bands"].push_back(
        {{"wavelength", wavelength}, {"orientation", orientation}, {"variance", variance}});
  json["fault_band"] = json["bands"][statistics.defect_band_index];
  return json.dump() + '\n';
}

}  // namespace visfit
