#include <cmath>
#include <stop_token>
#include <thread>

#include "studies/execution/checkpoint.h"
#include "studies/execution/data_loading.h"
#include "studies/fitting/stochastic_validation.h"
#include "studies/prediction/condition_predictor.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"

namespace visfit {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

class FittingTest : public testing::Test {
 protected:
  FittingTest() {
    directory_.WriteFile("data.csv",
                         "site,session,x,y\nA,1,1,2.1\nA,1,2,3.9\nA,2,3,6.2\nB,1,1,2.9\nB,1,2,6.1\n"
                         "B,1,3,8.8\n");
  }

  std::shared_ptr<const Study> ParseCurveStudy(const std::string& formula,
                                               const std::string& parameters_toml) const {
    return ParseStudy(MakeFormulaToml(formula, parameters_toml) + MakeCurveToml("data.csv"),
                      directory_ / "study.toml", catalog_);
  }

  std::shared_ptr<const Study> ParseLineStudy() const {
    return ParseCurveStudy("a * x", "a = { start = 1 }\n");
  }

  static FitSpec LoadFitSpec(const Study& study) {
    ProgressTracker tracker(GetSerialExecutor(), {});
    return {study.models.data(),
            study.objectives,
            LoadObjectives(study, {}, Communicator(), tracker),
            {1},
            &GetSerialExecutor()};
  }

