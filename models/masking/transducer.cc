// A transducer based on Legge and Foley (1980), with the cross-pattern masking of Foley (1994). The
// equations may differ from the publications.
#include <cmath>
#include <numbers>

#include "core/base/text.h"
#include "visfit/models/capabilities.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

// The mask of one row, relative to its target.
struct Mask {
  double contrast;                // In percent.
  double orientation_difference;  // In degrees.
  double octave_difference;
  double phase_cosine;  // Cosine of the phase difference, or zero for a noise mask.

  bool IsPedestal() const {
    return contrast == 0 ||
           (orientation_difference == 0 && octave_difference == 0 && std::abs(phase_cosine) == 1);
  }
};

std::vector<Mask> ReadMasks(const Columns& data) {
  const auto read_column_pair = [&](const std::string& column, double default_value) {
    const std::vector<double> target_values = data.GetNumericColumnOrDefault(column, default_value);
    if (data.HasColumn("mask_" + column) && column == "frequency")
      data.GetNumericColumn(column);  // Throws if the target's column is missing.
    return std::pair(target_values, data.HasColumn("mask_" + column)
                                        ? data.GetNumericColumn("mask_" + column)
                                        : target_values);
  };
  const auto [orientations, mask_orientations] = read_column_pair("orientation", 0);
  const auto [frequencies, mask_frequencies] = read_column_pair("frequency", 1);
  const auto [phases, mask_phases] = read_column_pair("phase", 0);
  const std::vector<std::string> mask_types = data.GetStringColumnOrDefault("mask", "");
  std::vector<Mask> masks;
  for (size_t i = 0; const double contrast : data.GetNumericColumnOrDefault("mask_contrast", 0)) {
    masks.push_back({100 * contrast, std::remainder(mask_orientations[i] - orientations[i], 180),
                     mask_frequencies[i] == frequencies[i]
                         ? 0
                         : std::clamp(std::log2(mask_frequencies[i] / frequencies[i]), -20.0, 20.0),
                     ToLowercase(mask_types[i]) == "noise"
                         ? 0
                         : std::cos((mask_phases[i] - phases[i]) * std::numbers::pi / 180)});
    ++i;
  }
  return masks;
}

// Computes R = E^p / (z^q + |E|^q + I^q). Threshold is reached when R increases by k. The
// excitation E is the target contrast plus the fraction of the mask contrast that matches the
// target; the remainder of the mask contributes the inhibition I.
class Transducer final : public ModelBase<ContrastResponse> {
 public:
  Transducer(ConfigTable& /*config*/, ParameterSet& parameters)
      : ModelBase({.reimplementation_source = "Legge and Foley"}),
        p_(parameters.DeclareParameter({.name = "p",
                                        .initial_value = 2.4,
                                        .min = 1,
                                        .max = 8,
                                        .description = "exponent of excitation"})),
        q_(parameters.DeclareParameter({.name = "q",
                                        .initial_value = 2,
                                        .min = 0.5,
                                        .max = 8,
                                        .description = "exponent of inhibition"})),
        z_(parameters.DeclareParameter({.name = "z",
                                        .initial_value = 1,
                                        .min = 0.01,
                                        .max = 100,
                                        .unit = "%",
                                        .description = "semisaturation contrast"})),
        k_(parameters.DeclareParameter({.name = "k",
                                        .initial_value = 0.3,
                                        .min = 1e-3,
                                        .max = 100,
                                        .description = "response increment at threshold"})),
        cross_inhibition_(parameters.DeclareParameter(
            {.name = "cross",
             .initial_value = 0.3,
             .min = 1e-3,
             .max = 10,
             .description = "weight of inhibition by a non-excitatory mask"})),
        orientation_width_(parameters.DeclareParameter(
            {.name = "orientation_width",
             .initial_value = 20,
             .min = 3,
             .max = 90,
             .unit = "deg",
             .description = "SD of the orientation tuning of excitation"})),
        frequency_width_(parameters.DeclareParameter(
            {.name = "frequency_width",
             .initial_value = 0.6,
             .min = 0.1,
             .max = 3,
             .unit = "octaves",
             .description = "SD of the frequency tuning of excitation"})) {}

  DPrimeFunction MakeDPrimeFunction(const Columns& data) const override {
    const std::vector<Mask> masks = ReadMasks(data);
    DPrimeFunction d_prime{[this, masks](size_t row_index, const ParameterValues& p) {
      return MakeRowDPrime(masks[row_index], p);
    }};
    if (std::ranges::all_of(masks, &Mask::IsPedestal))
      d_prime.inactive_parameters.push_back(cross_inhibition_);
    if (std::ranges::all_of(masks,
                            [](const Mask& mask) { return mask.orientation_difference == 0; }))
      d_prime.inactive_parameters.push_back(orientation_width_);
    if (std::ranges::all_of(masks, [](const Mask& mask) { return mask.octave_difference == 0; }))
      d_prime.inactive_parameters.push_back(frequency_width_);
    d_prime.is_monotonic = [this](size_t /*row_index*/, const ParameterValues& p) {
      return p[p_].GetValue() >= p[q_].GetValue();
    };
    return d_prime;
  }

 private:
  RowDPrimeFunction MakeRowDPrime(const Mask& mask, const ParameterValues& p) const {
    const Dual orientation_difference = mask.orientation_difference / p[orientation_width_];
    const Dual octave_difference = mask.octave_difference / p[frequency_width_];
    const Dual similarity =
        mask.phase_cosine * Exp(-0.5 * (orientation_difference * orientation_difference +
                                        octave_difference * octave_difference));
    const Dual inhibition_offset =
        Power(p[z_], p[q_]) +
        Power(p[cross_inhibition_] * (1 - Abs(similarity)) * mask.contrast, p[q_]);
    const auto compute_response = [this, &p, inhibition_offset](const Dual& excitation) {
      return excitation.GetValue() > 0
                 ? Power(excitation, p[p_]) / (inhibition_offset + Power(excitation, p[q_]))
                 : 0;
    };
    const Dual pedestal = similarity * mask.contrast;
    return [this, &p, compute_response, pedestal,
            pedestal_response = compute_response(pedestal)](const Dual& contrast) {
      return (compute_response(pedestal + 100 * contrast) - pedestal_response) / p[k_];
    };
  }

  ParameterId p_;
  ParameterId q_;
  ParameterId z_;
  ParameterId k_;
  ParameterId cross_inhibition_;
  ParameterId orientation_width_;
  ParameterId frequency_width_;
};

}  // namespace

ModelFactory MakeTransducerFactory() {
  return MakeModelFactory<Transducer>("transducer", "contrast gain control, after Legge and Foley");
}

}  // namespace visfit
