// Tests the "discriminate" and "recover" explorations.
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/math/distributions.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

using Json = nlohmann::json;
using ::testing::HasSubstr;

std::string MakeLabeledModelToml(const std::string& label, const std::string& formula,
                                 const std::string& parameters_toml) {
  return MakeModelToml("formula", StrFormat("label = '{}'\nformula = '{}'\nparameters = {{ {} }}",
                                            label, formula, parameters_toml));
}

// Returns, for each model, the fraction of simulated experiments on the proposed stimulus that
// reject it. `simulate_mean` returns the mean response of one experiment.
std::array<double, 2> SimulateRejectionRates(
    const Json& proposal, const std::function<double(RandomStream&)>& simulate_mean) {
  constexpr int kExperimentCount = 20000;
  RandomStream random(7);
  const double sign = proposal["second"] > proposal["first"] ? 1 : -1;
  std::array<double, 2> rejection_rates{};
  for (int k = 0; k < kExperimentCount; ++k) {
    const double mean = simulate_mean(random);
    rejection_rates[0] += sign * (mean - proposal["rejects_first"].get<double>()) >= -1e-12
                              ? 1.0 / kExperimentCount
                              : 0;
    rejection_rates[1] += sign * (mean - proposal["rejects_second"].get<double>()) <= 1e-12
                              ? 1.0 / kExperimentCount
                              : 0;
  }
  return rejection_rates;
}

// Simulates each model in turn as the true model, with its single parameter drawn from a normal
// distribution with the fitted value and standard error.
void ExpectNominalSizeAndPower(
    const StudyResult& result, const Json& proposal,
    const std::function<double(int, double, RandomStream&)>& simulate_mean) {
  for (const int true_model_index : {0, 1}) {
    const ParameterResult& parameter = result.fits[true_model_index].parameters[0];
    const std::array<double, 2> rejection_rates =
        SimulateRejectionRates(proposal, [&](RandomStream& random) {
          return simulate_mean(true_model_index,
                               parameter.value + parameter.standard_error * random.SampleNormal(),
                               random);
        });
    EXPECT_LT(rejection_rates.at(true_model_index), 0.062);
    EXPECT_GT(rejection_rates.at(1 - true_model_index), 0.795);
    EXPECT_LT(rejection_rates.at(1 - true_model_index), 0.93);
  }
}

TEST(Discriminate, AchievesNominalPowerForRegression) {
  const TemporaryDirectory directory;
  const std::string study_text =
      MakeLabeledModelToml("line", "a * x", "a.start = 1") +
      MakeLabeledModelToml("bent", "a * x / (1 + x / 100)", "a.start = 1") +
      MakeCurveToml(directory.WriteFile("line.csv", SimulateCurveCsv(
                                                        40, [](double x) { return x; }, 1)),
                    "error = '1'");
  const Json proposal = RunFirstExploration(
      study_text +
      MakeExploreToml("discriminate", "stimuli.x = { from = 0, to = 18 }"))["stimuli"][0];
  const double x = proposal["stimulus"]["x"];
  EXPECT_EQ(x, 18);
  ExpectNominalSizeAndPower(
      RunFit(study_text), proposal, [&](int model_index, double a, RandomStream& random) {
        return a * x / (model_index == 0 ? 1 : 1 + x / 100) +
               random.SampleNormal() / std::sqrt(proposal["trials"].get<double>());
      });
  EXPECT_THAT(RunFirstExploration(
                  study_text +
                  MakeExploreToml("discriminate", "stimuli.x = { from = 6, to = 9 }"))["findings"]
                  .dump(),
              HasSubstr("No number of trials"));
}

