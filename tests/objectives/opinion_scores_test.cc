#include <cmath>

#include "core/math/statistics.h"
#include "studies/fitting/fit_problem.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

class OpinionScoresTest : public testing::Test {
 protected:
  // Evaluates three noisy versions of one image, in order of increasing noise.
  StudyResult EvaluateWithScores(const std::string& column, const std::array<double, 3>& scores) {
    std::string table = "reference,distorted," + column + "\n";
    for (int i = 0; i < 3; ++i) table += StrFormat("r0.png,d0_{}.png,{}\n", i + 1, scores.at(i));
    return RunEvaluation(
        MakeModelToml("psnr") +
        MakeOpinionScoresToml(directory_.WriteFile("t.csv", table), "accept = 'pearson > 0.5'"));
  }

  TemporaryDirectory directory_;
  std::string table_path_ = directory_.WriteQualityDataset(6, 5);
};

TEST_F(OpinionScoresTest, OffsetAndSlopeMatchLeastSquaresLine) {
  const StudyResult result =
      RunEvaluation(MakeModelToml("cascade") + MakeOpinionScoresToml(table_path_));
  std::vector<double> observed_scores;
  std::vector<double> predicted_scores;
  for (const Prediction& row : result.fits[0].objectives[0].fit_statistics.rows) {
    EXPECT_NEAR(row.predicted,
                GetFirstObjectiveStatistic(result, "offset") -
                    GetFirstObjectiveStatistic(result, "slope") * std::sqrt(row.distance),
                1e-10);
    observed_scores.push_back(row.observed);
    predicted_scores.push_back(row.predicted);
  }
  const double pearson = GetFirstObjectiveStatistic(result, "pearson");
  EXPECT_NEAR(pearson, ComputePearsonCorrelation(predicted_scores, observed_scores), 1e-12);
  EXPECT_NEAR(
      result.fits[0].cost,
      (ComputeSumOfSquares(observed_scores) - 30 * std::pow(ComputeMean(observed_scores), 2)) *
          (1 - pearson * pearson),
      1e-9);
  EXPECT_GE(GetFirstObjectiveStatistic(result, "pearson_logistic"), pearson);
}

TEST_F(OpinionScoresTest, MosAndDmosProduceSameStatistics) {
  const StudyResult mos_result = EvaluateWithScores("mos", {8, 5, 4});
  const StudyResult dmos_result = EvaluateWithScores("dmos", {2, 5, 6});
  for (const auto* name : {"pearson", "spearman", "kendall", "pearson_raw", "rmse", "slope"}) {
    EXPECT_GT(GetFirstObjectiveStatistic(mos_result, name), 0);
    EXPECT_NEAR(GetFirstObjectiveStatistic(mos_result, name),
                GetFirstObjectiveStatistic(dmos_result, name), 1e-12)
        << name;
  }
}

TEST_F(OpinionScoresTest, ScoreMappingReproducesPredictions) {
  for (const auto* column : {"mos", "dmos"}) {
    const FitStatistics statistics =
        EvaluateWithScores(column, {8, 5, 4}).fits[0].objectives[0].fit_statistics;
    ASSERT_TRUE(statistics.score_mapping.has_value());
    for (const Prediction& row : statistics.rows)
      EXPECT_NEAR(statistics.score_mapping->ComputeScore(row.distance), row.predicted, 1e-10)
          << column;
    EXPECT_EQ(statistics.score_mapping->max_distance, statistics.rows.back().distance);
  }
}

TEST_F(OpinionScoresTest, RejectsNegativeCorrelation) {
  const StudyResult result = EvaluateWithScores("mos", {2, 5, 6});
  EXPECT_LT(GetFirstObjectiveStatistic(result, "pearson"), -0.9);
  EXPECT_EQ(GetFirstObjectiveStatistic(result, "spearman"), -1);
  EXPECT_EQ(result.fits[0].verdict.parametrization_outcome, Outcome::kRefuted);
}

