// Differential equations defined in the study file. Every name in a rate formula that is not a
// state variable is a parameter.
#include <algorithm>
#include <cmath>

#include "core/formula/bound_formula.h"
#include "core/parameters/parameter_override.h"
#include "visfit/core/format.h"
#include "visfit/core/input_error.h"
#include "visfit/models/capabilities.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

constexpr size_t kMaxVariableCount = 2000;

struct RateEquation {
  BoundFormula formula;
  // For each symbol, an index into the state variables followed by the parameters.
  std::vector<int> source_indices;
};

class EquationVectorField final : public VectorField {
 public:
  EquationVectorField(std::span<const RateEquation> equations, std::vector<Dual> parameters)
      : equations_(equations), parameters_(std::move(parameters)) {}

  void ComputeTimeDerivative(std::span<const double> state,
                             std::span<double> time_derivative) const override {
    for (size_t i = 0; i < equations_.size(); ++i)
      equations_[i].formula.EvaluateRows(GatherSymbolValues(equations_[i], state),
                                         time_derivative.subspan(i, 1), {});
  }

  std::vector<JacobianEntry> ComputeJacobian(std::span<const double> state) const override {
    const int state_size = static_cast<int>(equations_.size());
    std::vector<JacobianEntry> jacobian;
    std::vector<double> symbol_derivatives;
    for (int i = 0; i < state_size; ++i) {
      const RateEquation& equation = equations_[i];
      double value = 0;
      symbol_derivatives.resize(equation.source_indices.size());
      equation.formula.EvaluateRows(GatherSymbolValues(equation, state), {&value, 1},
                                    symbol_derivatives);
      for (size_t k = 0; k < symbol_derivatives.size(); ++k) {
        if (equation.source_indices[k] < state_size) {
          jacobian.push_back({i, equation.source_indices[k], symbol_derivatives[k]});
          continue;
        }
        for (const auto [variable_index, factor] :
             parameters_[equation.source_indices[k] - state_size].GetPartials())
          jacobian.push_back({i, state_size + variable_index, factor * symbol_derivatives[k]});
      }
    }
    return jacobian;
  }

 private:
  std::span<const double> GatherSymbolValues(const RateEquation& equation,
                                             std::span<const double> state) const {
    thread_local std::vector<double> values;
    values.resize(equation.source_indices.size());
    std::ranges::transform(equation.source_indices, values.begin(), [&](size_t source_index) {
      return source_index < state.size() ? state[source_index]
                                         : parameters_[source_index - state.size()].GetValue();
    });
    return values;
  }

  std::span<const RateEquation> equations_;
  std::vector<Dual> parameters_;
};

// Reads the entry `name` of `state_config`: an initial value, or a table with the initial value
// `start` and the range (`min`, `max`) of initial states for simulations. The default initial value
// is 0.
StateVariable ReadStateVariable(ConfigTable& state_config, const std::string& name) {
  const auto entry = std::ranges::find(state_config.GetEntries(), name, &ConfigTable::Entry::key);
  const bool is_table =
      entry != state_config.GetEntries().end() && std::holds_alternative<ConfigTable>(entry->value);
  ConfigTable variable_config = is_table ? state_config.GetTable(name) : ConfigTable();
  const double initial_value =
      (is_table ? variable_config.GetDouble("start", "") : state_config.GetDouble(name, ""))
          .value_or(0);
  const double half_range = 2 * std::max(std::abs(initial_value), 1.0);
  StateVariable variable{name, initial_value, initial_value,
                         variable_config.GetDouble("min", "").value_or(initial_value - half_range),
                         variable_config.GetDouble("max", "").value_or(initial_value + half_range)};
  variable_config.RejectUnknownKeys();
  const std::string location = state_config.GetSourceLocation(name);
  CheckInRange(location, StrFormat("the start of '{}'", name), initial_value, {});
  CheckInRange(location, StrFormat("the max of '{}'", name), variable.max_initial_value, {});
  CheckInRange(location, StrFormat("the min of '{}'", name), variable.min_initial_value,
               {.max = variable.max_initial_value, .is_max_open = true});
  CheckInRange(location, StrFormat("max - min of '{}'", name),
               variable.max_initial_value - variable.min_initial_value, {});
  return variable;
}

class Equations final : public ModelBase<OdeModel> {
 public:
  Equations(ConfigTable& config, ParameterSet& parameters) {
    ConfigTable rates_config =
        config.GetTable("rates", "formula of the time derivative of each variable");
    ConfigTable state_config =
        config.GetTable("state", "initial value of each variable; by default 0");
    const size_t equation_count = rates_config.GetEntries().size();
    // `visfit list` constructs the model without options.
    if (!config.GetEntries().empty()) {
      CheckInRange(config.GetSourceLocation("rates"),
                   R"(the number of formulas in 'rates', as in rates = { x = "p - x" },)",
                   static_cast<double>(equation_count), {.min = 1, .max = kMaxVariableCount});
    }
    std::vector<std::string> symbol_names;
    for (const ConfigTable::Entry& entry : rates_config.GetEntries()) {
      symbol_names.push_back(entry.key);
      variables_.push_back(ReadStateVariable(state_config, entry.key));
    }
    state_config.RejectUnknownKeys();
    for (const ParameterOverride& parameter_override :
         ReadParameterOverrides(config.GetTable("parameters"))) {
      if (std::ranges::count(symbol_names, parameter_override.name) > 0 ||
          parameter_override.name == "pi")
        throw InputError("{}: the parameter name '{}' is already in use; rename the parameter",
                         parameter_override.source_location, parameter_override.name);
      DeclareParameter(parameter_override.name, symbol_names, parameters);
    }
    for (const StateVariable& variable : variables_)
      AddRateEquation(rates_config, variable.name, symbol_names, parameters);
  }

  std::span<const StateVariable> GetStateVariables() const override { return variables_; }

  std::unique_ptr<VectorField> MakeVectorField(const ParameterValues& p) const override {
    std::vector<Dual> values;
    values.reserve(parameters_.size());
    for (const ParameterId parameter : parameters_) values.push_back(p[parameter]);
    return std::make_unique<EquationVectorField>(equations_, std::move(values));
  }

 private:
  void DeclareParameter(const std::string& name, std::vector<std::string>& symbol_names,
                        ParameterSet& parameters) {
    symbol_names.push_back(name);
    parameters_.push_back(parameters.DeclareParameter(
        {.name = name, .kind = ParameterKind::kReal, .initial_value = kNaN}));
  }

  void AddRateEquation(ConfigTable& rates_config, const std::string& variable_name,
                       std::vector<std::string>& symbol_names, ParameterSet& parameters) {
    const std::optional<Formula> formula =
        ReadFormula(rates_config, variable_name, Formula::Type::kNumber, "");
    if (!formula) return;
    for (const Formula::Symbol& symbol : formula->GetSymbols()) {
      if (std::ranges::count(symbol_names, symbol.name) == 0)
        DeclareParameter(symbol.name, symbol_names, parameters);
    }
    equations_.push_back(
        {BoundFormula(*formula, std::vector<std::vector<double>>(formula->GetSymbols().size()), 1),
         WithErrorContext(rates_config.GetSourceLocation(variable_name),
                          [&] { return formula->ResolveSymbols(symbol_names, "name"); })});
  }

  std::vector<StateVariable> variables_;
  std::vector<ParameterId> parameters_;
  std::vector<RateEquation> equations_;
};

}  // namespace

ModelFactory MakeEquationsFactory() {
  return MakeModelFactory<Equations>("equations", "differential equations in the study file");
}

}  // namespace visfit
