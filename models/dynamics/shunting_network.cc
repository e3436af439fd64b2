// A ring of cells with recurrent on-center, off-surround connections and shunting inhibition, based
// on Raijmakers, van der Maas and Molenaar (1996, Biological Cybernetics 75).
#include <algorithm>
#include <cmath>

#include "models/dynamics/autodiff_vector_field.h"
#include "visfit/core/enum_names.h"
#include "visfit/core/input_error.h"
#include "visfit/models/capabilities.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

enum class SignalFunction { kSquare, kLinear, kSigmoid };

}  // namespace

template <>
constexpr std::array kEnumNames<SignalFunction> = {"square", "linear", "sigmoid"};

namespace {

constexpr int kMaxCellCount = 200;

// Indices into the vector field's constants. The weights of both kernels follow them.
enum ConstantIndex { kDecay, kCeiling, kFloor, kInput, kConstantCount };

// Returns two Gaussian peaks on opposite sides of the ring; the second is weaker.
std::vector<double> MakeDefaultPattern(int cell_count) {
  std::vector<double> pattern(cell_count);
  for (int i = 0; i < cell_count; ++i) {
    const auto evaluate_gaussian = [&](int center) {
      return std::exp(-std::pow(16.0 * (i - center) / cell_count, 2) / 2);
    };
    pattern[i] = 0.8 * evaluate_gaussian(cell_count / 4) +
                 0.6 * evaluate_gaussian(cell_count / 4 + cell_count / 2);
  }
  return pattern;
}

std::vector<double> ReadPattern(ConfigTable& config) {
  const std::optional<int64_t> requested_cell_count =
      config.GetInt64("cells", 2, "number of cells in the ring; by default 16");
  std::vector<double> pattern = config.GetDoubleList(
      "pattern", "initial activity of each cell; by default two Gaussian peaks");
  const int64_t cell_count =
      requested_cell_count.value_or(pattern.empty() ? 16 : std::ssize(pattern));
  CheckInRange(config.GetSourceLocation("cells"),
               requested_cell_count ? "cells" : "the length of 'pattern'",
               static_cast<double>(cell_count), {.min = 2, .max = kMaxCellCount});
  if (pattern.empty()) return MakeDefaultPattern(static_cast<int>(cell_count));
  if (std::ssize(pattern) != cell_count)
    throw InputError("{}: 'pattern' has {} values, but 'cells' is {}; they must be equal",
                     config.GetSourceLocation("pattern"), pattern.size(), cell_count);
  return pattern;
}

// Implements
//
//   dx/dt = -A · x + (B - x) · (I + d_e · Ge ∗ f(x)) - (x + D) · d_i · Gi ∗ f(x)
//
// where ∗ is circular convolution, f is the signal function, and Ge and Gi are Gaussian kernels
// that sum to 1.
class ShuntingNetwork final : public ModelBase<OdeModel> {
 public:
  ShuntingNetwork(ConfigTable& config, ParameterSet& parameters)
      : ModelBase({.reimplementation_source = "Raijmakers et al."}),
        signal_function_(config.GetEnum<SignalFunction>(
            "signal", "signal function f(x): x^2, x, or x^2 / (1/4 + x^2)")) {
    for (const double input : ReadPattern(config))
      variables_.push_back({StrFormat("x{}", variables_.size() + 1), 0, input, 0, 1});
    const auto declare_real = [&](const char* name, double initial_value, double max,
                                  const char* description, bool is_fixed) {
      return parameters.DeclareParameter(
          {name, ParameterKind::kReal, initial_value, 0, max, "", description, is_fixed});
    };
    const auto declare_sigma = [&](const char* name, double initial_value,
                                   const char* description) {
      return parameters.DeclareParameter(
          {name, ParameterKind::kPositive, initial_value, 0.1, 20, "cells", description});
    };
    kernels_ = {{{declare_real("d_e", 4, 50, "strength of excitation", /*is_fixed=*/false),
                  declare_sigma("sigma_e", 1, "SD of the excitatory kernel")},
                 {declare_real("d_i", 2, 50, "strength of inhibition", /*is_fixed=*/false),
                  declare_sigma("sigma_i", 3, "SD of the inhibitory kernel")}}};
    constants_ = {declare_real("A", 1, 10, "rate of decay", /*is_fixed=*/true),
                  declare_real("B", 1, 10, "upper bound of activity", /*is_fixed=*/true),
                  declare_real("D", 0, 10, "magnitude of the negative lower bound of activity",
                               /*is_fixed=*/true),
                  declare_real("I", 0.01, 10, "input to every cell", /*is_fixed=*/true)};
  }

  std::span<const StateVariable> GetStateVariables() const override { return variables_; }
  bool HasRingTopology() const override { return true; }

  std::unique_ptr<VectorField> MakeVectorField(const ParameterValues& p) const override {
    std::vector<Dual> constants;
    constants.reserve(constants_.size());
    for (const ParameterId parameter : constants_) constants.push_back(p[parameter]);
    for (const auto& [strength, sigma] : kernels_) AppendKernel(p[strength], p[sigma], constants);
    const auto compute_rates =
        [is_linear = signal_function_ == SignalFunction::kLinear,
         is_sigmoid = signal_function_ == SignalFunction::kSigmoid]<typename T>(
            std::span<const T> c, std::span<const T> x, std::span<T> time_derivatives) {
          const size_t n = x.size();
          // The ring is stored twice, so that the neighbors of each cell are contiguous.
          thread_local std::vector<T> signals;
          signals.resize(2 * n);
          for (size_t k = 0; k < n; ++k) {
            const T square = x[k] * x[k];
            signals[k] = signals[n + k] =
                is_linear ? x[k] : (is_sigmoid ? square / (0.25 + square) : square);
          }
          for (size_t i = 0; i < n; ++i) {
            T excitation = c[kInput];
            T inhibition = 0;
            for (size_t k = 0; k < n; ++k) {
              excitation += c[kConstantCount + k] * signals[i + k];
              inhibition += c[kConstantCount + n + k] * signals[i + k];
            }
            time_derivatives[i] = (c[kCeiling] - x[i]) * excitation -
                                  (x[i] + c[kFloor]) * inhibition - c[kDecay] * x[i];
          }
        };
    return MakeAutoDiffVectorField(std::move(constants), p.GetVariableCount(), compute_rates);
  }

 private:
  // Appends a Gaussian of the circular distance, with weights that sum to `strength`.
  void AppendKernel(const Dual& strength, const Dual& sigma, std::vector<Dual>& constants) const {
    const int n = static_cast<int>(variables_.size());
    std::vector<Dual> weights(n);
    Dual sum;
    for (int k = 0; k < n; ++k) {
      weights[k] = Exp(-0.5 * std::pow(std::min(k, n - k), 2) / (sigma * sigma));
      sum += weights[k];
    }
    for (const Dual& weight : weights) constants.push_back(strength * weight / sum);
  }

  SignalFunction signal_function_;
  std::vector<StateVariable> variables_;
  std::array<std::pair<ParameterId, ParameterId>, 2> kernels_;
  std::array<ParameterId, kConstantCount> constants_;
};

}  // namespace

ModelFactory MakeShuntingNetworkFactory() {
  return MakeModelFactory<ShuntingNetwork>(
      "shunting-network", "a recurrent on-centre off-surround ring, after Raijmakers et al.");
}

}  // namespace visfit
