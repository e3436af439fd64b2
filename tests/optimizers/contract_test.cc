// The contract of every optimizer, including `auto`, tested first on `Problem` instances and then
// through studies.
#include <cmath>

#include "optimizers/minimize.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "tests/support/test_problem.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

using testing::AnyOf;

TestProblem MakeRosenbrockProblem() {
  return {{-kInfinity, -kInfinity}, {kInfinity, kInfinity}, [](const DualVector& x) {
            return DualVector{10 * (x[1] - x[0] * x[0]), 1 - x[0]};
          }};
}

class OptimizerContract : public testing::TestWithParam<std::string> {
 protected:
  TerminationReason RunSearch(const Problem& problem, const Point& start,
                              StoppingCriteria stopping_criteria = {
                                  .max_evaluation_count = 20000}) {
    evaluator_ = std::make_unique<Evaluator>(problem, stopping_criteria);
    summary_ = MinimizeProblem(PlanSearch(problem, MakeBuiltinOptimizers().FindEntry(GetParam())),
                               *evaluator_, start);
    return summary_.termination_reason;
  }

  void ExpectOptimum(const Problem& problem, const Point& start, const Point& expected_optimum) {
    EXPECT_EQ(RunSearch(problem, start), TerminationReason::kConverged);
    EXPECT_THAT(summary_.x, testing::Pointwise(testing::DoubleNear(1e-6), expected_optimum));
  }

  // Fits `formula` to y = 3 · exp(-x / 2) plus low-amplitude noise.
  FitResult FitDecay(const std::string& formula, const std::string& parameters_toml,
                     const std::string& optimizer_toml = "", int thread_count = 2) {
    return RunFit(FormatDecayStudy(formula, parameters_toml) +
                      StrFormat("[optimizer]\nname = '{}'\n{}", GetParam(), optimizer_toml),
                  thread_count)
        .fits.at(0);
  }

  std::string FormatDecayStudy(const std::string& formula, const std::string& parameters_toml) {
    return MakeFormulaToml(formula, parameters_toml) +
           MakeCurveToml(decay_path_, "accept = 'rmse < 0.1'");
  }

  std::unique_ptr<Evaluator> evaluator_;
  SearchSummary summary_;
  TemporaryDirectory directory_;
  std::string decay_path_ = directory_.WriteFile(
      "decay.csv", SimulateCurveCsv(20, [](double x) { return 3 * std::exp(-x / 2); }, 0.01));
};

TEST_P(OptimizerContract, MinimizesRosenbrockFunction) {
  ExpectOptimum(MakeRosenbrockProblem(), {-1.2, 1}, {1, 1});
}

// Without the bound-constrained step, Ceres terminates at x[1] = 1.42892.
TEST_P(OptimizerContract, FindsOptimumOnBound) {
  const TestProblem problem({0, -kInfinity}, {kInfinity, kInfinity}, [](const DualVector& x) {
    return DualVector{x[0] + x[1] - 1, x[0] + 2 * x[1] - 3};
  });
  for (const Point& start : {Point{1, 1}, Point{0, 0}, Point{30, -20}}) {
    ExpectOptimum(problem, start, {0, 1.4});
    EXPECT_EQ(summary_.x[0], 0);
  }
}

// At the optimum of a convex problem, each partial derivative is zero or its bound is active.
TEST_P(OptimizerContract, SatisfiesKktConditionsOnRandomBoundedProblems) {
  for (int seed = 1; seed <= 30; ++seed) {
    const TestProblem problem(Point(6, -0.5), Point(6, 0.5), [seed](const DualVector& x) {
      DualVector residuals;
      for (int row = 0; row < 8; ++row) {
        residuals.emplace_back(3 * std::sin(seed * 17 + row * row));
        for (int i = 0; i < 6; ++i)
          residuals.back() += (1 + std::sin((seed + 3) * (row + 1.5) * (i + 2.3))) * x[i];
      }
      return residuals;
    });
    EXPECT_EQ(RunSearch(problem, Point(6, 0)), TerminationReason::kConverged) << seed;
    const Point& x = summary_.x;
    const Point gradient = problem.Evaluate(x, Derivatives::kGradient).gradient;
    for (int i = 0; i < 6; ++i)
      EXPECT_NEAR(std::clamp(x[i] - gradient[i], -0.5, 0.5), x[i], 1e-4) << seed;
  }
}

TEST_P(OptimizerContract, ConvergesFromStartOnBound) {
  const TestProblem problem(
      {0}, {5}, [](const DualVector& x) { return DualVector{Exp(x[0]) - std::exp(2)}; });
  for (const double start : {0.0, 2.0, 5.0}) ExpectOptimum(problem, {start}, {2});
}

