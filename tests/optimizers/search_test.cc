// Tests the behavior of global searches beyond the common optimizer contract.
#include "optimizers/minimize.h"
#include "visfit/core/format.h"

#include <cmath>
#include <numbers>

#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "tests/support/test_problem.h"

namespace visfit {
namespace {

FitResult MinimizeFormula(const std::string& formula, const std::string& parameters_toml,
                          const std::string& optimizer_toml = "", int seed = 1) {
  return RunFit(StrFormat("seed = {}\n", seed) + MakeFormulaToml(formula, parameters_toml) +
                kMinimizeToml + "[optimizer]\n" + optimizer_toml)
      .fits.at(0);
}

// Joins `term_count` copies of `term` with `separator`. In copy i, # is replaced by the name xi and
// @ by i.
std::string RepeatTerm(int term_count, const std::string& term, const std::string& separator) {
  std::string text;
  for (int i = 0; i < term_count; ++i) {
    if (i > 0) text += separator;
    for (const char c : term)
      text += c == '#' ? StrFormat("x{}", i) : (c == '@' ? std::to_string(i) : std::string(1, c));
  }
  return text;
}

TEST(GlobalSearch, FindsGlobalMinimumOfRastriginFunction) {
  const std::string rastrigin =
      RepeatTerm(6, "(# - @ / 2)^2 + 10 - 10 * cos(2 * pi * (# - @ / 2))", " + ");
  for (const auto* optimizer_toml : {"name = 'auto'", "name = 'annealing'"}) {
    for (int seed = 1; seed <= 3; ++seed) {
      const FitResult fit = MinimizeFormula(
          rastrigin, RepeatTerm(6, "# = { min = -5.12, max = 5.12 }", "\n"), optimizer_toml, seed);
      EXPECT_LT(fit.cost, 1e-10) << optimizer_toml << seed;
      EXPECT_EQ(fit.optimization.termination_reason, TerminationReason::kConverged);
      EXPECT_GE(fit.optimization.agreeing_start_count, 6);
    }
  }
}

TEST(GlobalSearch, IsInvariantToCostScale) {
  for (const auto* cost_scale : {"1e-9", "1e9"}) {
    const FitResult fit =
        MinimizeFormula(StrFormat("{} * ({})", cost_scale,
                                  RepeatTerm(3, "(# - 1)^2 - 10 * cos(2 * pi * #)", " + ")),
                        RepeatTerm(3, "# = { min = -9, max = 5 }", "\n"), "name = 'annealing'");
    for (const ParameterResult& parameter : fit.parameters)
      EXPECT_NEAR(parameter.value, 1, 1e-6) << cost_scale;
  }
}

TEST(GlobalSearch, MinimizesDiscontinuousNoisyCost) {
  const std::string step_function =
      RepeatTerm(4, "floor(abs(# - 3 * @))", " + ") + " + 0.3 * round(sin(1e4 * x0 * x1))^2";
  for (const auto* optimizer_toml : {"name = 'auto'", "name = 'annealing'", "name = 'cma-es'"})
    EXPECT_EQ(MinimizeFormula(step_function, RepeatTerm(4, "# = { min = -50, max = 90 }", "\n"),
                              optimizer_toml)
                  .cost,
              0)
        << optimizer_toml;
}

TEST(GlobalSearch, FindsFrequencyThatLocalSearchMisses) {
  const TemporaryDirectory directory;
  const std::string study_text =
      MakeFormulaToml(
          "a * sin(w * x + p)",
          "a.start = 1\nw = { start = 1, min = 0.1, max = 20 }\np = { min = -4, max = 4 }") +
      MakeCurveToml(directory.WriteFile(
          "wave.csv",
          SimulateCurveCsv(120, [](double x) { return 2 * std::sin(13 * x + 1); }, 0.3)));
  const FitResult fit = RunFit(study_text).fits[0];
  EXPECT_NEAR(GetParameterResult(fit, "w").value, 13, 0.02);
  EXPECT_EQ(fit.optimization.optimizer_name, "multistart");
  EXPECT_GT(fit.optimization.start_count, fit.optimization.agreeing_start_count);
  EXPECT_GT(RunFit(study_text + "[optimizer]\nname = 'levenberg-marquardt'").fits[0].cost,
            10 * fit.cost);
  const OptimizationResult multistart_result =
      RunFit(study_text + "[optimizer]\nname = 'levenberg-marquardt'\nstarts = 100")
          .fits[0]
          .optimization;
  EXPECT_EQ(multistart_result.start_count, 100);
  EXPECT_NEAR(multistart_result.trace.back().cost, fit.cost, 1e-9);
}

TEST(GlobalSearch, SelectsEquivalentOptimumNearestToStart) {
  for (int seed = 1; seed <= 5; ++seed) {
    for (const double start : {-31.0, 2.0, 20.0, 20.6}) {
      const FitResult fit = MinimizeFormula(
          "sin(x)", StrFormat("x = {{ start = {}, min = -50, max = 50 }}", start), "", seed);
      const double period_index =
          std::round((start + std::numbers::pi / 2) / (2 * std::numbers::pi));
      EXPECT_NEAR(fit.parameters[0].value, (2 * period_index - 0.5) * std::numbers::pi, 1e-6)
          << start;
    }
  }
}

TEST(GlobalSearch, PreservesStartOrderOfExchangeableParameters) {
  const TemporaryDirectory directory;
  const std::string data_path = directory.WriteFile(
      "d.csv", SimulateCurveCsv(
                   40, [](double x) { return 5 * std::exp(-3 * x) + std::exp(-0.2 * x); }, 0.001));
  for (const auto& [k_start, m_start, expected_k] :
       {std::tuple(9.0, 1.0, 3.0), std::tuple(1.0, 9.0, 0.2)}) {
    const FitResult fit =
        RunFit(
            MakeFormulaToml(
                "a * exp(-k * x) + b * exp(-m * x)",
                StrFormat("a.start = 3\nb.start = 3\nk.start = {}\nm.start = {}\nunused.start = 7",
                          k_start, m_start)) +
            MakeCurveToml(data_path))
            .fits[0];
    EXPECT_NEAR(GetParameterResult(fit, "k").value, expected_k, 0.01);
    EXPECT_EQ(GetParameterResult(fit, "unused").value, 7);
  }
}

TEST(GlobalSearch, ReportsExhaustedBudget) {
  const FitResult fit = MinimizeFormula(RepeatTerm(8, "#^2 - 10 * cos(7 * #)", " + "),
                                        RepeatTerm(8, "# = { start = 4, min = -5, max = 9 }", "\n"),
                                        "max_evaluations = 500");
  EXPECT_EQ(fit.optimization.termination_reason, TerminationReason::kBudgetExhausted);
  EXPECT_LE(fit.optimization.evaluation_count, 500);
}

TEST(GlobalSearch, DifferentSeedsReachSameMinimum) {
  const auto run_fit = [](int seed) {
    return MinimizeFormula("x^2 - 9 * cos(5 * x) + (y - x)^2", "x = { min = -9, max = 30 }\ny = {}",
                           "", seed);
  };
  EXPECT_NE(run_fit(1).optimization.evaluation_count, run_fit(2).optimization.evaluation_count);
  EXPECT_NEAR(run_fit(1).cost, run_fit(2).cost, 1e-12);
}

TEST(OptimizerSelection, SelectsOptimizerFromPropertiesAndReportsReason) {
  TestProblem problem({0, 0}, {1, 1}, [](const DualVector& x) { return x; });
  using Rule = OptimizerSelection::Rule;
  const auto get_selection = [&] {
    const SearchPlan plan = PlanSearch(problem, nullptr);
    return std::pair(plan.optimizer.name, plan.selection.rule);
  };
  EXPECT_THAT(get_selection(), testing::Pair("multistart", Rule::kSmoothResiduals));
  problem.GetMutableProperties().is_discontinuous = true;
  EXPECT_THAT(get_selection(), testing::Pair("portfolio", Rule::kDiscontinuousCost));
  problem.GetMutableProperties() = {.residual_count = 2, .operation_count = 1e11};
  EXPECT_THAT(get_selection(), testing::Pair("levenberg-marquardt", Rule::kExpensiveEvaluations));
  EXPECT_EQ(ComputeDefaultEvaluationBudget(problem, PlanSearch(problem, nullptr)), 100);
  EXPECT_EQ(ComputeDefaultEvaluationBudget(problem, PlanSearch(problem, nullptr, 4)), 400);
  problem.GetMutableProperties().residual_count = 0;
  EXPECT_THAT(get_selection(), testing::Pair("l-bfgs", Rule::kExpensiveEvaluations));
  EXPECT_INPUT_ERROR(MinimizeFormula("x^2", "x = {}", "name = 'levenberg-marquardt'"),
                     "needs residuals");
}

// For any bounds on the linear parameters, variable projection must reach the same cost as a search
// over all parameters.
TEST(VariableProjection, MatchesLevenbergMarquardt) {
  const TemporaryDirectory directory;
  const std::string objective_text = MakeCurveToml(directory.WriteFile(
      "d.csv",
      SimulateCurveCsv(30, [](double x) { return 4 * std::exp(-x) - 1 + 0.1 * x; }, 0.05)));
  for (const auto* bounds_toml : {"a = {}\nb = {}\nc = {}", "a.max = 3\nb.min = 0\nc.max = 0.05",
                                  "a.scale = 'log'\nb = { min = 0.01, scale = 'log' }\nc = {}"}) {
    const auto run_fit = [&](const std::string& optimizer_name) {
      return RunFit(MakeFormulaToml(
                        "a * exp(-k * x) + b + c * x",
                        StrFormat("k = {{ start = 2, min = 0.3, max = 9 }}\n{}", bounds_toml)) +
                    StrFormat("{}[optimizer]\nname = '{}'", objective_text, optimizer_name))
          .fits[0];
    };
    const FitResult projection_fit = run_fit("variable-projection");
    EXPECT_EQ(projection_fit.optimization.termination_reason, TerminationReason::kConverged);
    EXPECT_NEAR(projection_fit.cost, run_fit("levenberg-marquardt").cost,
                1e-10 * projection_fit.cost)
        << bounds_toml;
  }
}

TEST(LeastSquares, ConvergesFromPoorlyScaledStart) {
  const TemporaryDirectory directory;
  for (const double scale : {1e-12, 1e-9, 1e9, 1e12}) {
    std::string table = "x,y\n";
    for (int k = 1; k < 20; ++k) table += StrFormat("{},{}\n", k * scale, scale * k / (k + 4.0));
    const FitResult fit = RunFit(MakeFormulaToml("a * x / (b + x)", "a = {}\nb = {}") +
                                 MakeCurveToml(directory.WriteFile("d.csv", table)))
                              .fits[0];
    EXPECT_NEAR(GetParameterResult(fit, "b").value / scale, 4, 1e-8) << scale;
  }
}

}  // namespace
}  // namespace visfit
