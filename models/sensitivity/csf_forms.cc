#include "models/sensitivity/csf_forms.h"

#include <algorithm>
#include <numbers>

#include "core/math/jets.h"
#include "models/base/autodiff_predictor.h"
#include "visfit/core/fields.h"

namespace visfit {
namespace {

struct CsfForm {
  std::string name;
  std::function<ContrastSensitivityFunction(ParameterId gain, ParameterSet&)> declare_parameters;
};

// `Shape` is a callable that takes the frequency in cycles/degree, followed by the parameters.
template <typename Shape, typename... Declarations>
CsfForm MakeCsfForm(std::string name, Shape, const Declarations&... declarations) {
  const auto declare_parameters = [=](ParameterId gain,
                                      ParameterSet& parameters) -> ContrastSensitivityFunction {
    const std::array parameter_ids{gain, parameters.DeclareParameter(declarations)...};
    const auto make_filter = [parameter_ids](Tape& tape, SamplingGrid grid,
                                             const ParameterValues& p) {
      const auto evaluate_shape = [](double fx, double fy, auto... values) {
        return Shape()(std::sqrt(fx * fx + fy * fy), values...);
      };
      return std::apply(
          [&](ParameterId /*gain*/, auto... parameter_id) {
            return MakeFrequencyField(tape, grid, evaluate_shape, p[parameter_id]...);
          },
          parameter_ids);
    };
    const auto make_predictor = [parameter_ids](const Columns& data) {
      return MakeAutoDiffPredictor(parameter_ids, data.GetNumericColumn("frequency"),
                                   [](double f, const auto& v) {
                                     return std::apply(
                                         [f](const auto& gain_value, const auto&... values) {
                                           return gain_value * Shape()(f, values...);
                                         },
                                         v);
                                   });
    };
    return {gain, make_filter, make_predictor};
  };
  return {std::move(name), declare_parameters};
}

template <typename T>
T EvaluateGaussian(const T& x) {
  return exp(-x * x);
}

// Returns 10^-(log10(f / f0) / b)², but at least 1 - a for frequencies f below f0.
template <typename T>
T EvaluateLogParabola(double f, const T& f0, const T& b, const T& a) {
  T floor = 1.0 - a;
  if (f == 0) return floor;
  const T parabola = exp(-std::numbers::ln10 * pow(log(f / f0) / (std::numbers::ln10 * b), 2));
  return static_cast<T>(f) < f0 && parabola < floor ? floor : parabola;
}

std::vector<CsfForm> MakeCsfForms() {
  const ParameterDeclaration f0{.name = "f0",
                                .initial_value = 5,
                                .min = 0.1,
                                .max = 100,
                                .unit = "c/deg",
                                .description = "frequency scale of the high-frequency falloff"};
  const ParameterDeclaration f1{.name = "f1",
                                .initial_value = 1,
                                .min = 0.05,
                                .max = 30,
                                .unit = "c/deg",
                                .description = "frequency scale of the low-frequency attenuation"};
  const ParameterDeclaration a{.name = "a",
                               .kind = ParameterKind::kFraction,
                               .initial_value = 0.5,
                               .min = 0,
                               .max = 1,
                               .description = "fraction of sensitivity lost at zero frequency"};
  const ParameterDeclaration a_divisive{.name = "a",
                                        .initial_value = 1,
                                        .min = 0.01,
                                        .max = 1000,
                                        .description = "strength of the low-frequency attenuation"};
  const ParameterDeclaration p{.name = "p",
                               .initial_value = 1,
                               .min = 0.2,
                               .max = 4,
                               .description = "exponent of the high-frequency falloff"};
  const ParameterDeclaration b{.name = "b",
                               .initial_value = 1,
                               .min = 0.1,
                               .max = 5,
                               .unit = "decades",
                               .description = "bandwidth"};
  return {
      MakeCsfForm(
          "HPmH",
          [](double f, auto f0, auto p, auto a, auto f1) {
            return Sech(ComputeGuardedPower(f / f0, p)) - a * Sech(f / f1);
          },
          f0, p, a, f1),
      MakeCsfForm(
          "HPmG",
          [](double f, auto f0, auto p, auto a, auto f1) {
            return Sech(ComputeGuardedPower(f / f0, p)) - a * EvaluateGaussian(f / f1);
          },
          f0, p, a, f1),
      MakeCsfForm(
          "YQM",
          [](double f, auto f0, auto a, auto f1) {
            return exp(-f / f0) / (1.0 + a / (1.0 + f * f / (f1 * f1)));
          },
          f0, a_divisive, f1),
      MakeCsfForm(
          "EmG",
          [](double f, auto f0, auto a, auto f1) {
            return exp(-f / f0) - a * EvaluateGaussian(f / f1);
          },
          f0, a, f1),
      MakeCsfForm(
          "LP", [](double f, auto f0, auto b, auto a) { return EvaluateLogParabola(f, f0, b, a); },
          f0, b, a),
      MakeCsfForm(
          "HmG",
          [](double f, auto f0, auto a, auto f1) {
            return Sech(f / f0) - a * EvaluateGaussian(f / f1);
          },
          f0, a, f1),
      MakeCsfForm(
          "HmH", [](double f, auto f0, auto a, auto f1) { return Sech(f / f0) - a * Sech(f / f1); },
          f0, a, f1),
      MakeCsfForm(
          "MS",
          [](double f, auto a, auto f0, auto p) {
            return (1.0 - a + f / f0) * exp(-ComputeGuardedPower(f / f0, p));
          },
          a, f0, p),
      MakeCsfForm(
          "DoG",
          [](double f, auto f0, auto a, auto f1) {
            return EvaluateGaussian(f / f0) - a * EvaluateGaussian(f / f1);
          },
          f0, a, f1),
  };
}

}  // namespace

std::vector<std::string> GetCsfFormNames() {
  std::vector<std::string> names;
  for (const CsfForm& form : MakeCsfForms()) names.push_back(form.name);
  return names;
}

ContrastSensitivityFunction DeclareCsf(ConfigTable& config, ParameterSet& parameters) {
  const std::vector<CsfForm> forms = MakeCsfForms();
  const std::string form_name = config.GetChoice("csf", GetCsfFormNames(), "form of the CSF");
  const ParameterId gain = parameters.DeclareParameter({.name = "gain",
                                                        .initial_value = 100,
                                                        .min = 1,
                                                        .max = 1e4,
                                                        .description = "overall sensitivity"});
  return std::ranges::find(forms, form_name, &CsfForm::name)->declare_parameters(gain, parameters);
}

}  // namespace visfit
