#include "cli/run/study_outputs.h"

#include <list>

#include "cli/run/result_replacement.h"
#include "core/io/output_file.h"
#include "studies/execution/checkpoint_file.h"
#include "visfit/core/format.h"
#include "visfit/studies/study_result.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

constexpr auto kOverwriteHint = "choose another --out, or overwrite it with --force";
constexpr auto kUnfinishedSuffix = ".unfinished";
constexpr uintmax_t kUnlimitedByteCount = std::numeric_limits<uintmax_t>::max();

// An empty file may be overwritten: it holds no data, and a shell may have created it to redirect
// standard output.
bool HasContents(const fs::path& path) {
  return fs::exists(path) && !IsStream(path) && !fs::is_empty(path);
}

// Returns the path stem of the outputs in `directory`, for use if --out names no file. An
// evaluation gets the suffix "-evaluation" if it would otherwise replace a fit or an exploration.
std::string GetDefaultStem(const fs::path& directory, StudyAction action, const Study& study) {
  std::string stem = (directory / study.path.stem()).string();
  if (action != StudyAction::kEvaluate) return stem;
  const std::optional<StudyResult> stored_result = TryReadResultMetadata(stem + ".h5");
  return stored_result && stored_result->action != StudyAction::kEvaluate ? stem + "-evaluation"
                                                                          : stem;
}

}  // namespace

StudyOutputs::StudyOutputs(fs::path output_path, StudyAction action, bool force, const Study& study,
                           const Registry<ReportFormat>& formats)
    : formats_(formats), force_(force), study_title_(study.title) {
  fs::path path = std::move(output_path);
  const ReportFormat* const format = FindFormatByExtension(formats, path);
  if (format != nullptr && path.extension() != ".html")
    extra_report_extension_ = path.extension().string();
  if (format != nullptr || path.extension() == ".h5") path.replace_extension();
  const bool is_file_path =
      path.has_filename() && path.filename() != "." && path.filename() != "..";
  path_stem_ = is_file_path ? path.string() : GetDefaultStem(path, action, study);
  std::error_code ignored_error;
  fs::create_directories(fs::absolute(GetResultPath()).parent_path(), ignored_error);
}

std::vector<std::pair<const ReportFormat*, std::string>> StudyOutputs::ListReports() const {
  std::vector<std::pair<const ReportFormat*, std::string>> reports = {
      {&formats_.GetEntry("html"), ".html"}};
  if (!extra_report_extension_.empty())
    reports.emplace_back(FindFormatByExtension(formats_, path_stem_ + extra_report_extension_),
                         extra_report_extension_);
  return reports;
}

// Only an HTML report has a generator tag, so a file in another format must equal the report of the
// stored result. An HTML report without a result file, such as a comparison of several results,
// must have this study's title.
bool StudyOutputs::IsReplaceableReport(const ReportFormat& format, const fs::path& path) const {
  if (!HasContents(path)) return true;
  if (format.name == "html")
    return IsHtmlReport(path,
                        HasContents(GetResultPath()) ? std::nullopt : std::optional(study_title_));
  return HasContents(GetResultPath()) &&
         ReadFile(path, kUnlimitedByteCount) == format.format_result(ReadResult(GetResultPath()));
}

void StudyOutputs::RequireWritableFiles() {
  const fs::path result_path = GetResultPath();
  RequireWritable(result_path);
  if (!force_ && HasContents(result_path)) {
    stored_write_time_ = fs::last_write_time(result_path);
    stored_result_ =
        WithErrorContext(StrFormat("{} exists, and is not a readable visfit result; {}. Cause",
                                   result_path.string(), kOverwriteHint),
                         [&] { return ReadResultMetadata(result_path); });
  }
  for (const auto& [format, extension] : ListReports()) {
    RequireWritable(path_stem_ + extension);
    if (!force_ && !IsReplaceableReport(*format, path_stem_ + extension))
      throw InputError("{} exists, and is not a report of this study's result; {}",
                       path_stem_ + extension, kOverwriteHint);
  }
}