TEST_P(OptimizerContract, RespectsEvaluationBudget) {
  const TestProblem problem = MakeRosenbrockProblem();
  for (const int budget : {1, 2, 3}) {
    EXPECT_EQ(RunSearch(problem, {-1.2, 1}, {.max_evaluation_count = budget}),
              TerminationReason::kBudgetExhausted);
    EXPECT_EQ(evaluator_->GetEvaluationCount(), budget);
    EXPECT_EQ(evaluator_->GetBestPoint()->evaluation.cost,
              problem.Evaluate(evaluator_->GetBestPoint()->x, Derivatives::kNone).cost);
    const TerminationReason reason = RunSearch(
        problem, {-1.2, 1}, {.max_evaluation_count = 20000, .max_gradient_count = budget});
    const bool uses_gradients = GetParam() != "bobyqa" && GetParam() != "subplex";
    EXPECT_EQ(reason,
              uses_gradients ? TerminationReason::kBudgetExhausted : TerminationReason::kConverged);
    EXPECT_EQ(evaluator_->GetGradientCount(), uses_gradients ? budget : 0);
  }
  EXPECT_EQ(RunSearch(problem, {-1.2, 1}, {.target_cost = 1}), TerminationReason::kTargetReached);
  EXPECT_LE(evaluator_->GetTrace().back().cost, 1);
  EXPECT_EQ(evaluator_->GetTrace().back().evaluation_count, evaluator_->GetEvaluationCount());
}

TEST_P(OptimizerContract, RecoversFromFailedEvaluations) {
  for (const double failure_value : {kNaN, 1e300}) {
    const TestProblem problem({-9}, {9}, [=](const DualVector& x) {
      return DualVector{x[0].GetValue() > 0.12 ? Dual(failure_value)
                                               : Exp(20 * x[0]) - std::exp(2)};
    });
    ExpectOptimum(problem, {-0.05}, {0.1});
    EXPECT_GT(evaluator_->GetFailureCount(), 0);
  }
}

TEST_P(OptimizerContract, RecoversFromNonFiniteStart) {
  ExpectOptimum(
      TestProblem({-9}, {9}, [](const DualVector& x) { return DualVector{Log(x[0] - 6)}; }), {0},
      {7});
}

TEST_P(OptimizerContract, FailsIfEveryCostIsNan) {
  EXPECT_EQ(
      RunSearch(TestProblem({0}, {1}, [](const DualVector& x) { return DualVector{x[0] * kNaN}; }),
                {0.5}),
      TerminationReason::kFailed);
}

TEST_P(OptimizerContract, DoesNotReportConvergenceAtNanBoundary) {
  const TestProblem problem({-9}, {9}, [](const DualVector& x) {
    return DualVector{x[0].GetValue() > 1 ? Dual(kNaN) : x[0] - 3};
  });
  EXPECT_NE(RunSearch(problem, {0}), TerminationReason::kConverged);
}

TEST_P(OptimizerContract, PropagatesExceptionWithMessage) {
  const TestProblem problem({-9}, {9}, [](const DualVector& x) {
    if (x[0].GetValue() != 0) throw InputError("from the model");
    return DualVector{x[0] - 3};
  });
  EXPECT_INPUT_ERROR(RunSearch(problem, {0}), "from the model");
}

TEST_P(OptimizerContract, ReportsParameterAtBound) {
  const std::string data_path = directory_.WriteFile("rows.csv", "k,y\n1,1\n2,3\n");
  const FitResult fit =
      RunFit(MakeFormulaToml("u + k * v", "u = { start = 1, min = 0 }\nv.start = 1") +
             MakeCurveToml(data_path) + StrFormat("[optimizer]\nname = '{}'", GetParam()))
          .fits.at(0);
  EXPECT_EQ(GetParameterResult(fit, "u").state, ParameterState::kAtBound);
  EXPECT_EQ(GetParameterResult(fit, "u").value, 0);
  EXPECT_NEAR(GetParameterResult(fit, "v").value, 1.4, 1e-6);
}

TEST_P(OptimizerContract, RejectsInvalidSettingsBeforeSearch) {
  EXPECT_INPUT_ERROR(FitDecay("a * exp(-x / b)", "a.tie = 'a'\nb.start = 1"),
                     "cyclic ties: a -> a");
  EXPECT_INPUT_ERROR(FitDecay("a * exp(-x / b)", "a.tie = 'b'\nb.tie = 'c'\nc.tie = 'a'"),
                     "a -> b -> c -> a");
  EXPECT_INPUT_ERROR(FitDecay("exp(-x / b)", "b = { fixed = 0, scale = 'log' }"),
                     "must be in (0, inf)");
  EXPECT_INPUT_ERROR(FitDecay("exp(-x / b)", "b = { start = -1, scale = 'log' }"),
                     "must be in (0, inf)");
  EXPECT_INPUT_ERROR(FitDecay("exp(-x / b)", "b = { min = 0, scale = 'log' }"),
                     "must be in (0, inf)");
  for (const auto* optimizer_toml : {"max_evaluations = -1", "max_evaluations = 0", "starts = 0"})
    EXPECT_INPUT_ERROR(FitDecay("exp(-x / b)", "b.start = 1", optimizer_toml), "must be in [1, ");
}