  TemporaryDirectory directory_;
  Catalog catalog_;
};

TEST_F(FittingTest, ProblemsShareCostFunctionsOnlyForTheSameData) {
  const auto study = ParseLineStudy();
  const FitProblem problem(LoadFitSpec(*study));
  FitSpec spec = problem.GetSpec();
  spec.initial_values = {{"a", 2}};
  spec.free_parameter_names.emplace();
  const FitProblem fixed_problem(spec);
  EXPECT_EQ(&fixed_problem.GetCostFunction(0), &problem.GetCostFunction(0));
  EXPECT_TRUE(fixed_problem.GetSearchSpace().empty());
  EXPECT_EQ(problem.GetSearchSpace().size(), 1);

  spec.objectives[0] = spec.objectives[0]->SelectRows(std::vector<size_t>{0, 3});
  EXPECT_NEAR(FitProblem(spec).Evaluate(Point(), Derivatives::kNone).cost, 0.1 * 0.1 + 0.9 * 0.9,
              1e-12);
}

TEST_F(FittingTest, ReportsConfiguredLevelMissingFromRows) {
  const auto study =
      ParseCurveStudy("a * x", "a = { start = 1, per = 'site' }\n'a[B]' = { fixed = 3 }\n");
  FitSpec spec = LoadFitSpec(*study);
  EXPECT_TRUE(TryMakeFitProblem(spec));
  spec.objectives[0] = spec.objectives[0]->SelectRows(std::vector<size_t>{0, 1});
  EXPECT_THAT(TryMakeFitProblem(spec).error_or(""), HasSubstr("a[B]"));
}

TEST_F(FittingTest, PredictsNewConditionsWithTheValuesOfTheirLevels) {
  const auto study = ParseCurveStudy(
      "a * x + b", "a = { start = 1, per = 'site' }\nb = { start = 0, per = 'session' }\n");
  const FitProblem problem(LoadFitSpec(*study));
  ASSERT_THAT(problem.GetParameterSpace().GetEntryNames(),
              ElementsAre("a[A]", "a[B]", "b[1]", "b[2]"));
  const std::vector<double> values = {2, 3, 0.5, 0.25};
  const auto has_prediction = [](double expected) {
    return Field(&Prediction::predicted, DoubleEq(expected));
  };

  EXPECT_THAT(
      MakeConditionPredictor(problem, 0, {0, 3}, {{"x", {"10", "20"}}}).value().PredictRows(values),
      ElementsAre(has_prediction(20.5), has_prediction(60.5)));
  // No row of the data has site B and session 2.
  EXPECT_THAT(
      MakeConditionPredictor(problem, 0, {2}, {{"site", {"B"}}}).value().PredictRows(values),
      ElementsAre(has_prediction(9.25)));
  EXPECT_THAT(MakeConditionPredictor(problem, 0, {0}, {{"site", {"C"}}}).error_or(""),
              HasSubstr("no level 'C'"));
}

TEST_F(FittingTest, NanMarginDoesNotReplaceTheBestPoint) {
  const auto study = ParseCurveStudy(
      "a * x", "a = { start = 1, min = 0, max = 5 }\n'simulation.stream' = { fixed = 0 }\n");
  const FitProblem problem(LoadFitSpec(*study));
  // The final point of start k is evaluated with the seed 1 + k.
  const auto compute_margin = [](const NamedValues& values) {
    const double seed = values.at(kSeedParameterName);
    return seed == 1 ? -0.1 : (seed == 2 || seed == 6 ? kNaN : -0.5);
  };
  const FeasibilityResult result = MaximizeStochasticMargin(problem, problem, compute_margin, 1);
  EXPECT_EQ(result.margin, -0.1);
  EXPECT_EQ(result.values.at(kSeedParameterName), 1);
}

TEST_F(FittingTest, AdvancesTheSimulationSeedOfEveryLevel) {
  const auto study = ParseCurveStudy(
      "a * x",
      "a = { start = 1, min = 0, max = 5 }\n'simulation.stream' = { fixed = 0, per = 'site' }\n");
  const FitProblem problem(LoadFitSpec(*study));
  EXPECT_TRUE(IsStochastic(problem));
  const NamedValues values = problem.ToNamedValues(problem.GetParameterSpace().GetInitialPoint());
  for (const char* const name : {"simulation.stream[A]", "simulation.stream[B]"}) {
    const auto get_seed = [&](const NamedValues& new_values) { return new_values.at(name); };
    EXPECT_GT(EstimateMarginDistribution(problem, get_seed, values).standard_deviation, 0);
  }
}

TEST_F(FittingTest, StoresTheChartsOfARegisteredFigure) {
  catalog_.figures.AddEntry(
      {"row-count", "", [](const FigureContext& context) {
         return std::vector<Chart>{
             {.title = StrFormat("{}: {} rows", context.fit.label, context.table.size())}};
       }});
  const std::vector<Chart> charts =
      RunStudy(*ParseLineStudy(), StudyAction::kFit).fits.at(0).objectives.at(0).charts;
  ASSERT_GE(charts.size(), 2);
  EXPECT_EQ(charts.back().title, "formula: 6 rows");
}

TEST_F(FittingTest, DataLoadedCallbackCanReturnResultEarly) {
  const auto return_stored_result = [](const StudyResult& metadata) -> CheckpointOrResult {
    EXPECT_EQ(metadata.seed, 7);
    EXPECT_EQ(metadata.file_checksums.size(), 1);
    return StudyResult{.title = "stored"};
  };
  EXPECT_EQ(RunStudy(*ParseLineStudy(), StudyAction::kFit,
                     {.seed = 7, .on_data_loaded = return_stored_result})
                .title,
            "stored");
}

TEST_F(FittingTest, ReturnsUnfinishedResultIfStoppedBeforeStart) {
  std::stop_source stop_source;
  stop_source.request_stop();
  const StudyResult result =
      RunStudy(*ParseLineStudy(), StudyAction::kFit, {.stop_token = stop_source.get_token()});
  EXPECT_EQ(result.state, RunState::kUnfinished);
  EXPECT_TRUE(result.fits.empty());
}

TEST_F(FittingTest, KeepsBestPointIfStoppedDuringFit) {
  std::stop_source stop_source;
  const auto request_stop = [&](const Progress& progress) {
    if (std::isfinite(progress.best_cost)) stop_source.request_stop();
  };
  const StudyResult result =
      RunStudy(*ParseCurveStudy("exp(a * x)", "a = { start = 0.1 }\n"), StudyAction::kFit,
               {.progress_listener = request_stop, .stop_token = stop_source.get_token()});
  EXPECT_EQ(result.state, RunState::kUnfinished);
  ASSERT_EQ(result.fits.size(), 1);
  EXPECT_EQ(result.fits[0].optimization.termination_reason, TerminationReason::kInterrupted);
  EXPECT_TRUE(std::isfinite(result.fits[0].cost));
  EXPECT_EQ(result.fits[0].verdict.model_outcome, Outcome::kInconclusive);
}

TEST_F(FittingTest, StoresNoHeldOutStatisticsIfStoppedDuringValidation) {
  std::stop_source stop_source;
  const auto request_stop = [&](const Progress& progress) {
    if (progress.activity.starts_with("validating")) stop_source.request_stop();
  };
  const std::string text = MakeFormulaToml("a * x", "a = {}\n") + MakeCurveToml("data.csv") +
                           "[validation]\nfolds = 2\n";
  const StudyResult result =
      RunStudy(*ParseStudy(text, directory_ / "study.toml", catalog_), StudyAction::kFit,
               {.progress_listener = request_stop, .stop_token = stop_source.get_token()});
  EXPECT_EQ(result.state, RunState::kUnfinished);
  ASSERT_EQ(result.fits.size(), 1);
  EXPECT_THAT(result.fits[0].objectives[0].held_out_statistics.statistics, testing::IsEmpty());
}

TEST_F(FittingTest, RejectsValidationOfObjectiveWithoutRowPredictions) {
  EXPECT_INPUT_ERROR(
      RunFit(MakeFormulaToml("(y - a * x)^2", "a = {}\n") + kMinimizeToml +
             StrFormat("data = '{}'\n[validation]\nfolds = 2\n", directory_ / "data.csv")),
      "needs a prediction for each row");
}

TEST_F(FittingTest, ModelOfOneLevelDropsRowsOnlyAtThatLevel) {
  const std::string path = directory_.WriteFile(
      "levels.csv", "site,x,z,y\nA,1,,2\nA,2,,4\nA,3,,6\nB,1,1,3\nB,1,2,6\nB,1,,7\nB,1,3,9\n");
  const StudyResult result = RunFit(
      "[[model]]\nname = 'formula'\nlevel = 'A'\nformula = 'a * x'\nparameters.a = {}\n"
      "[[model]]\nname = 'formula'\nlevel = 'B'\nformula = 'a * z'\nparameters.a = {}\n" +
      MakeCurveToml(path) + "each = 'site'\n");
  ASSERT_EQ(result.fits.size(), 2);
  EXPECT_NEAR(result.fits[0].parameters[0].value, 2, 1e-9);
  EXPECT_NEAR(result.fits[1].parameters[0].value, 3, 1e-9);
  EXPECT_THAT(result.fits[1].objectives[0].dropped_rows,
              ElementsAre(Field(&DroppedRow::line_number, 7)));
}

TEST_F(FittingTest, ReplaysTasksByNameAndOccurrence) {
  // Returns the result of one task for each name. A task that is not replayed returns `offset` plus
  // the index of its name.
  const auto run_tasks = [&](const std::vector<std::string>& names, int offset) {
    Checkpoint checkpoint(directory_ / "s.checkpoint", {}, {.should_resume = true});
    ProgressTracker tracker(GetSerialExecutor(), {});
    tracker.SetCheckpoint(&checkpoint);
    std::vector<int> results;
    for (const std::string& name : names) {
      results.append_range(ParallelMap(tracker, name, 1, [&](size_t /*index*/) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));  // Faster tasks are not stored.
        return offset + static_cast<int>(results.size());
      }));
    }
    return results;
  };
  run_tasks({"first", "second", "first"}, 0);
  EXPECT_THAT(run_tasks({"third", "second", "first", "first", "first"}, 10),
              ElementsAre(10, 1, 0, 2, 14));
}

TEST(CheckpointFileTest, RejectsAFingerprintWithoutAFormatNumber) {
  const std::vector<double> fingerprint = ComputeFingerprint({});
  EXPECT_INPUT_ERROR(RequireFingerprint(std::span(fingerprint).subspan(1), {}, "s.checkpoint"),
                     "the checkpoint format has changed");
}

}  // namespace
}  // namespace visfit
