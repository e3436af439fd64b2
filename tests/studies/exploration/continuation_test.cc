// The expected values come from the AUTO tutorial or from closed-form solutions, or were computed
// independently with Newton's method on the defining equations.
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>

#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

using Json = nlohmann::json;
using ::testing::HasSubstr;

struct ExpectedPoint {
  std::string kind;
  double value;
  double frequency = kNaN;
};

std::string MakeEquationsToml(const std::string& rates, const std::string& extra_toml = "") {
  return MakeModelToml("equations", StrFormat("rates = {{ {} }}\n{}", rates, extra_toml));
}

Json RunContinuation(const std::string& model_toml, const std::string& parameter_name,
                     double start_value, double end_value, const std::string& extra_toml = "") {
  return RunFirstExploration(
      model_toml + MakeExploreToml("continuation",
                                   StrFormat("parameter = '{}'\nfrom = {}\nto = {}\n{}",
                                             parameter_name, start_value, end_value, extra_toml)));
}

void ExpectSpecialPoints(const Json& result, const std::vector<ExpectedPoint>& expected_points,
                         double tolerance = 1e-8) {
  ASSERT_EQ(result["points"].size(), expected_points.size())
      << result["points"].dump().substr(0, 1500) << result["findings"];
  for (size_t k = 0; const auto& [kind, value, frequency] : expected_points) {
    const Json& point = result["points"][k++];
    EXPECT_EQ(point["kind"], kind) << value;
    EXPECT_NEAR(point["value"], value, tolerance) << kind;
    if (!std::isnan(frequency)) {
      EXPECT_NEAR(point["frequency"], frequency, 10 * tolerance);
    }
  }
}

const std::string kAbReactionModel = MakeEquationsToml(
    "u1 = '-u1 + p1 * (1 - u1) * exp(u2)', u2 = '-u2 + p1 * 14 * (1 - u1) * exp(u2) - p3 * u2'",
    "parameters.p3.fixed = 2");

TEST(Continuation, FindsFoldsAndHopfPointOfAbReaction) {
  std::vector<ExpectedPoint> expected_points = {
      {"fold", 0.105738978272}, {"fold", 0.088931846186}, {"hopf", 0.130900044820, 4.007774663}};
  for (const double end_value : {0.15, 0.2, 1.0, 100.0})
    ExpectSpecialPoints(RunContinuation(kAbReactionModel, "p1", 0, end_value), expected_points);
  const Json result = RunContinuation(kAbReactionModel, "p1", 0, 0.2);
  EXPECT_NEAR(result["points"][0]["state"]["u1"], 0.311017763495, 1e-8);
  EXPECT_NEAR(result["points"][2]["state"]["u2"], 4.177042958050, 1e-8);
  std::ranges::reverse(expected_points);
  ExpectSpecialPoints(RunContinuation(kAbReactionModel, "p1", 0.2, 0), expected_points);
}

TEST(Continuation, FindsWilsonCowanBifurcations) {
  const std::string parameter_set_a =
      "parameters = { c1.fixed = 12, c2.fixed = 4, c3.fixed = 13, c4.fixed = 11, a_e.fixed = 1.2, "
      "theta_e.fixed = 2.8, a_i.fixed = 1, theta_i.fixed = 4 }";
  const auto run_wilson_cowan = [](const std::string& extra_toml) {
    return RunContinuation(MakeModelToml("wilson-cowan", extra_toml), "P", -2, 3);
  };
  ExpectSpecialPoints(run_wilson_cowan(parameter_set_a),
                      {{"fold", 0.3047528640}, {"fold", -0.3996101142}});
  ExpectSpecialPoints(run_wilson_cowan("sigmoid = 'plain'\n" + parameter_set_a),
                      {{"fold", 0.0270063525}, {"fold", -0.6106720774}});
  ExpectSpecialPoints(
      run_wilson_cowan(""),
      {{"fold", 1.0873304562}, {"fold", 0.9086834273}, {"hopf", 1.8793131981, 2.6643132274}});
  ExpectSpecialPoints(
      run_wilson_cowan("sigmoid = 'plain'"),
      {{"fold", 1.0173727964}, {"fold", 0.8776928346}, {"hopf", 1.8235693275, 2.6333814692}});
}

