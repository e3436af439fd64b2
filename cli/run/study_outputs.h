// The output files of a run of a study. docs/commands.md has the rules for overwriting them.
#pragma once

#include <filesystem>

#include "studies/config/study.h"
#include "visfit/reports/report_format.h"

namespace visfit {

struct WrittenFiles {
  std::vector<std::filesystem::path> paths;  // The result file, followed by its reports.
  // The path of a backup of the previous result. It is set if that result held work that the run
  // did not recompute.
  std::optional<std::filesystem::path> backup_path;
};

// Resolves the paths of a run's result, checkpoint and reports, and writes the result and reports.
class StudyOutputs {
 public:
  // `output_path` is the value of --out, or empty for the default file names. `formats` must
  // outlive this object.
  StudyOutputs(std::filesystem::path output_path, StudyAction action, bool force,
               const Study& study, const Registry<ReportFormat>& formats);

  std::filesystem::path GetResultPath() const { return path_stem_ + ".h5"; }
  std::filesystem::path GetCheckpointPath() const { return path_stem_ + ".checkpoint"; }

  // Throws `InputError` if an output file is not writable, or if it exists, visfit did not write
  // it, and --force is not set.
  void RequireWritableFiles();
  // Throws `InputError` if `current_run` must not replace the stored result, or if a report would
  // overwrite one of its inputs. `current_run.file_checksums` must be set. Call
  // `RequireWritableFiles` first.
  void RequireReplaceableResult(const StudyResult& current_run) const;

  // Writes `result` and its reports. An unfinished `result` does not replace a finished one, and is
  // written to `path_stem_` + ".unfinished.h5" instead. Throws `std::system_error` if a write
  // fails.
  WrittenFiles WriteResult(const StudyResult& result) const;

 private:
  // Returns the format and extension of each report to write: HTML, and the one that --out selects.
  std::vector<std::pair<const ReportFormat*, std::string>> ListReports() const;
  bool IsReplaceableReport(const ReportFormat& format, const std::filesystem::path& path) const;
  void RemoveUnfinishedResult(const StudyResult& finished_result) const;

  const Registry<ReportFormat>& formats_;
  bool force_;
  std::string study_title_;
  // The path of the result file without its extension.
  std::string path_stem_;
  // The metadata of the stored result, as read by `RequireWritableFiles`. Unset if there is no
  // stored result or `force_` is set.
  std::optional<StudyResult> stored_result_;
  std::filesystem::file_time_type stored_write_time_;
  std::string extra_report_extension_;  // Empty unless --out selects a format other than HTML.
};

// Throws `InputError` if `path` is not writable, or if it is a non-empty file and `force` is not
// set.
void PrepareOutputFile(const std::filesystem::path& path, bool force);

}  // namespace visfit
