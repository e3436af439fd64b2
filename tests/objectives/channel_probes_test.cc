#include <cmath>

#include "core/math/mutual_information.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/format.h"
#include "visfit/core/operations.h"
#include "visfit/models/capabilities.h"
#include "visfit/objectives/objective.h"

namespace visfit {
namespace {

// Returns the estimated mutual information of a correlated Gaussian sample, in bits. y is passed
// through exp(), a monotonic transform that leaves the information unchanged.
double EstimateMutualInformation(double correlation, int sample_count, uint64_t seed) {
  RandomStream random(seed);
  std::vector<float> x;
  std::vector<float> y;
  for (int i = 0; i < sample_count; ++i) {
    x.push_back(static_cast<float>(random.SampleNormal()));
    y.push_back(static_cast<float>(
        std::exp(correlation * x.back() +
                 std::sqrt(1 - correlation * correlation) * random.SampleNormal())));
  }
  const RankBins x_bins(x, random);
  return ComputeMutualInformation(x_bins, RankBins(y, random));
}

TEST(MutualInformation, MatchesBivariateGaussianFormula) {
  for (const double correlation : {0.0, 0.5, 0.8}) {
    const double expected_bits = -0.5 * std::log2(1 - correlation * correlation);
    double mean_bits = 0;
    for (int seed = 0; seed < 10; ++seed)
      mean_bits += EstimateMutualInformation(correlation, 20000, seed) / 10;
    RecordProperty(StrFormat("bits_at_{}", correlation), StrFormat("{:.4f}", mean_bits));
    EXPECT_NEAR(mean_bits, expected_bits, std::max(0.01, 0.05 * expected_bits));
  }
}

TEST(MutualInformation, IsZeroForConstantResponses) {
  RandomStream random(1);
  const std::vector<float> zeros(20000);
  const RankBins x_bins(zeros, random);
  EXPECT_NEAR(ComputeMutualInformation(x_bins, RankBins(zeros, random)), 0, 0.005);
}

TEST(Redundancy, ComputesMeanAndIntervalOverImageDirectory) {
  const TemporaryDirectory directory;
  for (const unsigned scene_index : {1, 2, 3})
    directory.WriteFile(StrFormat("{}.png", scene_index), MakeTestImage({110, 120}, scene_index));
  directory.WriteFile("notes.txt", "not an image");
  const std::string objective_config = MakeObjectiveToml("redundancy", directory / "");
  const StudyResult result = RunEvaluation(MakeModelToml("cascade") + objective_config);
  const ObjectiveResult& objective_result = result.fits[0].objectives[0];
  const Statistic& bits = objective_result.fit_statistics.statistics[0];
  EXPECT_TRUE(bits.lower < bits.value && bits.value < bits.upper);
  // The reference sensor has 27 pairs: 8 spatial, 3 across orientations and 16 across scales.
  EXPECT_NEAR(27 * bits.value,
              8 * objective_result.fit_statistics["bits_space"] +
                  3 * objective_result.fit_statistics["bits_orientation"] +
                  16 * objective_result.fit_statistics["bits_scale"],
              1e-9);
  EXPECT_GT(objective_result.fit_statistics["bits_orientation"],
            objective_result.fit_statistics["bits_scale"]);
  EXPECT_EQ(objective_result.charts.size(), 1);
  EXPECT_EQ(result.file_checksums.size(), 3);
  EXPECT_EQ(GetFirstObjectiveStatistic(
                RunEvaluation(MakeModelToml("cascade") + objective_config, {}, 1), "bits"),
            bits.value);

  EXPECT_INPUT_ERROR(RunEvaluation(MakeModelToml("ssim") + objective_config),
                     "needs the responses of tuned sensors");
  directory.WriteFile("4.png", MakeTestImage({40, 40}, 4));
  EXPECT_INPUT_ERROR(RunEvaluation(MakeModelToml("cascade") + objective_config),
                     "4.png: the image is too small");
  const TemporaryDirectory empty_directory;
  EXPECT_INPUT_ERROR(RunEvaluation(MakeModelToml("cascade") +
                                   MakeObjectiveToml("redundancy", empty_directory / "")),
                     "has no images");
}

// A model with one channel at each integer frequency from 1 c/deg. The response of each channel is
// the luminance.
class LuminanceSensors final : public ModelBase<TunedSensors> {
 public:
  explicit LuminanceSensors(int channel_count) : channel_count_(channel_count) {}