// Returns the TOML of a variable discretized on `point_count` interior grid points, with both
// boundaries fixed at `boundary_value`. `format_rate(i, diffusion)` returns the time derivative at
// point i.
std::string DiscretizeOnGrid(const std::string& name, int point_count, double boundary_value,
                             const std::function<std::string(int, std::string)>& format_rate) {
  const auto format_variable = [&](int i) {
    return i < 1 || i > point_count ? StrFormat("{}", boundary_value) : StrFormat("{}{}", name, i);
  };
  std::string rates;
  for (int i = 1; i <= point_count; ++i)
    rates += StrFormat("rates.{} = '{}'\nstate.{} = {}\n", format_variable(i),
                       format_rate(i, StrFormat("({} - 2 * {} + {}) * {}", format_variable(i - 1),
                                                format_variable(i), format_variable(i + 1),
                                                (point_count + 1) * (point_count + 1))),
                       format_variable(i), boundary_value);
  return rates;
}

TEST(Continuation, FindsBratuFold) {
  for (const auto& [point_count, expected_fold_value] : {std::pair(9, 3.4954932943),
                                                         {19, 3.5092569575},
                                                         {49, 3.5130993909},
                                                         {99, 3.5136479040},
                                                         {199, 3.5137850164}}) {
    const auto format_rate = [](int i, const std::string& diffusion) {
      return StrFormat("{} + p * exp(u{})", diffusion, i);
    };
    ExpectSpecialPoints(
        RunContinuation(
            MakeModelToml("equations", DiscretizeOnGrid("u", point_count, 0, format_rate)), "p", 0,
            4),
        {{"fold", expected_fold_value}});
  }
}

TEST(Continuation, FindsBrusselatorHopfPoints) {
  ExpectSpecialPoints(
      RunContinuation(MakeEquationsToml("x = '2 - (B + 1) * x + x^2 * y', y = 'B * x - x^2 * y'",
                                        "state = { x = 2, y = 1 }"),
                      "B", 1, 8),
      {{"hopf", 5, 2}});
  const auto format_x_rate = [](int i, const std::string& diffusion) {
    return StrFormat("0.008 / L^2 * {1} + 2 - 6.45 * x{0} + x{0}^2 * y{0}", i, diffusion);
  };
  const auto format_y_rate = [](int i, const std::string& diffusion) {
    return StrFormat("0.004 / L^2 * {1} + 5.45 * x{0} - x{0}^2 * y{0}", i, diffusion);
  };
  std::vector<ExpectedPoint> expected_points;
  for (const int k : {1, 2})
    expected_points.push_back({"hopf",
                               100 * std::sin(k * std::numbers::pi / 100) * std::sqrt(0.012 / 0.45),
                               2.1395092895});
  ExpectSpecialPoints(
      RunContinuation(
          MakeModelToml("equations", DiscretizeOnGrid("x", 49, 2, format_x_rate) +
                                         DiscretizeOnGrid("y", 49, 2.725, format_y_rate)),
          "L", 0.1, 1.2),
      expected_points);
}

TEST(Continuation, SwitchesBranchesAtLorenzPitchforkInBothDirections) {
  const std::string rates = "x = '10 * (y - x)', y = 'r * x - y - x * z', z = 'x * y - 8 / 3 * z'";
  const ExpectedPoint hopf{"hopf", 470.0 / 19, 9.6245300637};
  ExpectSpecialPoints(RunContinuation(MakeEquationsToml(rates), "r", 0, 30),
                      {{"branch-point", 1}, hopf, hopf});
  ExpectSpecialPoints(RunContinuation(MakeEquationsToml(rates), "r", 0, 30, "branches = 'first'"),
                      {{"branch-point", 1}});
  const Json reverse_result =
      RunContinuation(MakeEquationsToml(rates, "state = { x = 8.8, y = 8.8, z = 29 }"), "r", 30, 0);
  ExpectSpecialPoints(reverse_result, {hopf, {"branch-point", 1}, hopf}, 1e-7);
  EXPECT_EQ(reverse_result["statistics"]["branches"], 3);
}

TEST(Continuation, DetectsDoubleEigenvaluesInRingNetwork) {
  const Json result = RunContinuation(MakeModelToml("shunting-network"), "d_e", 0, 30);
  ExpectSpecialPoints(result, {{"fold", 26.061263620},
                               {"branch-point", 25.888580707},
                               {"branch-point", 22.372269128},
                               {"branch-point", 5.521035336},
                               {"fold", 5.388106379},
                               {"branch-point", 5.396449095}});
  for (size_t k = 0; const auto& [multiplicity, unstable_count] :
                     {std::pair(1, 1), {2, 3}, {2, 5}, {2, 3}, {1, 2}, {2, 0}}) {
    EXPECT_EQ(result["points"][k]["multiplicity"], multiplicity);
    EXPECT_EQ(result["points"][k++]["unstable_after"], unstable_count);
  }
}

