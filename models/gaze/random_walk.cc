#include <cmath>
#include <numbers>

#include "models/gaze/step_length_distribution.h"
#include "visfit/core/enum_names.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

enum class StepDistribution { kPowerLaw, kCauchy, kGaussian };

}  // namespace

template <>
constexpr std::array kEnumNames<StepDistribution> = {"power-law", "cauchy", "gaussian"};

namespace {

class RandomWalk final : public ModelBase<StepLengthDistribution> {
 public:
  RandomWalk(ConfigTable& config, ParameterSet& parameters)
      : distribution_(config.GetEnum<StepDistribution>("steps", "distribution of step lengths")),
        parameter_(parameters.DeclareParameter(
            distribution_ == StepDistribution::kPowerLaw
                ? ParameterDeclaration{.name = "alpha",
                                       .initial_value = 1,
                                       .min = 0.05,
                                       .max = 3,
                                       .description =
                                           "tail exponent: P(step length >= n) = n^-alpha"}
                : ParameterDeclaration{
                      .name = "scale",
                      .initial_value = 2,
                      .min = 0.3,
                      .max = 100,
                      .unit = "cells",
                      .description =
                          "half-width of the Cauchy distribution, or SD of the Gaussian"})) {}

  double ComputeSurvivalProbability(int length, const ParameterValues& p) const override {
    const double parameter_value = p[parameter_].GetValue();
    if (distribution_ == StepDistribution::kPowerLaw) return std::pow(length, -parameter_value);
    const double z = (length - 0.5) / parameter_value;
    return distribution_ == StepDistribution::kCauchy ? 2 * std::atan(1 / z) / std::numbers::pi
                                                      : std::erfc(z / std::numbers::sqrt2);
  }

 private:
  StepDistribution distribution_;
  // The tail exponent `alpha` of the power law, or the `scale` of the other distributions.
  ParameterId parameter_;
};

}  // namespace

ModelFactory MakeWalkFactory() {
  return MakeModelFactory<RandomWalk>(
      "walk", "a random walk on a line, with power-law, Cauchy or Gaussian steps");
}

}  // namespace visfit
