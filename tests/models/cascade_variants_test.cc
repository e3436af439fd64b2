// Tests the cascade's alternative cortices, stages, channels and pooling through study files.
#include "core/parameters/parameter_space.h"
#include "core/tensor/operations/steady_state.h"
#include "datasets/stimuli/stimulus_spec.h"
#include "objectives/probes/channel_tuning.h"
#include "tests/support/gradient_test_case.h"
#include "tests/support/helpers.h"
#include "tests/support/study_helpers.h"
#include "visfit/core/format.h"
#include "visfit/core/operations.h"
#include "visfit/models/capabilities.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

const std::string kColorOptions = "channels = 'opponent'\npooling = 'separate'";

class CascadeVariants : public testing::Test {
 protected:
  FitResult EvaluateCascade(const std::string& options, bool computes_gradient = false) const {
    return RunEvaluation(MakeModelToml("cascade", options) + MakeOpinionScoresToml(scores_path_),
                         {.computes_gradient = computes_gradient})
        .fits[0];
  }

  double ComputePairDistance(const EncodedImage& a, const EncodedImage& b,
                             const std::string& options) {
    directory_.WriteFile("a.png", a);
    directory_.WriteFile("b.png", b);
    scores_path_ = directory_.WriteFile(
        "pair.csv", "reference,distorted,mos\na.png,b.png,3\na.png,a.png,5\nb.png,a.png,4\n");
    const FitResult fit = EvaluateCascade(options, /*computes_gradient=*/true);
    const std::vector<Prediction>& rows = fit.objectives[0].fit_statistics.rows;
    EXPECT_EQ(rows[1].distance, 0) << options;
    for (const ParameterResult& parameter : fit.parameters)
      EXPECT_TRUE(std::isfinite(parameter.cost_derivative))
          << parameter.name << " with " << options;
    return rows[0].distance;
  }

  TemporaryDirectory directory_;
  std::string scores_path_ = directory_.WriteQualityDataset(2, 5);
};

TEST_F(CascadeVariants, SupportsOmittedRepeatedAndReorderedStages) {
  const double default_cost = EvaluateCascade("").cost;
  EXPECT_EQ(EvaluateCascade("stages = ['brightness', 'Contrast', 'csf', 'masking']").cost,
            default_cost);
  for (const std::string stages : {"[]", "['csf', 'masking', 'contrast', 'brightness']",
                                   "['optics', 'power', 'contrast']", "['masking', 'masking']"}) {
    const double cost = EvaluateCascade("stages = " + stages).cost;
    EXPECT_TRUE(std::isfinite(cost) && cost != default_cost) << stages;
  }
  const FitResult repeated_stage_fit =
      EvaluateCascade("stages = ['masking', 'masking']\nheld = 'masking_2'");
  EXPECT_EQ(GetParameterResult(repeated_stage_fit, "masking.sigma").state, ParameterState::kFree);
  EXPECT_EQ(GetParameterResult(repeated_stage_fit, "masking_2.sigma").state,
            ParameterState::kFixed);
}

TEST_F(CascadeVariants, RejectsInapplicableOptions) {
  EXPECT_INPUT_ERROR(EvaluateCascade("stages = ['maskng']"), "did you mean 'masking'");
  EXPECT_INPUT_ERROR(EvaluateCascade("stages = ['csf']\nheld = 'masking'"),
                     "'masking', which is not in 'stages'");
  EXPECT_INPUT_ERROR(EvaluateCascade("cortex = 'linear'\nsaturates = false"),
                     "needs cortex = 'divisive-normalization'");
  EXPECT_INPUT_ERROR(EvaluateCascade("tolerance = 1e-3"), "needs cortex = 'wilson-cowan'");
  EXPECT_INPUT_ERROR(EvaluateCascade("cortex = 'wilson-cowan'\ntolerance = 0"),
                     "tolerance must be in [1e-06, 0.01], got 0");
}

TEST_F(CascadeVariants, DistanceIsFiniteForUniformAndSinglePixelImages) {
  for (const std::string& options : {std::string("cortex = 'wilson-cowan'"), kColorOptions}) {
    EXPECT_GT(ComputePairDistance(MakeUniformImage({19, 26}, 0), MakeUniformImage({19, 26}, 255),
                                  options),
              0);
    EXPECT_GT(
        ComputePairDistance(MakeUniformImage({19, 26}, 128), MakeTestImage({19, 26}, 1), options),
        0);
    EXPECT_GT(ComputePairDistance(MakeUniformImage({1, 1}, 9), MakeTestImage({1, 1}, 1), options),
              0);
  }
}