TEST(Continuation, FollowsSymmetryBreakingBranchesInRingNetwork) {
  const Json result =
      RunContinuation(MakeModelToml("shunting-network"), "d_e", 0, 30, "branches = 'all'");
  // The patterns with one or two peaks, centered on a cell or between two cells, each connect the
  // branch points of their mode.
  for (const int branch_number : {2, 3, 4, 5})
    EXPECT_THAT(result["findings"].dump(),
                HasSubstr(StrFormat("Branch {} is closed", branch_number)));
  // A pattern with a single peak is stable.
  EXPECT_TRUE(std::ranges::any_of(result["samples"], [](const Json& sample) {
    return sample["branch"] > 1 && sample["unstable"] == 0;
  }));
}

TEST(Continuation, FindsHopfPointOnConstantBranch) {
  const std::string cell_model = MakeEquationsToml(
      "x = '-x + (1 - x) * (20 * max(x - 0.4, 0) + 1) - 33.3 * x * max(y - 0.4, 0)', y = 'e * (x - "
      "y)'");
  for (const double start_value : {0.0, 0.1})
    ExpectSpecialPoints(RunContinuation(cell_model, "e", start_value, 1000),
                        {{"hopf", 7.2457748869, 7.2855097147}});
}

TEST(Continuation, FindsNarrowUnstableInterval) {
  const std::string spiral_model =
      MakeEquationsToml("x = '(1e-6 - (p - 0.3)^2) * x - y', y = 'x + (1e-6 - (p - 0.3)^2) * y'");
  ExpectSpecialPoints(RunContinuation(spiral_model, "p", -5, 5),
                      {{"hopf", 0.299, 1}, {"hopf", 0.301, 1}});
  // One eigenvalue crosses zero upward just before another crosses zero downward.
  ExpectSpecialPoints(RunContinuation(MakeEquationsToml("x = '(p - 1) * x', y = '(1.001 - p) * y'"),
                                      "p", 0, 3, "branches = 'first'"),
                      {{"branch-point", 1}, {"branch-point", 1.001}});
}

TEST(Continuation, TracesClosedBranchOnce) {
  for (const std::string start_toml :
       {"state.x = 1\nparameters.p.start = 0", "state.x = 0\nparameters.p.start = 1", ""}) {
    const Json result =
        RunContinuation(MakeEquationsToml("x = '1 - x^2 - p^2'", start_toml), "p", -2, 2);
    ASSERT_EQ(result["points"].size(), 2) << start_toml;
    EXPECT_NEAR(
        result["points"][0]["value"].get<double>() * result["points"][1]["value"].get<double>(), -1,
        1e-9);
    EXPECT_EQ(result["statistics"]["closed"], 1);
    EXPECT_THAT(result["findings"].dump(), HasSubstr("is closed"));
  }
}

TEST(Continuation, TracesSShapedBranchAtAnyScale) {
  for (const double scale : {1.0, 1e-5, 1e5}) {
    const Json result = RunContinuation(
        MakeEquationsToml(StrFormat("x = 'p + x / {0} - (x / {0})^3'", scale)), "p", -2, 2);
    ExpectSpecialPoints(result, {{"fold", 2 / std::sqrt(27)}, {"fold", -2 / std::sqrt(27)}});
    ASSERT_EQ(result["stretches"].size(), 3);
    EXPECT_EQ(result["stretches"][1]["stability"], "unstable");
    EXPECT_EQ(result["stretches"][2]["stability"], "stable");
  }
}

TEST(Continuation, HandlesInitialAndTranscriticalBranchPoints) {
  ExpectSpecialPoints(
      RunContinuation(MakeEquationsToml("x = 'p * x - x^3'", "parameters.p.start = 0"), "p", -1, 1),
      {{"branch-point", 0}});
  const Json transcritical_result = RunContinuation(
      MakeEquationsToml("x = '(x - sin(p)) * (p^2 + 2 * p - 3 + sin(1) - x)'", "state.x = 0"), "p",
      0, 2);
  ExpectSpecialPoints(transcritical_result, {{"branch-point", 1}});
  EXPECT_EQ(transcritical_result["statistics"]["branches"], 3);
}

TEST(Continuation, ContinuesThroughNonSmoothPoints) {
  ExpectSpecialPoints(
      RunContinuation(MakeEquationsToml("x = '-x + min(max(2 * x + p, 0), 1)'"), "p", -3, 2),
      {{"fold", 0}, {"fold", -1}}, 1e-7);
}

TEST(Continuation, ReportsDivergenceAndMissingSteadyState) {
  EXPECT_THAT(RunContinuation(MakeEquationsToml("x = '1 - p * x'"), "p", 1, -1)["findings"].dump(),
              HasSubstr("infinity"));
  EXPECT_THAT(
      RunContinuation(MakeEquationsToml("x = '1 + x^2 + p^2'"), "p", 1, -1)["findings"].dump(),
      HasSubstr("No isolated steady state"));
}

