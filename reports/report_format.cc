#include "visfit/reports/report_format.h"

#include <map>

#include "core/base/text.h"
#include "studies/result/study_export.h"

namespace visfit {

Registry<ReportFormat> MakeBuiltinReportFormats() {
  Registry<ReportFormat> formats("report format");
  VISFIT_REGISTER(formats, MakeHtmlFormat);
  VISFIT_REGISTER(formats, MakeMarkdownFormat);
  VISFIT_REGISTER(formats, MakeLatexFormat);
  VISFIT_REGISTER(formats, MakeCsvFormat);
  VISFIT_REGISTER(formats, MakeJsonFormat);
  VISFIT_REGISTER(formats, MakeTextFormat);
  formats.AddEntry({"toml", "the fitted parametrization as a study file", FormatFittedStudy});
  return formats;
}

const ReportFormat* FindFormatByExtension(const Registry<ReportFormat>& formats,
                                          const std::filesystem::path& path) {
  // Any other extension is looked up as a format name.
  const std::map<std::string, std::string> names_by_extension = {
      {"htm", "html"}, {"md", "markdown"}, {"tex", "latex"}, {"txt", "text"}};
  if (!path.has_extension()) return nullptr;
  const std::string extension = ToLowercase(path.extension().string().substr(1));
  const auto name_iterator = names_by_extension.find(extension);
  return formats.FindEntry(name_iterator == names_by_extension.end() ? extension
                                                                     : name_iterator->second);
}

std::string InferReportFormat(const Registry<ReportFormat>& formats,
                              const std::filesystem::path& path) {
  if (const ReportFormat* const format = FindFormatByExtension(formats, path)) return format->name;
  if (!path.has_extension() || path.extension() == ".log" || path.extension() == ".out")
    return "text";
  throw InputError(
      "{}: no report format has the extension {}; use .html, .md, .tex, .csv, .json, .toml or "
      ".txt, or name the format with --format",
      path.string(), path.extension().string());
}

}  // namespace visfit
