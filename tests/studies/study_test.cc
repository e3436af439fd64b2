#include "studies/config/study.h"

#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"

namespace visfit {
namespace {

// `model_toml` starts at line 3 of the study file.
std::shared_ptr<const Study> ParseTestStudy(const std::string& model_toml,
                                            const std::string& objective_toml = "") {
  return ParseStudy(
      MakeModelToml("standard-observer", model_toml) + MakeThresholdsToml(objective_toml), "s.toml",
      {});
}

TEST(Study, ComparisonInArgumentOfIfDoesNotMakeFormulaACondition) {
  EXPECT_TRUE(IsCondition("a > 1"));
  EXPECT_FALSE(IsCondition("if(a > 1, 2, 3)"));
  EXPECT_FALSE(IsCondition("if (abs(a) > 1, 2, 3)"));
  EXPECT_TRUE(IsCondition("if (a > 1, 2, 3) > b"));
}

TEST(Study, ParsesAllExamples) {
  for (const auto& file : std::filesystem::recursive_directory_iterator(GetExamplePath(""))) {
    if (file.path().extension() != ".toml") continue;
    EXPECT_FALSE(ReadStudy(file, {.allows_programs = true})->models.empty());
  }
}

TEST(Study, ReservesObjectiveParameterNames) {
  const TemporaryDirectory directory;
  const std::string objective_toml = MakeObjectiveToml(
      "psychometric",
      directory.WriteFile("t.csv", "level,correct,trials\n1,55,100\n2,70,100\n4,90,100\n"));
  const std::string parameters_toml = "a = { start = 2 }\nlapse = { fixed = 0.03 }";
  EXPECT_EQ(
      GetParameterResult(
          RunFit(MakeFormulaToml("1 - exp(-level / a)", parameters_toml) + objective_toml).fits[0],
          "lapse")
          .value,
      0.03);
  EXPECT_INPUT_ERROR(RunFit(MakeFormulaToml("lapse + level / a", parameters_toml) + objective_toml),
                     "parameter 'lapse' is declared by both the model and an objective");
}

TEST(Study, ReportsUnknownKeyWithLineAndSuggestion) {
  EXPECT_INPUT_ERROR(ParseTestStudy("obliqe = true"),
                     "s.toml:3: unknown key 'obliqe'; did you mean 'oblique'?");
  EXPECT_INPUT_ERROR(ParseTestStudy("", "acept = []"),
                     "s.toml:7: unknown key 'acept'; did you mean 'accept'?");
  EXPECT_INPUT_ERROR(ParseTestStudy("", "[optimiser]"),
                     "s.toml:7: unknown key 'optimiser'; did you mean 'optimizer'?");
  EXPECT_INPUT_ERROR(ParseTestStudy("", "[optimizer]\nmax_evaluation = 3"),
                     "s.toml:8: unknown key 'max_evaluation'");
  EXPECT_INPUT_ERROR(ParseTestStudy("[model.parameters]\nf0 = { strat = 3 }"),
                     "s.toml:4: unknown key 'strat'; did you mean 'start'?");
  EXPECT_INPUT_ERROR(
      ParseStudy("[[model]]\nnmae = 'psnr'\n" + MakeOpinionScoresToml("d"), "s.toml", {}),
      "s.toml:2: unknown key 'nmae'; did you mean 'name'?");
}

TEST(Study, ReportsInvalidValueWithLineAndConstraint) {
  EXPECT_INPUT_ERROR(ParseTestStudy("csf = 'HPmX'"), "s.toml:3: invalid value 'HPmX' for 'csf'");
  EXPECT_INPUT_ERROR(ParseTestStudy("oblique = 'no'"), "s.toml:3: 'oblique' must be true or false");
  EXPECT_INPUT_ERROR(ParseTestStudy("parameters.f0 = 3"),
                     "'f0' must be a table, such as { start = 1 }");
  EXPECT_INPUT_ERROR(ParseTestStudy("parameters.f0.start = nan"),
                     "start must be a number, got nan");
  EXPECT_INPUT_ERROR(ParseTestStudy("label = "), "s.toml:3:");
  EXPECT_INPUT_ERROR(ParseTestStudy("", "accept = ['rms <= 1']"),
                     "s.toml:7: in 'rms <= 1', 'rms' is not a known statistic of thresholds; did "
                     "you mean 'rms_db'?");
  for (const std::string budget : {"-1", "0"})
    EXPECT_INPUT_ERROR(ParseTestStudy("", "[optimizer]\nmax_evaluations = " + budget),
                       "max_evaluations must be in [1, ");
  EXPECT_INPUT_ERROR(ParseTestStudy("", "[optimizer]\nmax_evaluations = 1.5"),
                     "max_evaluations must be an integer, got 1.5");
  EXPECT_INPUT_ERROR(RunEvaluation(MakeModelToml("psnr")), "needs an [[objective]]");
  EXPECT_INPUT_ERROR(ParseStudy(MakeModelToml("cascad") + MakeOpinionScoresToml("d"), "s.toml", {}),
                     "s.toml:2: unknown model 'cascad'; did you mean 'cascade'?");
}

TEST(Study, ListsCompatibleModelsForMissingCapability) {
  EXPECT_INPUT_ERROR(
      ParseStudy(MakeModelToml("standard-observer") + MakeOpinionScoresToml("d"), "s.toml", {}),
      "needs a distance between images, which the model 'standard-observer' does not "
      "give; these models do: cascade, watson-solomon, psnr, ssim");
}

TEST(Study, RejectsDeepNesting) {
  std::string key = "a";
  for (int i = 0; i < 10000; ++i) key += ".a";
  EXPECT_INPUT_ERROR(ParseTestStudy(key + " = 1"), "nest deeper than the limit");
  EXPECT_INPUT_ERROR(ParseTestStudy(key + "." + key + " = 1"), "the line is longer than the limit");
}

TEST(Study, DeduplicatesLabels) {
  const auto study =
      ParseStudy(MakeModelToml("psnr") + MakeModelToml("psnr") + MakeOpinionScoresToml("a/tid/") +
                     MakeOpinionScoresToml("b/tid.csv"),
                 "s.toml", {});
  EXPECT_EQ(study->models[1].label, "psnr_2");
  EXPECT_EQ(study->objectives[0].label, "tid");
  EXPECT_EQ(study->objectives[1].label, "tid_2");
}

}  // namespace
}  // namespace visfit