TEST_F(OpinionScoresTest, ConstantScoresAreInconclusive) {
  const StudyResult result = EvaluateWithScores("mos", {0.1, 0.1, 0.1});
  EXPECT_TRUE(std::isnan(GetFirstObjectiveStatistic(result, "pearson")));
  EXPECT_EQ(result.fits[0].verdict.parametrization_outcome, Outcome::kInconclusive);
}

TEST_F(OpinionScoresTest, IdenticalImagesHaveFiniteCostAndGradient) {
  const std::string table_path = directory_.WriteFile(
      "t.csv", "reference,distorted,mos\nr0.png,r0.png,1\nr1.png,r1.png,2\nr0.png,r0.png,4\n");
  const std::string study = MakeModelToml("cascade") + MakeOpinionScoresToml(table_path);
  const FitResult fit = RunEvaluation(study, {.computes_gradient = true}).fits[0];
  EXPECT_NEAR(fit.cost, 14.0 / 3, 1e-12);
  for (const ParameterResult& parameter : fit.parameters)
    EXPECT_EQ(parameter.cost_derivative, 0) << parameter.name;
  EXPECT_EQ(GetParameterResult(RunFit(study).fits[0], "csf.high").state,
            ParameterState::kUnidentified);
}

// One objective has many pairs per reference and one has few, to cover both deferred and immediate
// backward passes.
TEST_F(OpinionScoresTest, GradientAndJacobianMatchFiniteDifferences) {
  const std::shared_ptr<const Study> study =
      ParseStudy(MakeModelToml("cascade") + MakeOpinionScoresToml(table_path_) +
                     MakeOpinionScoresToml(table_path_, "where = 'level < 3'"),
                 "s", {});
  const DataSearchPath search_path({""});
  ObjectiveList objectives;
  objectives.reserve(2);
  for (const ObjectiveConfig& objective_config : study->objectives)
    objectives.push_back(objective_config.loader.load_objective(
        {objective_config.data_name, objective_config.row_filter, search_path,
         GetSerialExecutor()}));
  const FitProblem problem(
      {study->models.data(), study->objectives, objectives, {1, 1}, &GetSerialExecutor()});
  const Point initial_point = problem.GetParameterSpace().GetInitialPoint();
  const Evaluation gradient_evaluation = problem.Evaluate(initial_point, Derivatives::kGradient);
  const Evaluation jacobian_evaluation = problem.Evaluate(initial_point, Derivatives::kJacobian);
  const double max_abs_derivative = std::abs(std::ranges::max(
      gradient_evaluation.gradient, {}, [](double derivative) { return std::abs(derivative); }));
  const size_t row_count = jacobian_evaluation.residuals.size();
  for (size_t i = 0; i < initial_point.size(); ++i) {
    const auto evaluate_cost = [&](double step) {
      Point x = initial_point;
      x[i] += step;
      return problem.Evaluate(x, Derivatives::kNone).cost;
    };
    const double derivative = gradient_evaluation.gradient[i];
    // The tolerance reflects finite differences of a single-precision cost.
    const auto compute_central_difference = [&](double step) {
      return (evaluate_cost(step) - evaluate_cost(-step)) / (2 * step);
    };
    EXPECT_NEAR(derivative,
                (4 * compute_central_difference(0.005) - compute_central_difference(0.01)) / 3,
                5e-3 * max_abs_derivative)
        << i;
    double jacobian_derivative = 0;
    for (size_t row = 0; row < row_count; ++row)
      jacobian_derivative += 2 * jacobian_evaluation.jacobian[i * row_count + row] *
                             jacobian_evaluation.residuals[row];
    EXPECT_NEAR(derivative, jacobian_derivative, 1e-4 * max_abs_derivative) << i;
  }
}

TEST_F(OpinionScoresTest, ResultIsIndependentOfThreadCount) {
  for (const std::string optimizer : {"levenberg-marquardt", "l-bfgs"}) {
    const std::string study = MakeModelToml("cascade") + MakeOpinionScoresToml(table_path_) +
                              "[optimizer]\nmax_evaluations = 10\nname = '" + optimizer + "'";
    const FitResult serial_fit = RunFit(study, 1).fits[0];
    const FitResult parallel_fit = RunFit(study, 3).fits[0];
    EXPECT_LT(serial_fit.cost, 0.9 * serial_fit.optimization.trace[0].cost);
    EXPECT_EQ(serial_fit.cost, parallel_fit.cost);
    for (const ParameterResult& parameter : serial_fit.parameters)
      EXPECT_EQ(parameter.value, GetParameterResult(parallel_fit, parameter.name).value);
  }
}