TEST_P(OptimizerContract, FixesParameterWithEqualBounds) {
  const FitResult fit = FitDecay(
      "a * exp(-x / b)", "a = { min = 3, max = 3 }\nb = { start = 9, min = 0.1, max = 10 }");
  EXPECT_EQ(GetParameterResult(fit, "a").state, ParameterState::kFixed);
  EXPECT_NEAR(GetParameterResult(fit, "b").value, 2, 0.01);
  EXPECT_EQ(fit.optimization.termination_reason, TerminationReason::kConverged);
}

TEST_P(OptimizerContract, ReportsConsistentCostWhenBudgetIsExhausted) {
  for (const int budget : {1, 3, 40}) {
    const FitResult fit = FitDecay("a * exp(-x / b)",
                                   "a = { start = 40, min = 1, max = 50, scale = 'log' }\n"
                                   "b = { start = 0.2, min = 0.1, max = 10, scale = 'log' }",
                                   StrFormat("max_evaluations = {}", budget));
    EXPECT_LE(fit.optimization.evaluation_count, budget);
    const std::string fixed_values_toml =
        StrFormat("a.fixed = {}\nb.fixed = {}", GetParameterResult(fit, "a").value,
                  GetParameterResult(fit, "b").value);
    EXPECT_EQ(RunEvaluation(FormatDecayStudy("a * exp(-x / b)", fixed_values_toml)).fits[0].cost,
              fit.cost);
    EXPECT_NEAR(fit.optimization.trace.back().cost, fit.cost, 1e-8 * fit.cost);
  }
}

TEST_P(OptimizerContract, IsInconclusiveWithoutFiniteCost) {
  for (const auto* formula : {"sqrt(-1 - b^2) * x", "exp(1000 + b^2) * x"}) {
    const FitResult fit = FitDecay(formula, "b = { min = 1, max = 2 }");
    EXPECT_EQ(fit.optimization.termination_reason, TerminationReason::kFailed);
    EXPECT_EQ(fit.optimization.failure_count, fit.optimization.evaluation_count);
    EXPECT_EQ(fit.verdict.parametrization_outcome, Outcome::kInconclusive);
  }
}

// With zero residuals, every tolerance relative to the cost is below rounding error.
TEST_P(OptimizerContract, TerminatesOnZeroResiduals) {
  const TestProblem problem({-kInfinity, 0}, {kInfinity, 9}, [](const DualVector& x) {
    return DualVector{x[0] * x[1] - 0.3, x[0] / 3 - 0.1 / 7};
  });
  EXPECT_THAT(RunSearch(problem, {1, 1}, {.max_evaluation_count = 100000}),
              AnyOf(TerminationReason::kConverged, TerminationReason::kStalled));
  EXPECT_LT(evaluator_->GetEvaluationCount(), 90000);
  EXPECT_NEAR(summary_.x[1], 7, 1e-5);
}

TEST_P(OptimizerContract, OptimizesIntegerAndCategoricalParameters) {
  const FitResult fit = FitDecay(
      "a * if(shape == 'exponential', exp(-x / n), if(shape == 'line', 1 - x / n, 1 / (1 + x / "
      "n)))",
      "a = { start = 1, min = 0, max = 9 }\nn = { start = 9, min = 1, max = 12, integer = true }\n"
      "shape.choices = ['line', 'hyperbola', 'exponential']");
  EXPECT_EQ(GetParameterResult(fit, "n").value, 2);
  EXPECT_EQ(GetParameterResult(fit, "shape").choice_name, "exponential");
  EXPECT_NEAR(GetParameterResult(fit, "a").value, 3, 0.01);
}

TEST_P(OptimizerContract, ResultIsIndependentOfThreadCount) {
  for (const auto* optimizer_toml :
       {"", "starts = 12", "target = 0.002", "max_evaluations = 700"}) {
    const auto run_fit = [&](int thread_count) {
      const FitResult fit =
          FitDecay("a * exp(-x / b) * cos(c * x)",
                   "a = { min = 0, max = 9 }\nb = { min = 0.1, max = 9 }\nc = { min = 0, max = 9 }",
                   optimizer_toml, thread_count);
      return std::tuple(fit.cost, GetParameterResult(fit, "c").value,
                        fit.optimization.evaluation_count, fit.optimization.gradient_count,
                        fit.optimization.agreeing_start_count);
    };
    EXPECT_EQ(run_fit(1), run_fit(5)) << optimizer_toml;
  }
}

std::vector<std::string> GetOptimizerNames() {
  std::vector<std::string> names = MakeBuiltinOptimizers().GetNames();
  names.emplace_back("auto");
  return names;
}

INSTANTIATE_TEST_SUITE_P(AllOptimizers, OptimizerContract, testing::ValuesIn(GetOptimizerNames()),
                         [](const auto& test_info) {
                           std::string name = test_info.param;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace visfit
