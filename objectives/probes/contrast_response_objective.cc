// The objective `contrast-response` measures the contrast response curves of the sensors tuned to a
// Gabor target, alone and on background gratings. It has no data and zero cost.
#include <numbers>

#include "core/math/statistics.h"
#include "datasets/image_io/thumbnails.h"
#include "datasets/stimuli/stimulus_spec.h"
#include "objectives/base/model_probe.h"
#include "objectives/probes/channel_tuning.h"
#include "visfit/core/format.h"
#include "visfit/core/operations.h"
#include "visfit/objectives/objective.h"

namespace visfit {
namespace {

// The target contrasts, as fractions of the highest contrast that is displayable on every
// background.
constexpr std::array kContrastFractions = {0.0, 1.0 / 32, 1.0 / 16, 1.0 / 8, 0.25, 0.5, 0.75, 1.0};
// The number of background phases over which responses are averaged.
constexpr int kPhaseCount = 4;
// The Gabor's standard deviation and the image's side length, in cycles of the target.
constexpr double kSigmaCycles = 1.5;
constexpr double kFieldCycles = 8;

// The statistics are:
// - the log-log slope of the response over the highest octave of contrast, without a background;
// - the smallest decrease in curve height between successive contrasts of the matched background;
// - the smallest such decrease over all backgrounds;
// - the smallest height on an unmatched background - the height on the matched one.
// The matched background is the grating with the smallest tuning distance from the target. The last
// statistic uses the highest background contrast.
const std::vector<std::string> kStatisticNames = {"response_slope", "fall_alike", "fall_least",
                                                  "selectivity"};

struct Background {
  double frequency;
  double relative_orientation;  // In degrees from the target's orientation.
  double contrast;              // RMS contrast.
};

struct ContrastResponseSettings {
  double frequency;
  double orientation;
  std::vector<double> background_frequencies;
  std::vector<double> background_orientations;
  std::vector<double> background_contrasts;  // In ascending order.

  // Returns a blank background followed by all combinations, with contrast varying fastest.
  std::vector<Background> ListBackgrounds() const {
    std::vector<Background> backgrounds = {{frequency, 0, 0}};
    for (const double background_frequency : background_frequencies) {
      for (const double relative_orientation : background_orientations) {
        for (const double contrast : background_contrasts)
          backgrounds.push_back({background_frequency, relative_orientation, contrast});
      }
    }
    return backgrounds;
  }

  // Chooses the resolution so that one channel peaks at the target frequency and the finest grating
  // has at least 4 pixels per cycle.
  SamplingGrid MakeGrid() const {
    const double pixels_per_cycle =
        4 * std::exp2(std::max(
                2.0, std::ceil(std::log2(std::ranges::max(background_frequencies) / frequency))));
    const int side_length = static_cast<int>(kFieldCycles * pixels_per_cycle);
    return {{side_length, side_length}, pixels_per_cycle * frequency};
  }

  double GetMaxTargetContrast() const {
    return 1 - std::numbers::sqrt2 * background_contrasts.back();
  }

  FloatImage RenderTarget() const {
    return StimulusSpec{
        .frequency = frequency, .orientation = orientation, .sigma = kSigmaCycles / frequency}
        .RenderPattern(MakeGrid());
  }

  // Returns the target plus the background grating, as luminance / mean luminance - 1.
  FloatImage ComposeStimulus(const FloatImage& target, double contrast, const FloatImage& grating,
                             const Background& background) const {
    return FloatImage::FromFunction(MakeGrid().size, [&](int row, int column) {
      return contrast * target(row, column) +
             std::numbers::sqrt2 * background.contrast * grating(row, column);
    });
  }

  FloatImage RenderGrating(const Background& background, int phase_index) const {
    return StimulusSpec{.frequency = background.frequency,
                        .orientation = orientation + background.relative_orientation,
                        .phase = 360.0 * (phase_index + 0.5) / kPhaseCount}
        .RenderPattern(MakeGrid());
  }
};

class ContrastResponseProbe final : public CostFunctionBase {
 public:
  ContrastResponseProbe(const TunedSensors& model, const ContrastResponseSettings& settings)
      : model_(model),
        settings_(settings),
        backgrounds_(settings.ListBackgrounds()),
        target_(settings.RenderTarget()) {
    const auto output_count = static_cast<int>(backgrounds_.size() * kContrastFractions.size());
    SetProperties(
        {.problem = {.relative_noise = 1e-4,
                     .operation_count = kOperationsPerPixel *
                                        static_cast<double>(settings.MakeGrid().size.GetArea()) *
                                        kPhaseCount * output_count},
         .output_count = output_count});
  }

