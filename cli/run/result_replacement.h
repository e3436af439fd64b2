// Decides whether a new result may replace a stored one.
#pragma once

#include <filesystem>
#include <optional>

#include "visfit/studies/study_result.h"

namespace visfit {

// Returns the metadata of the result at `path`, or `std::nullopt` if no result can be read there.
std::optional<StudyResult> TryReadResultMetadata(const std::filesystem::path& path);

// Returns whether `current_run` comes from the study file of `stored_result`, which may have been
// edited, or from a copy of its text and its data. Studies without a file need equal text or equal
// data. `current_run.file_checksums` must be set.
bool IsSameStudy(const StudyResult& stored_result, const StudyResult& current_run);

// Returns whether `result` holds a current version of every fit, evaluation and exploration in
// `stored_result`, for the same data.
bool SupersedesResult(const StudyResult& result, const StudyResult& stored_result);

// Returns the first of STEM.previous-1.h5, STEM.previous-2.h5 and so on that does not exist, where
// STEM is `result_path` without its extension.
std::filesystem::path FindUnusedBackupPath(const std::filesystem::path& result_path);

}  // namespace visfit