TEST_F(CascadeVariants, OnlyOpponentChannelsDetectIsoluminantChange) {
  const EncodedImage gray = MakeUniformImage({32, 32}, 128);
  EncodedImage red{gray.size, 3, 255, std::vector<uint8_t>()};
  for (size_t i = 0; i < gray.size.GetArea(); ++i)
    std::get<0>(red.codes).insert(std::get<0>(red.codes).end(), {192, 100, 128});
  EXPECT_GT(ComputePairDistance(gray, red, "channels = 'opponent'"),
            20 * ComputePairDistance(gray, red, ""));
}

TEST_F(CascadeVariants, GradientMatchesFiniteDifferencesWithSharedReference) {
  for (const std::string& options : {std::string("cortex = 'wilson-cowan'"), kColorOptions}) {
    const FitResult fit = EvaluateCascade(options, /*computes_gradient=*/true);
    const ParameterResult& parameter = GetParameterResult(fit, "csf.high");
    const auto evaluate_cost = [&](double factor) {
      return EvaluateCascade(StrFormat("{}\nparameters.'csf.high'.start = {}", options,
                                       factor * parameter.value))
          .cost;
    };
    EXPECT_NEAR(parameter.cost_derivative,
                (evaluate_cost(1.02) - evaluate_cost(0.98)) / (0.04 * parameter.value),
                0.03 * std::abs(parameter.cost_derivative))
        << options;
  }
}

TEST_F(CascadeVariants, WilsonCowanToleranceBoundsDistanceError) {
  for (const std::string parameters_text :
       {"",
        "parameters = { 'cortex.acceleration'.start = 2.5, 'cortex.knee.4'.start = 1e-3, "
        "'cortex.knee.3'.start = 1e-3 }"}) {
    const auto predict_rows = [&](const char* tolerance) {
      return EvaluateCascade(StrFormat("cortex = 'wilson-cowan'\ntolerance = {}\n{}", tolerance,
                                       parameters_text))
          .objectives[0]
          .fit_statistics.rows;
    };
    const std::vector<Prediction> reference_rows = predict_rows("2e-6");
    for (size_t i = 0; const Prediction& row : predict_rows("1e-4"))
      EXPECT_NEAR(row.distance / reference_rows[i++].distance, 1, 1e-3) << parameters_text;
  }
}

// Three populations with strong cyclic inhibition oscillate indefinitely.
TEST(SteadyState, ReturnsNanWithoutConvergence) {
  Tape tape;
  const FloatImage first_input = MakeRandomImage({3, 3}, 1, 0.9, 1);
  const FloatImage second_input = MakeRandomImage({3, 3}, 2, 0.9, 1);
  const auto solve_steady_state = [&](double weight) {
    const auto inhibit_cyclically = [=](const TensorList& f) {
      return TensorList{weight * f[2], weight * f[0], weight * f[1]};
    };
    return tape.CopyToHost(
        SolveSteadyState({tape.AddConstant(first_input), tape.AddConstant(second_input),
                          tape.AddConstant(first_input)},
                         {1, inhibit_cyclically, inhibit_cyclically}, 1e-4)[0])(0, 0);
  };
  EXPECT_NEAR(solve_steady_state(0.5), 0.95 / 1.5, 0.1);
  EXPECT_TRUE(std::isnan(solve_steady_state(20)));
}

TEST(TunedSensors, ResponsePeaksAtDeclaredTuning) {
  ConfigTable config(
      "", {{"cortex", "", std::string("linear")}, {"stages", "", std::string("optics")}});
  ParameterSet parameters;
  const auto model = MakeBuiltinModels().GetEntry("cascade").make_model(config, parameters);
  const ParameterValues p = ParameterSpace(parameters, {})
                                .GetInitialValuesWithDerivatives()
                                .groups[0]
                                .CopyWithoutDerivatives();
  for (const double orientation : {0, 45, 90, 135}) {
    const FloatImage pattern =
        StimulusSpec{.frequency = 3, .orientation = orientation, .sigma = 0.4}.RenderPattern(
            {{128, 128}, 48});
    Tape tape;
    const Tensor luminance = tape.AddConstant(pattern) + 1;
    const std::vector<ChannelResponse> channels =
        model->GetCapability<TunedSensors>()->ComputeChannelResponses(tape, {luminance, {48}}, p);
    const ChannelResponse& strongest_channel =
        *std::ranges::max_element(channels, {}, [](const ChannelResponse& channel) {
          return EvaluateReduction(SumProducts(channel.responses, channel.responses)).GetValue() *
                 channel.spacing * channel.spacing;
        });
    EXPECT_EQ(strongest_channel.orientation, orientation);
    EXPECT_EQ(strongest_channel.frequency, 3);
    EXPECT_EQ(&strongest_channel, &FindBestTunedChannel(channels, 3, orientation - 180));
  }
}

}  // namespace
}  // namespace visfit
