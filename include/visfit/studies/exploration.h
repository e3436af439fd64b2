#pragma once

#include <expected>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "visfit/core/executor.h"
#include "visfit/core/random.h"
#include "visfit/core/registry.h"
#include "visfit/studies/study_result.h"

namespace visfit {

class ProgressTracker;
struct ModelFit;

struct PointEvaluation {
  double cost = kNaN;
  // The minimum margin of the acceptance criteria, or of the goodness-of-fit test if the study has
  // no criteria. It is non-negative if all are met, and NaN if it is undefined.
  double min_margin = kNaN;
};

// The input of an exploration: one model, fitted to the data of one factor level. The fit is
// read-only. An exploration affects the verdict only by appending evidence.
struct ExplorationContext {
  // The member functions give access to `fit`, whose type is not public.
  const ModelFit& fit;
  // The fits to the same data of all models that the [[explore]] entry selects, including `fit`.
  std::span<const ModelFit* const> competing_fits;
  RandomStream random;
  std::string activity_name;
  ProgressTracker& tracker;
  Evidence& evidence;

  // Returns the result of the fit. In EstimateResources(), only its names and settings are set.
  const FitResult& GetFitResult() const;

  // Starts progress tracking for about `pass_count` calls of ParallelMap(), and returns the
  // executor on which to make them.
  const Executor& BeginActivity(size_t pass_count) const;

  // Evaluates the model with `values` substituted for the fitted values of the same names. `values`
  // may exceed the study's bounds. The result is NaN if a value is invalid for its kind of
  // parameter. Throws InputError if a parameter is unknown or tied. A ParallelMap() task may call
  // this function.
  PointEvaluation EvaluatePoint(const NamedValues& values) const;

  // Evaluates `values` as EvaluatePoint() does and, if they are within the study's bounds, appends
  // them to the evidence: as a lower-cost point if they improve on the fit, and as a feasible point
  // if they meet every acceptance criterion. A ParallelMap() task must not call this function.
  void ReportPoint(const NamedValues& values) const;
};

// The inputs and resources that an exploration requires.
struct ResourceEstimate {
  // Whether the model must be fitted before the exploration runs.
  bool needs_optimum = true;
  double evaluation_count = 0;    // Approximate number of model evaluations.
  double stored_point_count = 0;  // Number of points stored in the result.
  // If true, the exploration runs once for all competing fits, and the first fit stores the result.
  bool is_joint = false;
};

// An analysis configured by one [[explore]] entry of a study file.
class Exploration {
 public:
  virtual ~Exploration() = default;

  // Returns the parameters that the entry names, each with a value to use in a model that defines
  // none. By default, the exploration applies to the models that have all of these parameters.
  virtual std::vector<Statistic> GetParameters() const { return {}; }
  // Returns the names of the statistics that the exploration reads.
  virtual std::vector<std::string> GetStatisticNames() const { return {}; }

  // Validates the configuration and estimates the required resources. It is called before any model
  // is fitted. Throws InputError if the exploration cannot be run.
  virtual ResourceEstimate EstimateResources(const ExplorationContext& context) const = 0;

  // Returns the result, or a lowercase clause that explains why this fit has none.
  virtual std::expected<ExplorationResult, std::string> RunExploration(
      const ExplorationContext& context) const = 0;
};

// A registry entry. `make_exploration` reads the options of an [[explore]] entry.
struct ExplorationFactory {
  std::string name;
  std::string description;
  // A noun phrase for the methods paragraph, such as "profile likelihood". It is the default for
  // `ExplorationResult::method_description`.
  std::string method_description;
  std::function<std::unique_ptr<Exploration>(ConfigTable&)> make_exploration;
};

// Returns the factory for `ExplorationType`, which must be constructible from `ConfigTable&`.
template <typename ExplorationType>
ExplorationFactory MakeExplorationFactory(std::string name, std::string description,
                                          std::string method_description) {
  return {std::move(name), std::move(description), std::move(method_description),
          [](ConfigTable& config) { return std::make_unique<ExplorationType>(config); }};
}

// Returns a registry of all built-in exploration methods.
Registry<ExplorationFactory> MakeBuiltinExplorations();

}  // namespace visfit
