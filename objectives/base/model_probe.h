// Objectives without data rows. Their cost is zero, and their statistics describe the model alone.
#pragma once

#include <ranges>

#include "visfit/objectives/objective.h"

namespace visfit {

class ProbeObjective final : public Objective, public DataPresentation {
 public:
  // The cost function may refer to the factory's captures, because the objective outlives it.
  using ProbeFactory = std::function<std::unique_ptr<CostFunction>(const CostFunctionContext&)>;

  // `make_thumbnails` is optional, and returns the images of the stimuli.
  explicit ProbeObjective(ProbeFactory make_probe, ObjectiveData data = {},
                          std::function<CaptionedImages()> make_thumbnails = {})
      : make_probe_(std::move(make_probe)),
        data_(std::move(data)),
        make_thumbnails_(std::move(make_thumbnails)) {}

  const ObjectiveData& GetData() const override { return data_; }
  std::unique_ptr<CostFunction> MakeCostFunction(
      const CostFunctionContext& context) const override {
    return make_probe_(context);
  }
  Presentation GetPresentation() const override {
    return {.make_stimulus_thumbnails = make_thumbnails_};
  }

 private:
  std::unique_ptr<Objective> MakeCopy(const DataChange& /*change*/) const override {
    return std::make_unique<ProbeObjective>(*this);
  }

  ProbeFactory make_probe_;
  ObjectiveData data_;
  std::function<CaptionedImages()> make_thumbnails_;
};

// Returns the loader of an objective without data rows. The first of `statistic_names` is its
// primary statistic.
inline ObjectiveLoader MakeProbeLoader(
    std::span<const std::string> statistic_names,
    std::function<std::unique_ptr<Objective>(const DataRequest&)> load_objective,
    ObjectiveLoader::DataRequirement data_requirement = ObjectiveLoader::DataRequirement::kNone) {
  ObjectiveLoader loader{.primary_statistic = statistic_names.front(),
                         .load_objective = std::move(load_objective),
                         .data_requirement = data_requirement};
  for (const std::string& name : statistic_names) loader.statistics.push_back({name});
  return loader;
}

// Pairs each element of `values` with the element of `names` at the same index.
inline FitStatistics MakeNamedStatistics(std::span<const std::string> names,
                                         std::span<const double> values) {
  FitStatistics fit_statistics;
  for (const auto& [name, value] : std::views::zip(names, values))
    fit_statistics.statistics.push_back({name, value});
  return fit_statistics;
}

// A cost function whose outputs are its statistics.
class ModelProbe : public CostFunctionBase {
 public:
  FitStatistics ComputeStatistics(GroupValues /*p*/, std::span<const double> outputs,
                                  double /*fitted_parameter_count*/) const override {
    return MakeNamedStatistics(statistic_names_, outputs);
  }

 protected:
  // Call this from the constructor, instead of `SetProperties`.
  void InitializeProbe(std::vector<std::string> statistic_names, const ProblemProperties& problem,
                       std::vector<ParameterId> nuisance_parameters = {}) {
    statistic_names_ = std::move(statistic_names);
    SetProperties({.problem = problem,
                   .output_count = static_cast<int>(statistic_names_.size()),
                   .nuisance_parameters = std::move(nuisance_parameters)});
  }

 private:
  std::vector<std::string> statistic_names_;
};

}  // namespace visfit