void StudyOutputs::RequireReplaceableResult(const StudyResult& current_run) const {
  if (!extra_report_extension_.empty()) {
    const auto is_report_path = [&](const std::string& input_path) {
      std::error_code ignored_error;
      return fs::equivalent(input_path, path_stem_ + extra_report_extension_, ignored_error);
    };
    if (is_report_path(current_run.study_path) ||
        std::ranges::any_of(current_run.file_checksums, is_report_path, &FileChecksum::path))
      throw InputError("{} is an input of the study; choose another --out",
                       path_stem_ + extra_report_extension_);
  }
  const std::string path = GetResultPath().string();
  const std::optional<StudyResult>& stored_result = stored_result_;
  if (!stored_result) return;
  if (!IsSameStudy(*stored_result, current_run))
    throw InputError(
        "{} is the result of another study, {}{}; {}", path, stored_result->study_path,
        stored_result->study_text == current_run.study_text ? ", whose data differ" : "",
        kOverwriteHint);
  if (current_run.action == StudyAction::kEvaluate &&
      stored_result->action != StudyAction::kEvaluate)
    throw InputError(
        "{} contains the result of 'visfit {}', which 'evaluate' does not recompute; {}", path,
        GetEnumName(stored_result->action), kOverwriteHint);
}

WrittenFiles StudyOutputs::WriteResult(const StudyResult& result) const {
  const bool is_finished = result.state == RunState::kFinished;
  std::string stem = path_stem_;
  std::optional<StudyResult> stored_result = stored_result_;
  // Another process may have written the file during the run.
  if (std::error_code ignored_error;
      !stored_result || fs::last_write_time(GetResultPath(), ignored_error) != stored_write_time_)
    stored_result = force_ && is_finished ? std::nullopt : TryReadResultMetadata(GetResultPath());
  if (!is_finished && stored_result && stored_result->state == RunState::kFinished) {
    stem += kUnfinishedSuffix;
    stored_result = TryReadResultMetadata(stem + ".h5");
  }
  // New files get no permissions that the stored result lacks.
  const fs::perms permissions =
      fs::status(GetResultPath()).permissions() & OutputFile().initial_permissions;
  WrittenFiles written_files;
  std::list<std::string> file_contents;
  std::vector<OutputFile> output_files;
  const fs::path result_path = stem + ".h5";
  if (!force_ && HasContents(result_path) &&
      !(stored_result && SupersedesResult(result, *stored_result))) {
    written_files.backup_path = FindUnusedBackupPath(result_path);
    output_files.emplace_back(
        *written_files.backup_path,
        file_contents.emplace_back(ReadFile(result_path, kUnlimitedByteCount)), permissions);
  }
  output_files.emplace_back(written_files.paths.emplace_back(result_path),
                            file_contents.emplace_back(EncodeResult(result)), permissions);
  for (const auto& [format, extension] : ListReports()) {
    // The paths with `kUnfinishedSuffix` were not checked before the run. Only the HTML report is
    // written there, and only if it overwrites no unrelated file.
    if (stem != path_stem_ && (extension != ".html" ||
                               (HasContents(stem + extension) && !IsHtmlReport(stem + extension))))
      continue;
    output_files.emplace_back(written_files.paths.emplace_back(stem + extension),
                              file_contents.emplace_back(format->format_result(result)),
                              permissions);
  }
  WriteFilesAtomically(output_files);
  if (is_finished) RemoveUnfinishedResult(result);
  return written_files;
}

void StudyOutputs::RemoveUnfinishedResult(const StudyResult& finished_result) const {
  const std::string stem = path_stem_ + kUnfinishedSuffix;
  const std::optional<StudyResult> stored_result = TryReadResultMetadata(stem + ".h5");
  if (!stored_result || stored_result->state == RunState::kFinished ||
      ComputeFingerprint(*stored_result) != ComputeFingerprint(finished_result))
    return;
  if (!IsReadOnly(stem + ".h5")) fs::remove(stem + ".h5");
  if (IsHtmlReport(stem + ".html") && !IsReadOnly(stem + ".html")) fs::remove(stem + ".html");
}

void PrepareOutputFile(const fs::path& path, bool force) {
  RequireWritable(path);
  if (!force && HasContents(path)) throw InputError("{} exists; {}", path.string(), kOverwriteHint);
}

}  // namespace visfit