  // For each background and target contrast, outputs the response minus the response to the
  // background alone.
  Evaluation EvaluateCost(GroupValues p, Derivatives /*derivatives*/,
                          const Executor& executor) const override {
    const ParameterValues constant_values = p[0].CopyWithoutDerivatives();
    const auto compute_curve = [&](size_t background_index) {
      std::vector<double> increments(kContrastFractions.size());
      for (int phase_index = 0; phase_index < kPhaseCount; ++phase_index) {
        const FloatImage grating =
            settings_.RenderGrating(backgrounds_[background_index], phase_index);
        for (size_t k = 0; k < kContrastFractions.size(); ++k)
          increments[k] +=
              ComputeMeanResponse(
                  settings_.ComposeStimulus(
                      target_, kContrastFractions.at(k) * settings_.GetMaxTargetContrast(), grating,
                      backgrounds_[background_index]),
                  constant_values) /
              kPhaseCount;
      }
      for (const double baseline = increments[0]; double& increment : increments)
        increment -= baseline;
      return increments;
    };
    Evaluation evaluation{.cost = 0};
    for (const std::vector<double>& increments :
         ParallelMap(executor, "contrast_response.curves", backgrounds_.size(), compute_curve))
      evaluation.outputs.append_range(increments);
    return evaluation;
  }

  FitStatistics ComputeStatistics(GroupValues /*p*/, std::span<const double> outputs,
                                  double /*fitted_parameter_count*/) const override {
    // The height of a curve is its mean divided by the mean of the curve without a background.
    const auto compute_height = [&](size_t background_index) {
      return ComputeMean(GetResponseCurve(outputs, background_index)) /
             ComputeMean(GetResponseCurve(outputs, 0));
    };
    const size_t contrast_count = settings_.background_contrasts.size();
    const auto compute_detuning = [&](size_t background_index) {
      return ComputeTuningDistance(backgrounds_[background_index].frequency / settings_.frequency,
                                   backgrounds_[background_index].relative_orientation);
    };
    // The index of the matched background at its highest contrast. Index 0 is the blank background.
    size_t matched_background_index = contrast_count;
    for (size_t max_contrast_background_index = contrast_count;
         max_contrast_background_index < backgrounds_.size();
         max_contrast_background_index += contrast_count) {
      if (compute_detuning(max_contrast_background_index) <
          compute_detuning(matched_background_index))
        matched_background_index = max_contrast_background_index;
    }
    double min_matched_decrease = kInfinity;
    double min_decrease = kInfinity;
    double min_unmatched_height = kNaN;
    for (size_t background_index = 1; background_index < backgrounds_.size(); ++background_index) {
      const size_t contrast_index = (background_index - 1) % contrast_count;
      const double decrease = compute_height(contrast_index == 0 ? 0 : background_index - 1) -
                              compute_height(background_index);
      min_decrease = std::min(min_decrease, decrease);
      if (background_index - contrast_index + contrast_count - 1 == matched_background_index)
        min_matched_decrease = std::min(min_matched_decrease, decrease);
      if (contrast_index + 1 == contrast_count && background_index != matched_background_index)
        min_unmatched_height = std::fmin(min_unmatched_height, compute_height(background_index));
    }
    FitStatistics fit_statistics = MakeNamedStatistics(
        kStatisticNames,
        std::array{std::log2(outputs[kContrastFractions.size() - 1] /
                             outputs[kContrastFractions.size() - 3]),
                   min_matched_decrease, min_decrease,
                   min_unmatched_height - compute_height(matched_background_index)});
    if (!AreAllFinite(outputs)) {
      for (Statistic& statistic : fit_statistics.statistics) statistic.value = kNaN;
    }
    for (const double frequency : settings_.background_frequencies)
      fit_statistics.charts.push_back(MakeResponseChart(outputs, frequency));
    return fit_statistics;
  }

 private:
  static std::span<const double> GetResponseCurve(std::span<const double> outputs,
                                                  size_t background_index) {
    return outputs.subspan(background_index * kContrastFractions.size(), kContrastFractions.size());
  }

  // Returns the mean response magnitude of the best-tuned channel within one sigma of the target's
  // center.
  double ComputeMeanResponse(const FloatImage& stimulus, const ParameterValues& p) const {
    Tape tape;
    const ViewingConditions viewing_conditions{settings_.MakeGrid().pixels_per_degree};
    const double mean_luminance = viewing_conditions.white_luminance / kWhiteToMeanLuminanceRatio;
    const Tensor luminance = RectifySamples(
        ComputeWeightedSum({tape.AddConstant(stimulus)}, {mean_luminance}, mean_luminance));
    const ChannelResponse channel = FindBestTunedChannel(
        model_.ComputeChannelResponses(tape, {luminance, viewing_conditions}, p),
        settings_.frequency, settings_.orientation);
    const FloatImage responses = tape.CopyToHost(channel.responses);
    const int center = responses.size().row_count / 2;
    std::vector<double> magnitudes;
    for (int row = 0; row < responses.size().row_count; ++row) {
      for (int column = 0; column < responses.size().column_count; ++column) {
        if (std::hypot(row - center, column - center) <= 2 * center * kSigmaCycles / kFieldCycles)
          magnitudes.push_back(std::abs(responses(row, column)));
      }
    }
    return ComputeMean(magnitudes);
  }

