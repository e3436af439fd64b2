#include "tests/support/study_helpers.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "optimizers/minimize.h"
#include "reports/document/document.h"
#include "visfit/core/format.h"
#include "visfit/reports/report_format.h"

namespace visfit {
namespace {

// Also builds a report, so that every study test exercises reporting.
StudyResult RunStudyText(const std::string& study_text, StudyAction action,
                         const RunContext& context) {
  StudyResult result = RunStudy(*ParseStudy(study_text, "study.toml", {}), action, context);
  FormatResultText(result);
  BuildDocument(result);
  return result;
}

}  // namespace

StudyResult RunFit(const std::string& study_text, int thread_count) {
  return RunStudyText(study_text, StudyAction::kFit, {.thread_count = thread_count});
}

StudyResult RunEvaluation(const std::string& study_text, RunContext context, int thread_count) {
  context.thread_count = thread_count;
  return RunStudyText(study_text, StudyAction::kEvaluate, context);
}

StudyResult RunExplorations(const std::string& study_text, int thread_count) {
  return RunStudyText(study_text, StudyAction::kExplore, {.thread_count = thread_count});
}

nlohmann::json RunFirstExploration(const std::string& study_text, int thread_count) {
  return nlohmann::json::parse(MakeBuiltinReportFormats().GetEntry("json").format_result(
      RunExplorations(study_text, thread_count)))["fits"][0]["explorations"][0];
}

std::string MakeExploreToml(const std::string& method, const std::string& extra_lines) {
  return StrFormat("[[explore]]\nmethod = '{}'\n{}\n", method, extra_lines);
}

std::string MakeModelToml(const std::string& name, const std::string& extra_lines) {
  return StrFormat("[[model]]\nname = '{}'\n{}\n", name, extra_lines);
}

std::string MakeObjectiveToml(const std::string& kind, const std::string& data_path,
                              const std::string& extra_lines) {
  return StrFormat("[[objective]]\nkind = '{}'\ndata = '{}'\n{}\n", kind, data_path, extra_lines);
}

std::string MakeOpinionScoresToml(const std::string& data_path, const std::string& extra_lines) {
  return MakeObjectiveToml("opinion-scores", data_path, extra_lines);
}

std::string MakeThresholdsToml(const std::string& extra_lines, const std::string& data_path) {
  return MakeObjectiveToml("thresholds", data_path, extra_lines);
}

std::string MakeFormulaToml(const std::string& formula, const std::string& parameter_lines) {
  return MakeModelToml(
      "formula", StrFormat("formula = \"{}\"\n[model.parameters]\n{}", formula, parameter_lines));
}

std::string MakeCurveToml(const std::string& data_path, const std::string& extra_lines) {
  return MakeObjectiveToml("curve", data_path, "response = 'y'\n" + extra_lines);
}

std::string SimulateCurveCsv(int row_count, const std::function<double(double)>& evaluate_curve,
                             double noise_amplitude) {
  std::string csv_text = "x,y\n";
  for (int k = 0; k < row_count; ++k) {
    const double x = 10.0 * k / row_count;
    csv_text += StrFormat("{},{}\n", x, evaluate_curve(x) + noise_amplitude * std::sin(k * k));
  }
  return csv_text;
}

const ParameterResult& GetParameterResult(const FitResult& fit, std::string_view name) {
  return fit.parameters.at(std::ranges::find(fit.parameters, name, &ParameterResult::name) -
                           fit.parameters.begin());
}

double GetFirstObjectiveStatistic(const StudyResult& result, const std::string& name) {
  return result.fits.at(0).objectives.at(0).fit_statistics[name];
}

std::string GetExamplePath(const std::string& name) {
  return VISFIT_SOURCE_DIRECTORY "/examples/" + name;
}

}  // namespace visfit
