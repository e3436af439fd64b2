#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "core/math/statistics.h"
#include "datasets/image_io/image_file.h"
#include "models/gaze/wavelet_analysis.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/executor.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

struct WaveletAnalysis {
  explicit WaveletAnalysis(const EncodedImage& encoded_image,
                           const WaveletAnalysisOptions& options = {.bit_depths = {}})
      : statistics(RunWaveletAnalysis(encoded_image, options, /*thread_count=*/1, /*stop_token=*/{},
                                      [&](const std::string& name, const FloatImage& map,
                                          bool /*is_grayscale_image*/) { maps[name] = map; })) {}

  std::map<std::string, FloatImage> maps;
  WaveletStatistics statistics;
};

template <typename ContrastFunction>
EncodedImage RenderContrastImage(const ContrastFunction& compute_contrast) {
  std::vector<uint8_t> codes;
  for (int y = 0; y < 96; ++y) {
    for (int x = 0; x < 128; ++x)
      codes.push_back(static_cast<uint8_t>(128 + 100 * compute_contrast(x, y)));
  }
  return {.size = {96, 128}, .codes = codes};
}

double EvaluateSinusoid(double position, double wavelength) {
  return std::sin(2 * std::numbers::pi * position / wavelength);
}

TEST(Wavelets, StopRequestCancelsAnalysis) {
  std::stop_source stop_source;
  stop_source.request_stop();
  const EncodedImage image =
      RenderContrastImage([](int x, int /*y*/) { return EvaluateSinusoid(x, 8); });
  EXPECT_THROW(RunWaveletAnalysis(image, {}, /*thread_count=*/2, stop_source.get_token(),
                                  [](const std::string&, const FloatImage&, bool) {}),
               CancelledError);
}

TEST(Wavelets, FrameBoundRatioMatchesReference) {
  EXPECT_NEAR((WaveletFrame{12, 3}.ComputeFrameBoundRatio()), 1.023, 0.002);
  for (const auto& [orientation_count, one_voice_ratio, three_voice_ratio] :
       std::vector<std::tuple<int, double, double>>{
           {4, 6.36, 5.33}, {6, 2.31, 1.895}, {8, 1.523, 1.256}, {16, 1.193, 1.002}}) {
    EXPECT_NEAR((WaveletFrame{orientation_count, 1}.ComputeFrameBoundRatio()) / one_voice_ratio, 1,
                0.003);
    EXPECT_NEAR((WaveletFrame{orientation_count, 3}.ComputeFrameBoundRatio()) / three_voice_ratio,
                1, 0.003);
  }
}

TEST(Wavelets, ReconstructionIsExact) {
  for (const Size size : {Size{4, 4}, Size{37, 50}, Size{48, 31}, Size{64, 64}})
    EXPECT_LT(WaveletAnalysis(MakeTestImage(size, 1, 60)).statistics.reconstruction_error, 1e-5);
}

TEST(Wavelets, QuantizedCoefficientsMatchReferencePsnr) {
  REQUIRE_DATA(path, "gaze/stimuli/1001.jpg");
  const WaveletAnalysis analysis(ReadImage(path).pixels, {.downsampling_factor = 4});
  const std::array<std::array<double, 2>, 3> expected_psnrs = {
      {{38.4, 34.9}, {29.8, 29.1}, {21.6, 22.9}}};
  for (size_t k = 0; k < expected_psnrs.size(); ++k) {
    EXPECT_NEAR(analysis.statistics.quantization_results[k].coefficient_psnr,
                expected_psnrs.at(k)[0], 0.1);
    EXPECT_NEAR(analysis.statistics.quantization_results[k].pixel_psnr, expected_psnrs.at(k)[1],
                0.1);
  }
}