TEST_F(OpinionScoresTest, FixesRedundantParameters) {
  const auto get_fixed_names = [&](const std::string& model_config,
                                   const std::string& objective_config) {
    std::vector<std::string> names;
    const StudyResult result = RunEvaluation(MakeModelToml("cascade", model_config) +
                                             MakeOpinionScoresToml(table_path_, objective_config));
    for (const ParameterResult& parameter : result.fits[0].parameters) {
      if (parameter.state == ParameterState::kFixed) names.push_back(parameter.name);
    }
    return names;
  };
  EXPECT_THAT(get_fixed_names("", "pixels_per_degree = 50"),
              testing::ElementsAre("cortex.semisaturation.6", "cortex.gain.4", "cortex.gain.6"));
  EXPECT_THAT(get_fixed_names("parameters.cortex.gain.0.fixed = 1", "pixels_per_degree = 128"),
              testing::ElementsAre("cortex.gain.0"));
}

TEST_F(OpinionScoresTest, ReportsFileNameOfInvalidImage) {
  const std::string study = MakeModelToml("ssim") + MakeOpinionScoresToml(table_path_);
  directory_.WriteFile("d3_2.png", MakeTestImage({24, 31}, 1));
  EXPECT_INPUT_ERROR(RunFit(study),
                     "d3_2.png: image size 31 x 24 differs from that of its reference " +
                         directory_ / "r3.png (32 x 24)");
  directory_.WriteFile("d3_2.png", directory_.ReadContents("r3.png").substr(0, 300));
  EXPECT_INPUT_ERROR(RunFit(study), "d3_2.png: truncated or damaged image data");
  directory_.WriteQualityDataset(1, 3, {7, 7});
  EXPECT_INPUT_ERROR(RunFit(study),
                     "r0.png: image size 7 x 7 is below the model's minimum of 11 x 11");
}

// The expected values were computed with piq 0.8.0 for SSIM, and with PyTorch for the cascade.
TEST(Tid2008, MatchesReferenceCorrelations) {
  REQUIRE_DATA(tid_directory, "tid2008");
  const StudyResult ssim_result =
      RunEvaluation(MakeModelToml("ssim") + MakeOpinionScoresToml("tid2008"));
  if (GetFirstObjectiveStatistic(ssim_result, "count") != 504)
    GTEST_SKIP() << "the expected values are for the subset of 504 pairs";
  EXPECT_NEAR(GetFirstObjectiveStatistic(ssim_result, "pearson_raw"), 0.738, 1e-3);
  EXPECT_NEAR(GetFirstObjectiveStatistic(ssim_result, "spearman"), 0.749, 1e-3);
  EXPECT_NEAR(
      GetFirstObjectiveStatistic(
          RunStudy(*ReadStudy(GetExamplePath("tid-cascade.toml"), {}), StudyAction::kEvaluate),
          "pearson"),
      0.832, 1e-3);
}

TEST(Live, MatchesReferenceCorrelations) {
  REQUIRE_DATA(table_path, "live/scores.csv");
  const StudyResult ssim_result =
      RunEvaluation(MakeModelToml("ssim") + MakeOpinionScoresToml(table_path));
  if (GetFirstObjectiveStatistic(ssim_result, "count") != 234)
    GTEST_SKIP() << "the expected values are for the subset of 234 pairs";
  EXPECT_NEAR(GetFirstObjectiveStatistic(ssim_result, "pearson_raw"), 0.821, 1e-3);
  EXPECT_NEAR(GetFirstObjectiveStatistic(ssim_result, "spearman"), 0.950, 1e-3);
}

}  // namespace
}  // namespace visfit
