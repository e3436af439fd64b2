#include "objectives/psychophysics/image_d_prime.h"

#include <algorithm>
#include <cmath>

#include "models/external/finite_differences.h"
#include "visfit/core/input_error.h"
#include "visfit/core/operations.h"

namespace visfit {
namespace {

// Evaluates one stimulus at any target contrast, reusing the model's response to the mask alone.
class StimulusPresentation {
 public:
  StimulusPresentation(const ImageDistance& model, const ThresholdPooling& threshold_pooling,
                       const MaskedStimulus& stimulus, const ParameterValues& p)
      : model_(model),
        threshold_pooling_(threshold_pooling),
        stimulus_(stimulus),
        p_(p),
        mask_response_(ComputeResponse(0)) {
    if (p.GetVariableCount() == 0) tape_.RetainForBackward(mask_response_);
    for (const float sample : stimulus.target->pattern.GetSamples())
      peak_amplitude_ = std::max(peak_amplitude_, std::abs(sample));
  }

  // A display cannot exceed full contrast. Above it, the detectability is extrapolated in
  // proportion to `contrast`, so that the optimizer still receives a finite cost and a gradient.
  Dual ComputeDetectability(const Dual& contrast) {
    const Tape::Scope scope(tape_);
    const Stimulus& target = *stimulus_.target;
    const double area_square_degrees = static_cast<double>(target.pattern.size().GetArea()) /
                                       (target.pixels_per_degree * target.pixels_per_degree);
    const bool exceeds_full_contrast = contrast.GetValue() * peak_amplitude_ > 1;
    const Dual detectability = threshold_pooling_.compute_detectability(
        mask_response_, ComputeResponse(exceeds_full_contrast ? 1.0 / peak_amplitude_ : contrast),
        area_square_degrees, p_);
    return exceeds_full_contrast ? detectability * contrast * peak_amplitude_ : detectability;
  }

 private:
  TensorList ComputeResponse(const Dual& contrast) {
    const Stimulus& target = *stimulus_.target;
    const double background_luminance = target.background_luminance;
    TensorList patterns = {tape_.AddConstant(target.pattern)};
    std::vector<Dual> weights = {background_luminance * contrast};
    if (stimulus_.mask) {
      patterns.push_back(tape_.AddConstant(*stimulus_.mask));
      weights.emplace_back(background_luminance * stimulus_.mask_contrast);
    }
    const Tensor luminance =
        RectifySamples(ComputeWeightedSum(patterns, std::move(weights), background_luminance));
    return model_.ComputeResponse(tape_,
                                  {luminance, {.pixels_per_degree = target.pixels_per_degree}}, p_);
  }

  const ImageDistance& model_;
  const ThresholdPooling& threshold_pooling_;
  const MaskedStimulus& stimulus_;
  const ParameterValues& p_;
  Tape tape_;
  TensorList mask_response_;
  float peak_amplitude_ = 0;
};

}  // namespace

DPrimeFunction MakeImageDPrimeFunction(const ImageDistance& model,
                                       const ThresholdPooling& threshold_pooling,
                                       std::vector<MaskedStimulus> stimuli) {
  const ImageDistanceInfo distance_info = model.GetDistanceInfo();
  double max_pixels_per_degree = 0;
  for (const MaskedStimulus& stimulus : stimuli) {
    const Size size = stimulus.target->pattern.size();
    if (std::min(size.row_count, size.column_count) < distance_info.min_image_size)
      throw InputError("stimulus size {0} x {1} is below the model's minimum of {2} x {2}",
                       size.column_count, size.row_count, distance_info.min_image_size);
    max_pixels_per_degree = std::max(max_pixels_per_degree, stimulus.target->pixels_per_degree);
  }
  const bool needs_finite_differences = !distance_info.has_image_derivatives;
  const double relative_noise =
      10 * (needs_finite_differences ? distance_info.relative_noise : kImageRelativeNoise);
  const auto make_row_function = [&model, needs_finite_differences, relative_noise,
                                  threshold_pooling, stimuli = std::move(stimuli)](
                                     size_t row_index,
                                     const ParameterValues& p) -> RowDPrimeFunction {
    if (needs_finite_differences) {
      const auto compute_detectability = [&, row_index](double contrast,
                                                        const ParameterValues& values) {
        return StimulusPresentation(model, threshold_pooling, stimuli[row_index], values)
            .ComputeDetectability(contrast);
      };
      return AddFiniteDifferenceDerivative(compute_detectability, p, relative_noise);
    }
    return std::bind_front(
        &StimulusPresentation::ComputeDetectability,
        std::make_shared<StimulusPresentation>(model, threshold_pooling, stimuli[row_index], p));
  };
  std::vector<ParameterId> inactive_parameters =
      distance_info.get_inactive_parameters({.pixels_per_degree = max_pixels_per_degree});
  inactive_parameters.append_range(threshold_pooling.inactive_parameters);
  return {make_row_function, inactive_parameters, relative_noise};
}

}  // namespace visfit
