#pragma once

#include <expected>
#include <span>
#include <string>
#include <vector>

#include "studies/fitting/model_fit.h"

namespace visfit {

// Assigns a study's explorations to its fits, and runs them.
class ExplorationScheduler {
 public:
  // Throws InputError if an exploration cannot be run, or would exceed its time or size limit.
  ExplorationScheduler(const Study& study, uint64_t seed, std::span<ModelFit> fits,
                       ProgressTracker& tracker);

  // Returns true if any exploration is scheduled for `fit`.
  bool IsScheduled(const ModelFit& fit) const;
  // Returns true if any exploration scheduled for `fit` requires the model to be fitted first.
  bool NeedsOptimum(const ModelFit& fit) const;
  // Runs the scheduled explorations. After each, appends its result to the fit and decides the
  // verdict again. The fits must already have their solutions.
  void RunAllExplorations() const;

 private:
  struct ScheduledExploration {
    const ExplorationConfig& config;
    ModelFit& fit;
    std::vector<const ModelFit*> competing_fits;
    ResourceEstimate resource_estimate;
  };

  void ScheduleExploration(const ExplorationConfig& config, std::span<ModelFit> fits);
  ExplorationContext MakeContext(const ScheduledExploration& scheduled_exploration) const;
  std::expected<ExplorationResult, std::string> RunExploration(
      const ScheduledExploration& scheduled_exploration) const;

  const Study& study_;
  uint64_t seed_;
  ProgressTracker& tracker_;
  std::vector<ScheduledExploration> schedule_;
};

}  // namespace visfit
