#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "studies/config/study.h"
#include "visfit/studies/run.h"

namespace visfit {

// These functions run a study. `study_text` is the content of a study file.
StudyResult RunFit(const std::string& study_text, int thread_count = 2);
StudyResult RunEvaluation(const std::string& study_text, RunContext context = {},
                          int thread_count = 2);

// Returns the first exploration of the first fit, as it appears in the JSON report.
nlohmann::json RunFirstExploration(const std::string& study_text, int thread_count = 2);
StudyResult RunExplorations(const std::string& study_text, int thread_count = 2);

// These functions return sections of a study file. `extra_lines` is appended to the section.
std::string MakeModelToml(const std::string& name, const std::string& extra_lines = "");
std::string MakeOpinionScoresToml(const std::string& data_path,
                                  const std::string& extra_lines = "");
std::string MakeThresholdsToml(const std::string& extra_lines = "",
                               const std::string& data_path = "builtin:modelfest");
std::string MakeObjectiveToml(const std::string& kind, const std::string& data_path,
                              const std::string& extra_lines = "");
std::string MakeFormulaToml(const std::string& formula, const std::string& parameter_lines);
// Returns a `curve` objective whose response column is y.
std::string MakeCurveToml(const std::string& data_path, const std::string& extra_lines = "");
std::string MakeExploreToml(const std::string& method, const std::string& extra_lines = "");
inline const std::string kMinimizeToml = "[[objective]]\nkind = 'minimize'\n";

// Returns CSV text with columns x and y. x is evenly spaced in [0, 10), and row k has
// y = evaluate_curve(x) + noise_amplitude · sin(k²).
std::string SimulateCurveCsv(int row_count, const std::function<double(double)>& evaluate_curve,
                             double noise_amplitude);

const ParameterResult& GetParameterResult(const FitResult& fit, std::string_view name);
// Returns the statistic `name` of the first objective of the first fit.
double GetFirstObjectiveStatistic(const StudyResult& result, const std::string& name);

std::string GetExamplePath(const std::string& name);

}  // namespace visfit