  Chart MakeResponseChart(std::span<const double> outputs, double frequency) const {
    Chart chart{StrFormat("Responses on backgrounds of {:g} c/deg", frequency),
                StrFormat("The target frequency is {:g} c/deg. Solid lines show a background RMS "
                          "contrast of {:g}, "
                          "and dashed lines show lower contrasts.",
                          settings_.frequency, settings_.background_contrasts.back()),
                {"target contrast"},
                {"response increment"}};
    for (size_t background_index = 0; background_index < backgrounds_.size(); ++background_index) {
      const auto [background_frequency, relative_orientation, contrast] =
          backgrounds_[background_index];
      if (background_index > 0 && background_frequency != frequency) continue;
      const std::string name = background_index == 0
                                   ? "no background"
                                   : StrFormat("rotated {:g}°", relative_orientation);
      const SeriesType series_type =
          background_index == 0 || contrast == settings_.background_contrasts.back()
              ? SeriesType::kLine
              : SeriesType::kDashes;
      for (size_t k = 0; const double increment : GetResponseCurve(outputs, background_index))
        chart.AddPoint(name, series_type,
                       kContrastFractions.at(k++) * settings_.GetMaxTargetContrast(), increment);
      chart.AddPoint(name, series_type, kNaN, kNaN);
    }
    return chart;
  }

  const TunedSensors& model_;
  const ContrastResponseSettings& settings_;
  std::vector<Background> backgrounds_;
  FloatImage target_;
};

CaptionedImages RenderThumbnails(const ContrastResponseSettings& settings) {
  CaptionedImages thumbnails;
  for (const Background& background : settings.ListBackgrounds()) {
    const auto [frequency, relative_orientation, contrast] = background;
    if (contrast > 0 && contrast < settings.background_contrasts.back()) continue;
    thumbnails.emplace_back(contrast == 0 ? "target"
                                          : StrFormat("background of {:g} c/deg, rotated {:g}°",
                                                      frequency, relative_orientation),
                            EncodeThumbnail(settings.ComposeStimulus(
                                settings.RenderTarget(), settings.GetMaxTargetContrast() / 2,
                                settings.RenderGrating(background, 0), background)));
  }
  return thumbnails;
}

ObjectiveLoader MakeLoader(ConfigTable& config) {
  constexpr double kMaxValueCount = 8;
  const auto read_list = [&](const char* key, std::vector<double> default_values,
                             const ValueRange& range, const char* description) {
    std::vector<double> values = config.GetDoubleList(key, description);
    if (values.empty()) return default_values;
    for (const double value : values)
      CheckInRange(config.GetSourceLocation(key), key, value, range);
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    CheckInRange(config.GetSourceLocation(key), StrFormat("the number of {}", key),
                 static_cast<double>(values.size()), {1, kMaxValueCount});
    return values;
  };
  const double frequency =
      config.GetPositiveDouble("frequency", 3, "spatial frequency of the target, in c/deg");
  CheckInRange(config.GetSourceLocation("frequency"), "frequency", frequency, {0.25, 32});
  const ContrastResponseSettings settings{
      frequency,
      config
          .GetDouble("orientation",
                     "bar orientation of the target, in degrees from vertical (default 0)")
          .value_or(0),
      read_list("background_frequencies", {frequency, 2 * frequency, 4 * frequency},
                {frequency / 4, 8 * frequency},
                "background frequencies, in c/deg (default 1, 2 and 4 times the target frequency)"),
      read_list("background_orientations", {0, 45, 90}, {-180, 180},
                "background orientations, in degrees from the target (default 0, 45 and 90)"),
      read_list("background_contrasts", {0.1, 0.2}, {1e-3, 0.5},
                "background RMS contrasts (default 0.1 and 0.2)")};
  return MakeProbeLoader(kStatisticNames, [settings](const DataRequest& /*request*/) {
    const auto make_probe = [settings](const CostFunctionContext& context) {
      return std::make_unique<ContrastResponseProbe>(*context.model.GetCapability<TunedSensors>(),
                                                     settings);
    };
    return std::make_unique<ProbeObjective>(make_probe, ObjectiveData(),
                                            std::bind_front(RenderThumbnails, settings));
  });
}

}  // namespace

ObjectiveFactory MakeContrastResponseFactory() {
  return {"contrast-response",
          "contrast responses of tuned sensors to a target on background gratings",
          {GetCapabilityId<TunedSensors>()},
          MakeLoader};
}

}  // namespace visfit
