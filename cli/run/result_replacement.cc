#include "cli/run/result_replacement.h"

#include <algorithm>

#include "visfit/core/input_error.h"
#include "visfit/studies/study_result.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

bool HasSameData(const StudyResult& a, const StudyResult& b) {
  return std::ranges::equal(a.file_checksums, b.file_checksums, {}, &FileChecksum::crc32,
                            &FileChecksum::crc32);
}

bool IsOptimized(const FitResult& fit) {
  return fit.optimization.termination_reason != TerminationReason::kNone;
}

bool HasAllExplorations(const FitResult& fit, const FitResult& stored_fit) {
  return std::ranges::all_of(
      stored_fit.explorations, [&](const ExplorationResult& stored_exploration) {
        const auto exploration = std::ranges::find(fit.explorations, stored_exploration.label,
                                                   &ExplorationResult::label);
        return exploration != fit.explorations.end() &&
               std::ranges::equal(exploration->settings, stored_exploration.settings, {},
                                  &ConfigTable::Setting::value, &ConfigTable::Setting::value);
      });
}

}  // namespace

std::optional<StudyResult> TryReadResultMetadata(const fs::path& path) {
  if (std::error_code error; fs::file_size(path, error) == 0 || error) return {};
  try {
    return ReadResultMetadata(path);
  } catch (const InputError&) {
    // The file is corrupt, or is not a result.
    return {};
  }
}

// A study that has no file, such as a Python dict, has a placeholder path in the working directory.
bool IsSameStudy(const StudyResult& stored_result, const StudyResult& current_run) {
  if (std::error_code ignored_error;
      fs::equivalent(stored_result.study_path, current_run.study_path, ignored_error))
    return true;
  const bool has_same_path = stored_result.study_path == current_run.study_path;
  if (stored_result.study_text == current_run.study_text)
    return has_same_path || HasSameData(stored_result, current_run);
  return has_same_path && HasSameData(stored_result, current_run);
}

bool SupersedesResult(const StudyResult& result, const StudyResult& stored_result) {
  const bool was_edited = stored_result.study_text != result.study_text;
  if (!IsSameStudy(stored_result, result) || !HasSameData(stored_result, result)) return false;
  // Without a study file, an edited study is indistinguishable from a second study of the same
  // data.
  if (was_edited ? !fs::exists(result.study_path) : stored_result.seed != result.seed) return false;
  return std::ranges::all_of(stored_result.fits, [&](const FitResult& stored_fit) {
    const auto fit =
        std::ranges::find(result.fits, stored_fit.FormatTitle(), &FitResult::FormatTitle);
    if (fit == result.fits.end() || !HasAllExplorations(*fit, stored_fit)) return false;
    if (result.state != RunState::kFinished && fit->cost > stored_fit.cost) return false;
    if (IsOptimized(stored_fit)) return IsOptimized(*fit);
    // With equal study text, two evaluations can still differ in their --from values.
    return result.action == stored_result.action &&
           (was_edited || fit->GetParameterValues() == stored_fit.GetParameterValues());
  });
}

fs::path FindUnusedBackupPath(const fs::path& result_path) {
  for (int backup_number = 1;; ++backup_number) {
    fs::path path =
        fs::path(result_path).replace_extension(StrFormat("previous-{}.h5", backup_number));
    if (!fs::exists(fs::symlink_status(path))) return path;
  }
}

}  // namespace visfit
