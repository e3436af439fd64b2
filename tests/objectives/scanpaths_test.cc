#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>

#include "datasets/image_io/encoders.h"
#include "models/gaze/stable_distribution.h"
#include "reports/document/methods_paragraph.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/files.h"
#include "visfit/core/format.h"
#include "visfit/core/random.h"

namespace visfit {
namespace {

// Provides fixations on images of two sizes, only one of which is a multiple of the 8-pixel cell
// size.
class ScanpathTest : public ::testing::Test {
 protected:
  struct FixationRecord {
    int image_index, observer_id, fixation_index;
    double x, y;
  };

  ScanpathTest() {
    RandomStream random(1);
    for (int image_index = 0; image_index < 6; ++image_index) {
      const Size size = GetImageSize(image_index);
      directory.WriteFile(StrFormat("{}.png", image_index), MakeTestImage(size, image_index));
      for (int observer_id = 0; observer_id < 4; ++observer_id) {
        for (int fixation_index = 0; fixation_index < 6; ++fixation_index)
          fixations.push_back({image_index, observer_id, fixation_index,
                               size.column_count * (0.2 + 0.6 * random.SampleUniform()),
                               size.row_count * random.SampleUniform()});
      }
    }
  }

  static Size GetImageSize(int image_index) {
    return image_index % 2 == 0 ? Size{96, 128} : Size{75, 101};
  }

  std::string MakeObjectiveConfig(
      const std::string& extra_config = "",
      const std::function<std::string(const FixationRecord&)>& format_row = FormatDefaultRow,
      const std::string& header = "image,observer,index,x,y") const {
    std::string table = header + '\n';
    for (const FixationRecord& fixation : fixations) table += format_row(fixation) + '\n';
    return MakeObjectiveToml("scanpaths", directory.WriteFile("fixations.csv", table),
                             extra_config);
  }
  static std::string FormatDefaultRow(const FixationRecord& fixation) {
    return StrFormat("{},{},{},{},{}", fixation.image_index, fixation.observer_id,
                     fixation.fixation_index, fixation.x, fixation.y);
  }
  static double ComputeBitsPerFixation(const std::string& study) {
    return GetFirstObjectiveStatistic(RunEvaluation(study), "bits_per_fixation");
  }

