// Times one evaluation of the cascade model on an image quality data set: the value on one thread,
// and the gradient and the Jacobian on one and two threads. Prints the minimum time per image pair,
// in milliseconds, as JSON for compare_pytorch.py.
//
// Usage: cascade_passes DATA_PATH [ROW_CONDITION] [REPETITION_COUNT] [OPTION=CHOICE...]
#include <hwy/targets.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <exception>
#include <iostream>
#include <print>

#include "core/base/allocator.h"
#include "visfit/objectives/objective.h"

namespace visfit {
namespace {

// Returns the declared initial values. If `has_derivatives` is set, those that are not fixed carry
// derivatives with respect to their logarithms.
ParameterValues MakeInitialValues(const ParameterSet& parameters, bool has_derivatives) {
  std::vector<Dual> values;
  for (const ParameterDeclaration& declaration : parameters.GetDeclarations()) {
    const int index = static_cast<int>(values.size());
    values.push_back(has_derivatives && !declaration.is_fixed
                         ? Exp(Dual::MakeVariable(std::log(declaration.initial_value), index))
                         : declaration.initial_value);
  }
  return {values, has_derivatives ? static_cast<int>(values.size()) : 0};
}

void RunBenchmark(const std::string& data_path, const std::string& row_condition,
                  int repetition_count, ConfigTable model_config) {
  ConfigureMalloc();
  ConfigTable objective_config;
  ParameterSet parameters;
  const DataSearchPath search_path({""});
  const auto model = MakeBuiltinModels().GetEntry("cascade").make_model(model_config, parameters);
  model_config.RejectUnknownKeys();
  const ObjectiveLoader loader =
      MakeBuiltinObjectives().GetEntry("opinion-scores").make_loader(objective_config);
  loader.declare_parameters(*model, "", parameters, {});
  const auto objective = loader.load_objective({data_path,
                                                {Formula(row_condition, Formula::Type::kCondition)},
                                                search_path,
                                                GetSerialExecutor()});

  struct TimedPass {
    std::string name;
    Derivatives derivatives;
    int thread_count;
    int64_t simd_target_mask = 0;  // 0 enables all SIMD targets that the CPU supports.
    double min_milliseconds_per_pair = kInfinity;
    Evaluation evaluation;
  };
  std::vector<TimedPass> passes = {{"value", Derivatives::kNone, 1},
                                   {"gradient", Derivatives::kGradient, 1},
                                   {"gradient_two_threads", Derivatives::kGradient, 2},
                                   {"jacobian", Derivatives::kJacobian, 1},
                                   {"jacobian_two_threads", Derivatives::kJacobian, 2}};
  if ((hwy::SupportedTargets() & HWY_AVX3) != 0)
    passes.push_back({"gradient_avx2", Derivatives::kGradient, 1, HWY_AVX2});
  const auto two_thread_executor = MakeThreadedExecutor(2);
  for (int repetition = 0; repetition < repetition_count; ++repetition) {
    for (TimedPass& pass : passes) {
      hwy::SetSupportedTargetsForTest(pass.simd_target_mask);
      // Each pass makes a new cost function, so that it cannot reuse cached results.
      const auto cost_function = objective->MakeCostFunction(
          {*model, parameters, "", std::vector<int>(objective->GetTable().size())});
      const ParameterValues values =
          MakeInitialValues(parameters, pass.derivatives != Derivatives::kNone);
      const auto start_time = std::chrono::steady_clock::now();
      pass.evaluation = cost_function->EvaluateCost(
          {&values, 1}, pass.derivatives,
          pass.thread_count == 1 ? GetSerialExecutor() : *two_thread_executor);
      const std::chrono::duration<double, std::milli> elapsed_milliseconds =
          std::chrono::steady_clock::now() - start_time;
      pass.min_milliseconds_per_pair = std::min(
          pass.min_milliseconds_per_pair,
          elapsed_milliseconds.count() / cost_function->GetProperties().problem.residual_count);
    }
  }
  std::print("{{");
  for (const TimedPass& pass : passes)
    std::print("\"{}\": {:.3f}, ", pass.name, pass.min_milliseconds_per_pair);
  const bool has_identical_results =
      passes[1].evaluation.gradient == passes[2].evaluation.gradient &&
      passes[3].evaluation.jacobian == passes[4].evaluation.jacobian;
  std::print("\"same_numbers\": {}}}\n", has_identical_results);
}

}  // namespace
}  // namespace visfit

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  std::vector<visfit::ConfigTable::Entry> config_entries;
  for (size_t k = 3; k < arguments.size(); ++k) {
    const size_t separator_index = arguments[k].find('=');
    config_entries.push_back({arguments[k].substr(0, separator_index), arguments[k],
                              arguments[k].substr(separator_index + 1)});
  }
  visfit::RunBenchmark(arguments.at(0), arguments.size() > 1 ? arguments[1] : "1 > 0",
                       arguments.size() > 2 ? std::stoi(arguments[2]) : 2,
                       {"the options", config_entries});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what()
            << "\nUsage: cascade_passes DATA_PATH [ROW_CONDITION] [REPETITION_COUNT] "
               "[OPTION=CHOICE...]\n";
  return 2;
}