TEST(Wavelets, EdgeMapPeaksAtStepEdge) {
  const WaveletAnalysis edge_analysis(
      RenderContrastImage([](int x, int /*y*/) { return x < 50 ? -1 : 1; }));
  for (const char* map_name : {"edges-2.5px", "edges-4.0px", "edges-16.0px"}) {
    const auto row = edge_analysis.maps.at(map_name).GetSamples().subspan(25, 60);
    EXPECT_NEAR(25 + (std::ranges::max_element(row) - row.begin()), 49.5, 1) << map_name;
  }
}

TEST(Wavelets, GratingMaximizesNearestOrientationBand) {
  // The bars are oriented 34 degrees counterclockwise from vertical.
  const WaveletAnalysis grating_analysis(RenderContrastImage(
      [](int x, int y) { return EvaluateSinusoid(x * std::cos(0.6) - y * std::sin(0.6), 9); }));
  for (const auto& [name, map] : grating_analysis.maps) {
    if (name.starts_with("orientation")) {
      EXPECT_LE(map(48, 64), grating_analysis.maps.at("orientation-30deg")(48, 64)) << name;
    }
  }
  EXPECT_EQ(
      grating_analysis.statistics.bands[grating_analysis.statistics.defect_band_index].orientation,
      30);
}

TEST(Wavelets, TextureMapsSeparateTwoScales) {
  const WaveletAnalysis analysis(
      RenderContrastImage([](int x, int y) { return EvaluateSinusoid(y, x < 64 ? 4 : 8); }));
  // The filter gains imply that a grating one octave lower retains 0.34 of the energy.
  EXPECT_NEAR(analysis.maps.at("texture-4.0px")(48, 96) / analysis.maps.at("texture-4.0px")(48, 32),
              0.34, 0.02);
  EXPECT_GT(analysis.maps.at("texture-8.0px")(48, 96),
            10 * analysis.maps.at("texture-8.0px")(48, 32));
}

TEST(Wavelets, DefectMapLocatesGapInGrating) {
  const WaveletAnalysis analysis(RenderContrastImage(
      [](int x, int y) { return std::hypot(x - 80, y - 30) < 6 ? 0 : EvaluateSinusoid(x, 8); }));
  const auto defect_samples = analysis.maps.at("faults").GetSamples();
  const double median = ComputeQuantile({defect_samples.begin(), defect_samples.end()}, 0.5);
  const auto outlier_index =
      std::ranges::max_element(defect_samples, {}, [&](float x) { return std::abs(x - median); }) -
      defect_samples.begin();
  EXPECT_NEAR(outlier_index % 128, 80, 2);
  EXPECT_NEAR(std::floor(static_cast<double>(outlier_index) / 128), 30, 2);
}

TEST(Wavelets, FoveationPreservesDetailOnlyNearFixation) {
  const WaveletAnalysis analysis(
      RenderContrastImage([](int /*x*/, int y) { return EvaluateSinusoid(y + 1, 4); }),
      {.bit_depths = {}, .pixels_per_degree = 150, .fixation = {{0, 48}}});
  const FloatImage& foveated_image = analysis.maps.at("foveated");
  EXPECT_GT(foveated_image(48, 12) - foveated_image(50, 12),
            1.5 * (foveated_image(48, 112) - foveated_image(50, 112)));
}

TEST(Wavelets, CascadeStageGradientMatchesFiniteDifferences) {
  const TemporaryDirectory directory;
  const std::string objective_text = MakeOpinionScoresToml(directory.WriteQualityDataset(2, 3));
  const auto evaluate_fit = [&](double exponent) {
    return RunEvaluation(
               MakeModelToml("cascade",
                             StrFormat("stages = ['contrast', "
                                       "'wavelets']\nparameters.'wavelets.exponent'.start = {}",
                                       exponent)) +
                   objective_text,
               {.computes_gradient = true})
        .fits[0];
  };
  const double derivative =
      GetParameterResult(evaluate_fit(0.5), "wavelets.exponent").cost_derivative;
  EXPECT_NEAR(derivative / ((evaluate_fit(0.52).cost - evaluate_fit(0.48).cost) / 0.04), 1, 0.02);
}

}  // namespace
}  // namespace visfit
