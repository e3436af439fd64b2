// Reads and runs studies. The command line and Python both call RunStudy().
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <variant>
#include <vector>

#include "visfit/datasets/data_search_path.h"
#include "visfit/studies/catalog.h"
#include "visfit/studies/study_result.h"

namespace visfit {

class Checkpoint;
class Communicator;

// A parsed study: its models, objectives and acceptance criteria, without the data.
struct Study;

// These functions throw an InputError that names the source location of an invalid entry. Relative
// paths in the study are resolved against the directory of `path`.
std::shared_ptr<const Study> ReadStudy(const std::filesystem::path& path, const Catalog& catalog);
std::shared_ptr<const Study> ParseStudy(std::string text, const std::filesystem::path& path,
                                        const Catalog& catalog);

// Builds the study from `config`. `text` is not parsed: it is stored in the result, and identifies
// the study in a checkpoint.
std::shared_ptr<const Study> ParseStudy(ConfigTable config, std::string text,
                                        const std::filesystem::path& path, const Catalog& catalog);

struct Progress {
  std::string activity;
  int64_t evaluation_count = 0;
  double best_cost = kNaN;
  double completed_fraction = 0;  // From 0 to 1.
  // Whether `completed_fraction` is the used fraction of an evaluation budget, so that the activity
  // may finish before it reaches 1.
  bool may_end_early = false;
};

// Receives progress updates. It is called by one thread at a time.
using ProgressListener = std::function<void(const Progress&)>;

// Either the checkpoint with which a run continues, or a result that RunStudy() returns instead of
// continuing. The checkpoint may be null; otherwise it must outlive the run.
using CheckpointOrResult = std::variant<Checkpoint*, StudyResult>;

struct RunContext {
  // Searched after the study's directory, and before the directories in VISFIT_DATA.
  std::vector<std::filesystem::path> data_directories;
  DataAliases data_aliases;  // In-memory data, which take precedence over all directories.
  int thread_count = 0;      // 0 selects one thread per core.
  const Communicator* communicator = nullptr;  // If null, this process does all the work.
  ProgressListener progress_listener;
  std::stop_token stop_token;
  std::optional<int64_t> seed;  // Overrides the study's seed.
  // For `StudyAction::kEvaluate`: if set, its parameter values replace the initial values.
  const StudyResult* source_result = nullptr;
  // For `StudyAction::kEvaluate`: whether to compute the gradient of the cost too.
  bool computes_gradient = false;
  // Called after the data are loaded and validated, with a result that has no fits yet.
  std::function<CheckpointOrResult(const StudyResult&)> on_data_loaded;
};

// The result's text members are empty until FormatResultText() (visfit/reports/report_format.h)
// sets them. Call it before storing or reporting the result.
StudyResult RunStudy(const Study& study, StudyAction action, const RunContext& context = {});

}  // namespace visfit