  std::vector<ChannelResponse> ComputeChannelResponses(
      Tape& tape, const CalibratedImage& image, const ParameterValues& /*p*/) const override {
    std::vector<ChannelResponse> channels;
    channels.reserve(channel_count_);
    for (int k = 0; k < channel_count_; ++k)
      channels.push_back({k + 1.0, 0, 1, ComputeLuminance(tape, image, 100)});
    return channels;
  }

 private:
  int channel_count_;
};

TEST(Redundancy, IncludesEveryChannelOrRejectsTheModel) {
  const TemporaryDirectory directory;
  directory.WriteFile("1.png", MakeTestImage({60, 60}, 1));
  ConfigTable config;
  const DataSearchPath search_path({""});
  const auto objective =
      MakeBuiltinObjectives()
          .GetEntry("redundancy")
          .make_loader(config)
          .load_objective({directory / "", {}, search_path, GetSerialExecutor()});
  const auto compute_statistics = [&](int channel_count) {
    const LuminanceSensors model(channel_count);
    const ParameterSet parameters;
    const ParameterValues values({}, 0);
    const auto probe = objective->MakeCostFunction({model, parameters, "", {0}});
    return probe->ComputeStatistics(
        {&values, 1},
        probe->EvaluateCost({&values, 1}, Derivatives::kNone, GetSerialExecutor()).outputs, 0);
  };
  // 100 channels produce 8 spatial pairs and 99 pairs across scales.
  const FitStatistics statistics = compute_statistics(100);
  EXPECT_NEAR(107 * statistics["bits"],
              8 * statistics["bits_space"] + 99 * statistics["bits_scale"], 1e-9);
  EXPECT_INPUT_ERROR(compute_statistics(257), "channel count must be in [1, 256], got 257");
}

TEST(ContrastResponse, IsLinearWithoutNormalizationAndSaturatesWithIt) {
  const std::string objective_config =
      "[[objective]]\nkind = 'contrast-response'\nbackground_frequencies = [3, "
      "12]\nbackground_orientations = [0, 90]\nbackground_contrasts = 0.2\n";
  const StudyResult linear_result =
      RunEvaluation(MakeModelToml("cascade", "stages = []\ncortex = 'linear'") + objective_config);
  EXPECT_NEAR(GetFirstObjectiveStatistic(linear_result, "response_slope"), 1, 1e-3);
  const StudyResult normalized_result = RunEvaluation(
      MakeModelToml("cascade", "stages = []\nparameters.'cortex.semisaturation.3'.fixed = 1e-3") +
      objective_config);
  EXPECT_LT(GetFirstObjectiveStatistic(normalized_result, "response_slope"), 0.5);
  EXPECT_GT(GetFirstObjectiveStatistic(normalized_result, "fall_alike"),
            GetFirstObjectiveStatistic(linear_result, "fall_alike"));
  EXPECT_GT(GetFirstObjectiveStatistic(normalized_result, "selectivity"), 0);
  EXPECT_EQ(normalized_result.fits[0].objectives[0].charts.size(), 2);
  EXPECT_EQ(normalized_result.fits[0].objectives[0].thumbnails.size(), 5);
  EXPECT_INPUT_ERROR(
      RunEvaluation(MakeModelToml("cascade") +
                    "[[objective]]\nkind = 'contrast-response'\nbackground_contrasts = 20"),
      "background_contrasts must be in [0.001, 0.5], got 20");
}

// The expected values were computed with piq 0.8.0.
TEST(Gmsd, MatchesReferenceCorrelationsOnTid2008) {
  REQUIRE_DATA(tid_directory, "tid2008");
  const StudyResult result =
      RunEvaluation(MakeModelToml("gmsd") + MakeOpinionScoresToml(tid_directory.string()));
  EXPECT_NEAR(GetFirstObjectiveStatistic(result, "pearson_raw"), 0.899, 5e-4);
  EXPECT_NEAR(GetFirstObjectiveStatistic(result, "spearman"), 0.890, 5e-4);
}

}  // namespace
}  // namespace visfit