TEST(Continuation, FollowsFoldsAndHopfPointsInTwoParameters) {
  const Json result = RunFirstExploration(
      kAbReactionModel +
      MakeExploreToml("continuation", "parameters = ['p1', 'p3']\nfrom = [0, 1]\nto = [0.3, 3]"));
  const auto cusp =
      std::ranges::find(result["points"], "cusp", [](const Json& point) { return point["kind"]; });
  ASSERT_NE(cusp, result["points"].end());
  EXPECT_NEAR((*cusp)["parameters"]["p1"], std::exp(-2), 1e-9);
  EXPECT_NEAR((*cusp)["parameters"]["p3"], 2.5, 1e-9);
  EXPECT_NEAR((*cusp)["state"]["u2"], 2, 1e-7);
  std::map<std::string, int> point_counts_by_kind;
  for (const Json& point : result["curves"]) {
    const double u1 = point["state"]["u1"];
    const double decay_rate = 1 + point["parameters"]["p3"].get<double>();
    const double trace = -1 / (1 - u1) - decay_rate + 14 * u1;
    const double determinant = (decay_rate - 14 * u1) / (1 - u1) + 14 * u1 * u1 / (1 - u1);
    EXPECT_NEAR(point["kind"] == "fold" ? determinant : trace, 0, 1e-7);
    EXPECT_GT(determinant, -1e-7);
    ++point_counts_by_kind[point["kind"]];
  }
  EXPECT_GT(std::min(point_counts_by_kind["fold"], point_counts_by_kind["hopf"]), 20);
  EXPECT_THAT(result["regimes"].dump(),
              testing::AllOf(HasSubstr("1 steady, 0 stable"), HasSubstr("3 steady, 2 stable")));
}

TEST(Continuation, AssignsSegmentVerdictsAndFindsLimitCycle) {
  const Json result = RunContinuation(
      MakeEquationsToml("x = 'p * x - y - x * (x^2 + y^2)', y = 'x + p * y - y * (x^2 + y^2)'") +
          "[[objective]]\nkind = 'relations'\naccept = ['oscillation', 'amplitude <= 1']\n",
      "p", -1, 1);
  ASSERT_EQ(result["stretches"].size(), 3) << result["stretches"];
  EXPECT_EQ(result["stretches"][0]["verdict"], "refuted");
  EXPECT_EQ(result["stretches"][1]["verdict"], "accepted");
  EXPECT_NEAR(result["stretches"][1]["to"], 0.25, 2e-3);
  const Json& last_attractor = result["attractors"].back();
  EXPECT_EQ(last_attractor["kind"], "oscillation");
  EXPECT_NEAR(last_attractor["period"], 2 * std::numbers::pi, 0.01);
  EXPECT_NEAR(last_attractor["highest"]["x"], std::sqrt(last_attractor["value"].get<double>()),
              0.01);
}

TEST(Continuation, FollowsDisconnectedBranchesFromAttractors) {
  const std::string isola_model = MakeEquationsToml("x = '-x * ((x - 1)^2 + p^2 - 0.25)'");
  ExpectSpecialPoints(RunContinuation(isola_model, "p", -1, 1), {});
  EXPECT_EQ(RunContinuation(isola_model, "p", -1, 1, "branches = 'all'")["statistics"],
            (Json{{"branches", 2}, {"closed", 1}}));
}

TEST(Continuation, RejectsInvalidConfiguration) {
  EXPECT_INPUT_ERROR(RunContinuation(MakeEquationsToml("x = 'p - k * x'"), "p", 0, 1),
                     "'k' has no value");
  EXPECT_INPUT_ERROR(RunContinuation(MakeEquationsToml("x = 'p - x'", "state.y = 1"), "p", 0, 1),
                     "unknown key 'y'");
  EXPECT_INPUT_ERROR(RunContinuation(MakeEquationsToml("x = 'p - x'"), "p", 1, 1), "needs a range");
  EXPECT_INPUT_ERROR(RunContinuation(MakeModelToml("transducer"), "p", 1, 2),
                     "needs a system of differential equations");
  EXPECT_INPUT_ERROR(RunContinuation(MakeModelToml("wilson-cowan"), "p", 1, 2), "did you mean 'P'");
  EXPECT_INPUT_ERROR(RunFit(kAbReactionModel +
                            MakeExploreToml("continuation", "parameter = 'p1'\nfrom = 0\nto = 1")),
                     "visfit explore");
}

}  // namespace
}  // namespace visfit