TEST(Discriminate, AchievesNominalPowerForThresholdsWithinContrastLimit) {
  const TemporaryDirectory directory;
  const std::string study_text =
      MakeLabeledModelToml("steep", "g * exp(-frequency / 4)", "g.start = 100") +
      MakeLabeledModelToml("shallow", "g * exp(-frequency / 4.2)", "g.start = 100") +
      MakeThresholdsToml(
          "",
          directory.WriteFile(
              "csf.csv",
              "frequency,threshold_db,se_db\n1,-38,0.5\n2,-35.5,0.5\n3,-33.6,0.5\n4,-31.2,0.5\n"));
  const Json proposal = RunFirstExploration(
      study_text +
      MakeExploreToml("discriminate", "stimuli.frequency = { from = 1, to = 60 }"))["stimuli"][0];
  const double frequency = proposal["stimulus"]["frequency"];
  EXPECT_TRUE(frequency > 12 && frequency < 20 && proposal["contrast"] <= 1) << proposal;
  ExpectNominalSizeAndPower(
      RunFit(study_text), proposal, [&](int model_index, double gain, RandomStream& random) {
        const double d_prime = std::pow(proposal["contrast"].get<double>() * gain *
                                            std::exp(-frequency / (model_index == 0 ? 4 : 4.2)),
                                        2);
        return random.SampleBinomial(
                   proposal["trials"],
                   0.02 + 0.96 * ComputeNormalCdf(d_prime / std::sqrt(2)).GetValue()) /
               proposal["trials"].get<double>();
      });
  EXPECT_THAT(
      RunFirstExploration(
          study_text + MakeExploreToml("discriminate", "stimuli.frequency = [50, 60]"))["findings"]
          .dump(),
      HasSubstr("can be displayed"));
  EXPECT_INPUT_ERROR(RunFirstExploration(MakeModelToml("standard-observer") + MakeThresholdsToml() +
                                         MakeExploreToml("discriminate")),
                     "'stimuli' must describe");
  EXPECT_INPUT_ERROR(
      RunFirstExploration(study_text + MakeExploreToml("discriminate", "stimuli.frequncy = 3")),
      "did you mean 'frequency'");
}

TEST(Discriminate, SelectsMaxVarianceStimulusForSingleModel) {
  const TemporaryDirectory directory;
  const Json proposal = RunFirstExploration(
      MakeFormulaToml("a + b * x", "a.start = 1\nb.start = 1") +
      MakeCurveToml(directory.WriteFile("line.csv", SimulateCurveCsv(
                                                        20, [](double x) { return x; }, 1)),
                    "error = '1'") +
      MakeExploreToml("discriminate",
                      "stimuli.x = { from = -3, to = 9 }\ndraws = 2000"))["stimuli"][0];
  EXPECT_EQ(proposal["stimulus"]["x"], -3);
  EXPECT_NEAR(proposal["trials"], 6.18 / (0.05 + 7.75 * 7.75 / 166.25), 2);
}

TEST(Recover, ReportsParameterRecoveryAndModelConfusion) {
  const TemporaryDirectory directory;
  const std::string objective_toml = MakeCurveToml(
      directory.WriteFile("line.csv", SimulateCurveCsv(
                                          30, [](double x) { return 5 + 2 * x; }, 0.3)),
      "error = '0.2'");
  const std::string linear_model =
      MakeLabeledModelToml("line", "a + b * x", "a.start = 1, b.start = 1");
  const Json result =
      RunFirstExploration(linear_model +
                          MakeLabeledModelToml("parabola", "a + b * x + c * x^2",
                                               "a.start = 1, b.start = 1, c.start = 0") +
                          objective_toml + MakeExploreToml("recover", "draws = 2000"));
  // A redundant parameter lowers the AIC when a chi-square with one degree of freedom exceeds 2.
  EXPECT_NEAR(result["confusion"][1]["chosen"], 0.157, 0.025);
  EXPECT_NEAR(result["recovery"][1]["coverage"], 0.95, 0.015);
  EXPECT_EQ(result["recovery"][1]["recovered"], "yes");
  const Json product_result = RunFirstExploration(
      MakeLabeledModelToml("product", "a + b * c * x", "a.start = 1, b.start = 1, c.start = 1") +
      objective_toml + MakeExploreToml("recover"));
  EXPECT_THAT(product_result["findings"].dump(), HasSubstr("not recovered with this design: b, c"));
}

}  // namespace
}  // namespace visfit
