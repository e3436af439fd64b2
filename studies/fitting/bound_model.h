#pragma once

#include <memory>
#include <span>
#include <vector>

#include "studies/config/study.h"
#include "studies/fitting/row_grouping.h"

namespace visfit {

// A model bound to the data of a study's objectives: its parameters, its row groups and one cost
// function per objective. Fit problems that differ only in initial values, weights or free
// parameters share one instance.
class BoundModel {
 public:
  // `declared_parameters` comes from DeclareAllParameters(). `model_config` must outlive this
  // object. Throws InputError if the model does not match the data.
  BoundModel(const ModelConfig& model_config, std::span<const ObjectiveConfig> objective_configs,
             std::shared_ptr<const ParameterSet> declared_parameters, ObjectiveList objectives);

  const ModelConfig& GetModelConfig() const { return model_config_; }
  const ObjectiveList& GetObjectives() const { return objectives_; }
  const RowGrouping& GetRowGrouping() const { return grouping_; }

  // Returns the declarations without the defaults that depend on the data.
  const std::shared_ptr<const ParameterSet>& GetDeclaredParameters() const {
    return declared_parameters_;
  }

  // Returns the declarations with the defaults for these data.
  const ParameterSet& GetParameters() const { return parameters_; }

  // Returns the parameters with the study's overrides applied.
  const ParameterSpace& GetParameterSpace() const { return parameter_space_; }

  const CostFunction& GetCostFunction(size_t objective_index) const {
    return *cost_functions_[objective_index];
  }

 private:
  const ModelConfig& model_config_;
  std::shared_ptr<const ParameterSet> declared_parameters_;
  ObjectiveList objectives_;
  RowGrouping grouping_;
  ParameterSet parameters_;
  std::vector<std::unique_ptr<CostFunction>> cost_functions_;
  ParameterSpace parameter_space_;
};

// Returns the parameters of the model, followed by those of each objective that applies to it.
// `objectives` supplies the names of pooled data sets. If it is empty, they are taken from the
// model's parameter overrides.
ParameterSet DeclareAllParameters(const ModelConfig& model_config,
                                  std::span<const ObjectiveConfig> objective_configs,
                                  const ObjectiveList& objectives = {});

}  // namespace visfit
