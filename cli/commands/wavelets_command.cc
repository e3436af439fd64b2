#include "cli/commands/wavelets_command.h"

#include <algorithm>
#include <cmath>

#include "cli/run/study_outputs.h"
#include "cli/run/wavelet_request.h"
#include "core/base/text.h"
#include "core/io/directory.h"
#include "core/io/output_file.h"
#include "datasets/image_io/encoders.h"
#include "reports/document/formatting.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

WaveletRequest MakeWaveletRequest(const Arguments& arguments) {
  return {.image_path = arguments.positional_arguments[0],
          .orientation_count = arguments.orientation_count,
          .scales_per_octave = arguments.scales_per_octave,
          .downsampling_factor = arguments.downsampling_factor,
          .bit_depths = arguments.bit_depths,
          .fixation_position = arguments.fixation_position,
          .pixels_per_degree = arguments.pixels_per_degree,
          .execution = {.thread_count = arguments.thread_count}};
}

// Encodes `map` as an 8-bit grayscale PNG. White is 1 if `is_image` is set, and otherwise the
// maximum of `map`.
std::string EncodeMapAsPng(const FloatImage& map, bool is_image) {
  const double white_level = is_image ? 1 : std::max(std::ranges::max(map.GetSamples()), 1e-6F);
  std::vector<uint8_t> pixel_values(map.size().GetArea());
  std::ranges::transform(map.GetSamples(), pixel_values.begin(), [&](float x) {
    return std::lround(255 * std::clamp(x / white_level, 0.0, 1.0));
  });
  return EncodePng(map.size(), /*channel_count=*/1, pixel_values);
}

std::string FormatWaveletSummary(const WaveletStatistics& statistics) {
  TextTable table = {{"bits", "PSNR, coefficients quantized (dB)", "PSNR, pixels quantized (dB)"}};
  for (const auto& [bit_depth, coefficient_psnr, pixel_psnr] : statistics.quantization_results)
    table.push_back({std::to_string(bit_depth), FormatNumber(coefficient_psnr, 3),
                     FormatNumber(pixel_psnr, 3)});
  const auto& defect_band = statistics.bands[statistics.defect_band_index];
  return StrFormat(
      "Frame bound ratio B/A: {}. Maximum reconstruction error: {} (white is 1).\n"
      "Defect detection band: wavelength {} px, orientation {} degrees.\n\n{}",
      FormatNumber(statistics.bound_ratio, 4), FormatNumber(statistics.reconstruction_error, 1),
      FormatNumber(defect_band.wavelength, 3), FormatNumber(defect_band.orientation, 3),
      FormatAlignedTable(table));
}

}  // namespace

void RunWaveletsCommand(const Arguments& arguments, const CommandLineContext& context) {
  const fs::path output_directory = arguments.output_path.value_or(
      fs::path(arguments.positional_arguments[0]).stem().string() + "-wavelets");
  if (!arguments.force && fs::exists(output_directory) && !fs::is_empty(output_directory))
    throw InputError(
        "{} exists and is not empty; choose another --out, or write into it with --force",
        output_directory.string());
  for (const fs::path& path : ListFiles(output_directory, {{".json", ".pfm", ".png"}}))
    RequireWritable(path);
  int64_t image_count = 0;
  const WaveletStatistics statistics = ExecuteWaveletRequest(
      MakeWaveletRequest(arguments),
      [&](const std::string& name, const FloatImage& map, bool is_image) {
        const fs::path path =
            output_directory / (name + (arguments.write_floats ? ".pfm" : ".png"));
        PrepareOutputFile(path, /*force=*/true);
        WriteFileAtomically(
            path, arguments.write_floats ? EncodePfm(map) : EncodeMapAsPng(map, is_image));
        ++image_count;
      });
  const std::string statistics_json = FormatWaveletJson(statistics);
  WriteFileAtomically(output_directory / "figures.json", statistics_json);
  context.error_stream << StrFormat("Wrote {} and figures.json to {}\n",
                                    FormatCount(image_count, "image"), output_directory.string());
  context.output_stream << (arguments.print_json ? statistics_json
                                                 : FormatWaveletSummary(statistics));
}

}  // namespace visfit