  TemporaryDirectory directory;
  std::vector<FixationRecord> fixations;
};

TEST_F(ScanpathTest, KernelsMatchReferenceImplementation) {
  const auto evaluate_gaussian = [](double r, double sigma) {
    return std::exp(-r * r / (2 * sigma * sigma));
  };
  const std::vector<std::pair<std::string, std::function<double(double)>>> kernels = {
      {"'none'", [](double /*r*/) { return 1; }},
      {"'gaussian'", [&](double r) { return evaluate_gaussian(r, 150); }},
      {"'exponential'", [](double r) { return std::exp(-r / 100); }},
      {"'planar-cauchy'", [](double r) { return std::pow(1 + r * r / 6400, -1.5); }},
      {"'line-cauchy'", [](double r) { return 1 / (900 + r * r); }},
      {"'two-gaussians'",
       [&](double r) {
         return 0.25 * evaluate_gaussian(r, 30) / 900 + 0.75 * evaluate_gaussian(r, 220) / 48400;
       }},
      {"'gamma'", [](double r) { return std::pow(std::max(r, 4.0), -1.2) * std::exp(-r / 500); }},
      {"'stable'\nparameters = { 'step.alpha'.start = 1, 'step.scale'.start = 20 }",
       [](double r) { return std::pow(400 + std::max(r * r, 16.0), -1.5); }}};
  for (const auto& [name, kernel] : kernels) {
    double bits = 0;
    for (size_t k = 1; k < fixations.size(); ++k) {
      if (fixations[k].fixation_index == 0) continue;
      const Size size = GetImageSize(fixations[k].image_index);
      const Size grid_size = fixations[k].image_index % 2 == 0 ? Size{12, 16} : Size{9, 13};
      const auto get_row_index = [&](const FixationRecord& fixation) {
        return std::floor(fixation.y * grid_size.row_count / size.row_count);
      };
      const auto get_column_index = [&](const FixationRecord& fixation) {
        return std::floor(fixation.x * grid_size.column_count / size.column_count);
      };
      const auto evaluate_kernel = [&, &kernel = kernel](double r, double c) {
        return kernel(8 * std::hypot(r - get_row_index(fixations[k - 1]),
                                     c - get_column_index(fixations[k - 1])));
      };
      double mean_kernel_value = 0;
      for (int r = 0; r < grid_size.row_count; ++r) {
        for (int c = 0; c < grid_size.column_count; ++c)
          mean_kernel_value += evaluate_kernel(r, c) / static_cast<double>(grid_size.GetArea());
      }
      // The 6 images and 4 observers, with 5 saccades each, yield 120 scored fixations.
      bits +=
          std::log2(evaluate_kernel(get_row_index(fixations[k]), get_column_index(fixations[k])) /
                    mean_kernel_value) /
          120;
    }
    const std::string study =
        MakeModelToml("scanpath", "saliency = 'none'\nkernel = " + name) + MakeObjectiveConfig();
    ForEachSimdTarget(
        [&, &name = name] { EXPECT_NEAR(ComputeBitsPerFixation(study), bits, 1e-5) << name; });
  }
}

TEST_F(ScanpathTest, MethodsParagraphReportsMaximumLikelihood) {
  const StudyResult result = RunFit(
      MakeModelToml("scanpath", "saliency = 'none'\nkernel = 'gaussian'") + MakeObjectiveConfig());
  EXPECT_THAT(FormatMethodsParagraph(result.fits[0], result.visfit_version),
              testing::HasSubstr("by maximum likelihood"));
}

TEST_F(ScanpathTest, GradientMatchesFiniteDifferences) {
  const std::string objective_config = MakeObjectiveConfig();
  for (const std::string model_config :
       {"saliency = 'weighted'\norientations = 4\nvoices = 1\nwith = "
        "['centre', 'direction', 'foveation', 'return']",
        "kernel = 'stable'", "kernel = 'two-gaussians'"}) {
    const FitResult fit = RunEvaluation(MakeModelToml("scanpath", model_config) + objective_config,
                                        {.computes_gradient = true})
                              .fits[0];
    for (const ParameterResult& parameter : fit.parameters) {
      const double step = 0.01 * (parameter.kind == ParameterKind::kReal ? 1 : parameter.value);
      const auto evaluate_cost = [&](double value) {
        return RunEvaluation(
                   MakeModelToml("scanpath", StrFormat("{}\nparameters.'{}'.start = {}",
                                                       model_config, parameter.name, value)) +
                   objective_config)
            .fits[0]
            .cost;
      };
      EXPECT_NEAR(
          parameter.cost_derivative * step,
          (evaluate_cost(parameter.value + step) - evaluate_cost(parameter.value - step)) / 2,
          1e-4 + 0.01 * std::abs(parameter.cost_derivative * step))
          << parameter.name;
    }
  }
}

TEST_F(ScanpathTest, ScoreIsIndependentOfCoordinateOrigin) {
  const std::string model = MakeModelToml("scanpath", "orientations = 4\nvoices = 1");
  const double bits = ComputeBitsPerFixation(model + MakeObjectiveConfig());
  const auto score_transformed_fixations =
      [&](const std::string& coordinate_config,
          const std::function<std::pair<double, double>(const FixationRecord&, Size)>& transform) {
        return ComputeBitsPerFixation(
            model + MakeObjectiveConfig(
                        coordinate_config,
                        [&](const FixationRecord& fixation) {
                          const auto [x, y] =
                              transform(fixation, GetImageSize(fixation.image_index));
                          return StrFormat("{}.png,S{},{},{}", fixation.image_index,
                                           fixation.observer_id, x, y);
                        },
                        "Picture,Subject,Fix X (px),Fix Y (px)"));
      };
  EXPECT_EQ(score_transformed_fixations("first_pixel = 1",
                                        [](const FixationRecord& fixation, Size /*size*/) {
                                          return std::pair(fixation.x + 0.5, fixation.y + 0.5);
                                        }),
            bits);
  EXPECT_EQ(score_transformed_fixations("origin = 'bottom-left'",
                                        [](const FixationRecord& fixation, Size size) {
                                          return std::pair(fixation.x, size.row_count - fixation.y);
                                        }),
            bits);
  EXPECT_EQ(score_transformed_fixations("screen = [800, 600]",
                                        [](const FixationRecord& fixation, Size size) {
                                          return std::pair(
                                              fixation.x + 400 - size.column_count / 2.0,
                                              fixation.y + 300 - size.row_count / 2.0);
                                        }),
            bits);
  const auto to_centered_coordinates = [](const FixationRecord& fixation, Size size) {
    return std::pair(fixation.x - size.column_count / 2.0, size.row_count / 2.0 - fixation.y);
  };
  EXPECT_EQ(score_transformed_fixations("origin = 'centre'", to_centered_coordinates), bits);
  EXPECT_INPUT_ERROR(score_transformed_fixations("", to_centered_coordinates),
                     "are outside their images");
  EXPECT_INPUT_ERROR(score_transformed_fixations("",
                                                 [](const FixationRecord& fixation, Size size) {
                                                   return std::pair(fixation.x / size.column_count,
                                                                    fixation.y / size.row_count);
                                                 }),
                     "not in pixels");
  EXPECT_EQ(ComputeBitsPerFixation(model + MakeObjectiveConfig(
                                               "",
                                               [](const FixationRecord& fixation) {
                                                 return StrFormat("{},{},{},{}",
                                                                  fixation.image_index,
                                                                  fixation.fixation_index,
                                                                  fixation.x, fixation.y);
                                               },
                                               "image,index,x,y")),
            bits);
  std::ranges::reverse(fixations);
  EXPECT_NEAR(ComputeBitsPerFixation(model + MakeObjectiveConfig()), bits, 1e-12);
}

TEST_F(ScanpathTest, OffImageFixationIsCountedAndSplitsScanpath) {
  fixations[2].x = -3;
  fixations[11].y = 1000;
  const StudyResult result =
      RunEvaluation(MakeModelToml("scanpath", "saliency = 'none'") + MakeObjectiveConfig());
  EXPECT_EQ(GetFirstObjectiveStatistic(result, "off_image"), 2);
  EXPECT_EQ(GetFirstObjectiveStatistic(result, "count"), 117);
  fixations[0].image_index = 9;
  EXPECT_INPUT_ERROR(RunEvaluation(MakeModelToml("scanpath") + MakeObjectiveConfig()),
                     "no image '9'");
}

// The maps are nonzero only in their central half, which contains all fixations.
TEST_F(ScanpathTest, UsesUserSuppliedSaliencyMaps) {
  std::filesystem::create_directory(directory / "maps");
  for (int image_index = 0; image_index < 6; image_index += 2)
    directory.WriteFile(
        StrFormat("maps/{}.png", image_index),
        EncodedImage{.size = {1, 4}, .codes = std::vector<uint8_t>{0, 200, 200, 0}});
  for (FixationRecord& fixation : fixations) fixation.x = 33 + fixation.x / 3;
  const std::string model = MakeModelToml(
      "scanpath",
      StrFormat("kernel = 'none'\nmaps = '{}'\nparameters.'saliency.exponent'.start = 1",
                directory / "maps"));
  const StudyResult result =
      RunEvaluation(model + MakeObjectiveConfig("where = 'image == 0 or image == 4'"));
  EXPECT_NEAR(GetFirstObjectiveStatistic(result, "bits_per_fixation"), std::log2(2.01 / 1.01),
              1e-5);
  EXPECT_NEAR(GetFirstObjectiveStatistic(result, "auc"), 0.75, 1e-6);
  EXPECT_NEAR(GetFirstObjectiveStatistic(result, "nss"), 1, 1e-4);
  EXPECT_INPUT_ERROR(RunEvaluation(model + MakeObjectiveConfig()), "no image '1'");
}

// The step length depends on the image, so the scanpaths of one image have correlated errors.
TEST_F(ScanpathTest, StandardErrorsAreClusteredByImage) {
  RandomStream random(2);
  for (size_t k = 0; k < fixations.size(); ++k) {
    const double sigma = fixations[k].image_index < 3 ? 3 : 9;
    fixations[k].x = (fixations[k].fixation_index == 0 ? 50 : fixations[k - 1].x) +
                     sigma * random.SampleNormal();
    fixations[k].y = (fixations[k].fixation_index == 0 ? 40 : fixations[k - 1].y) +
                     sigma * random.SampleNormal();
  }
  const auto fit_step_scale = [&](const std::string& extra_config) {
    return GetParameterResult(
        RunFit(MakeModelToml("scanpath", "saliency = 'none'\nkernel = 'gaussian'") +
               MakeObjectiveConfig("cell = 2\n" + extra_config) + "[optimizer]\nname = 'l-bfgs'\n")
            .fits[0],
        "step.scale");
  };
  const ParameterResult unclustered_estimate = fit_step_scale("cluster = 'none'");
  EXPECT_NEAR(unclustered_estimate.value, 6.7, 1);
  EXPECT_NEAR(unclustered_estimate.standard_error / unclustered_estimate.value,
              1 / std::sqrt(4 * 120), 0.005);
  const ParameterResult clustered_estimate = fit_step_scale("");
  EXPECT_GT(clustered_estimate.standard_error, 2.5 * unclustered_estimate.standard_error);
  const StudyResult profile_result =
      RunExplorations(MakeModelToml("scanpath", "saliency = 'none'\nkernel = 'gaussian'") +
                      MakeObjectiveConfig("cell = 2") +
                      "[optimizer]\nname = 'l-bfgs'\n[[explore]]\nmethod = 'profile'\n");
  const Statistic interval = profile_result.fits[0].explorations[0].parameter_intervals[0];
  EXPECT_NEAR((interval.upper - interval.lower) /
                  (clustered_estimate.interval_upper - clustered_estimate.interval_lower),
              1, 0.3);
}

TEST_F(ScanpathTest, DroppedRowSplitsScanpathWithoutIndexColumn) {
  fixations[2].x = kNaN;
  const auto format_row = [](const FixationRecord& fixation) {
    return StrFormat("C:\\stim\\{}.PNG,{},{},{},{}", fixation.image_index, fixation.observer_id,
                     fixation.fixation_index, fixation.x, fixation.y);
  };
  const auto count_fixations = [&](const std::string& extra_config) {
    return GetFirstObjectiveStatistic(
        RunEvaluation(MakeModelToml("scanpath", "saliency = 'none'") +
                      MakeObjectiveConfig(extra_config, format_row, "image,observer,k,x,y")),
        "count");
  };
  EXPECT_EQ(count_fixations(""), 118);
  EXPECT_EQ(count_fixations("where = 'k != 4'"), 70);
}

TEST_F(ScanpathTest, RejectsNegativeMapsAndNonPixelCoordinates) {
  std::filesystem::create_directory(directory / "maps");
  directory.WriteFile("maps/0.pfm", EncodePfm(FloatImage::FromFunction(
                                        {4, 4}, [](int row, int) { return row - 1.5; })));
  EXPECT_INPUT_ERROR(
      RunEvaluation(MakeModelToml("scanpath", StrFormat("maps = '{}'", directory / "maps")) +
                    MakeObjectiveConfig("where = 'image == 0'")),
      "must be a density");
  for (FixationRecord& fixation : fixations)
    fixation = {fixation.image_index, fixation.observer_id, fixation.fixation_index,
                fixation.x / 24, fixation.y / 24};
  EXPECT_INPUT_ERROR(RunEvaluation(MakeModelToml("scanpath") + MakeObjectiveConfig()),
                     "not in pixels");
}

TEST_F(ScanpathTest, SaliencyExponentIsUnidentifiedForUniformImages) {
  for (int image_index = 0; image_index < 6; ++image_index)
    directory.WriteFile(StrFormat("{}.png", image_index),
                        MakeUniformImage(GetImageSize(image_index), 90));
  const StudyResult result = RunFit(MakeModelToml("scanpath", "kernel = 'gaussian'") +
                                    MakeObjectiveConfig() + "[optimizer]\nname = 'l-bfgs'\n");
  EXPECT_FALSE(GetParameterResult(result.fits[0], "saliency.exponent").standard_error > 0);
}

TEST(StableDistribution, MatchesClosedForms) {
  for (const double r : {0.01, 0.5, 4.0}) {
    EXPECT_NEAR(ComputeLogStableDensity(1, {std::log(r)})[0][0], -1.5 * std::log1p(r * r), 1e-8);
    EXPECT_NEAR(ComputeLogStableDensity(2, {std::log(r)})[0][0], -r * r / 4 - std::numbers::ln2,
                1e-8);
  }
  EXPECT_NEAR(ComputeLogStableDensity(0.3, {std::log(1e-7)})[0][0],
              std::lgamma(2 / 0.3) - std::log(0.3), 1e-4);
}

// The expected values were computed independently of visfit, on all 300 images.
TEST(Scanpaths, GammaKernelWithGaborEnergyMatchesReferenceScore) {
  REQUIRE_DATA(directory, "gaze");
  const StudyResult result = RunEvaluation(
      MakeModelToml("scanpath",
                    "parameters = { 'step.shape'.start = 0.8, 'step.scale'.start = 890, "
                    "'saliency.exponent'.start = 0.48 }") +
      MakeObjectiveToml("scanpaths", directory.string(),
                        "first_pixel = 1\nwhere = 'image != 2 * floor(image / 2)'"));
  EXPECT_EQ(GetFirstObjectiveStatistic(result, "count"), 18573);
  EXPECT_NEAR(GetFirstObjectiveStatistic(result, "bits_per_fixation"), 1.716, 0.01);
}

TEST(RandomWalk, SearchMatchesReferenceEfficiencies) {
  const nlohmann::json points =
      RunFirstExploration(ReadTextFile(GetExamplePath("search.toml"), 1 << 20))["points"];
  const std::array<std::array<double, 2>, 6> expected_efficiencies = {{{2.530, 1.813},
                                                                       {5.186, 1.172},
                                                                       {6.804, 0.589},
                                                                       {6.726, 0.467},
                                                                       {4.412, 0.110},
                                                                       {2.397, 0.026}}};
  for (size_t k = 0; k < expected_efficiencies.size(); ++k) {
    EXPECT_NEAR(points[k]["statistics"]["efficiency_revisitable"], expected_efficiencies.at(k)[0],
                6e-4);
    EXPECT_NEAR(points[k]["statistics"]["efficiency_consumed"], expected_efficiencies.at(k)[1],
                6e-4);
  }
}

// The reference medians come from a different sample of 200 fields.
TEST(RandomWalk, RelaxationMatchesReferenceTimes) {
  const auto evaluate_at = [](double contrast, int field_count) {
    return RunEvaluation(
        MakeModelToml("walk", StrFormat("steps = 'cauchy'\nparameters = {{ scale.start = "
                                        "2.0106, 'field.contrast'.fixed = {} }}",
                                        contrast)) +
        StrFormat("[[objective]]\nkind = 'relaxation'\nfields = {}\n", field_count));
  };
  const StudyResult uniform_result = evaluate_at(0, 1);
  EXPECT_NEAR(GetFirstObjectiveStatistic(uniform_result, "tau"), 20.26, 0.02);
  EXPECT_NEAR(GetFirstObjectiveStatistic(uniform_result, "tau_gaussian"), 20.26, 0.02);
  const StudyResult random_field_result = evaluate_at(1, 200);
  EXPECT_NEAR(GetFirstObjectiveStatistic(random_field_result, "tau") / 27, 1, 0.1);
  EXPECT_NEAR(GetFirstObjectiveStatistic(random_field_result, "tau_gaussian") / 45, 1, 0.2);
  EXPECT_NEAR(GetFirstObjectiveStatistic(random_field_result, "share_faster"), 0.84, 0.09);
}

}  // namespace
}  // namespace visfit
