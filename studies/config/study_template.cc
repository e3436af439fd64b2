#include "studies/config/study_template.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/config/toml_file.h"
#include "datasets/psychophysics/modelfest_data.h"
#include "datasets/table/column_names.h"
#include "datasets/table/table_file.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

struct DetectedObjective {
  std::string kind;
  std::string example_criterion;
  std::string input_column = "frequency";
  std::optional<std::string> response_column;
};

DetectedObjective DetectObjectiveKind(const fs::path& path) {
  DetectedObjective opinion_score_objective{"opinion-scores", "spearman >= 0.9"};
  DetectedObjective psychometric_objective{"psychometric", "p >= 0.05", "level"};
  DetectedObjective threshold_objective{"thresholds", "rms_db <= 1"};
  if (path.empty() || IsModelFest(path)) return threshold_objective;
  if (fs::exists(path / "fixations.csv")) return DetectObjectiveKind(path / "fixations.csv");
  if (fs::is_directory(path))
    return fs::exists(path / "data_aggregated.csv") ? threshold_objective : opinion_score_objective;
  if (IsHeaderlessTable(path, 3)) return psychometric_objective;
  std::vector<FileChecksum> file_checksums;
  const Table table =
      ReadTableWithInferredHeader(path,
                                  {{"reference", "distorted", "mos", "dmos", "threshold",
                                    "sensitivity", "contrast", "correct", "movie"}},
                                  {}, file_checksums);
  const auto has_keyword_column = [&](NameList keywords) {
    return !FindColumnsByKeyword(table, keywords, {}).empty();
  };
  if (has_keyword_column({"mos", "dmos"})) return opinion_score_objective;
  if (has_keyword_column({"image", "picture", "stimulus"}) && has_keyword_column({"x"}) &&
      has_keyword_column({"y"}))
    return {"scanpaths", "bits_per_fixation >= 1"};
  if (table.HasColumn("test_faster")) return {"speed-trials", "p >= 0.05"};
  if (has_keyword_column({"movie", "stimulus"}) && has_keyword_column({"time"}) &&
      has_keyword_column({"vx", "vy", "direction"}))
    return {"pursuit", "rmse <= 2"};
  if (has_keyword_column({"correct", "ncorrect", "hits"})) return psychometric_objective;
  if (!has_keyword_column({"threshold", "thresholds", "thresh", "sensitivity", "cs", "logcs"}) &&
      !(has_keyword_column({"mask", "pedestal"}) && has_keyword_column({"contrast"})))
    return {"curve", "r_squared >= 0.9", table.GetColumnNames()[0],
            table.GetColumnNames()[std::min<size_t>(table.GetColumnNames().size() - 1, 1)]};
  if (has_keyword_column({"mask", "masker", "pedestal"})) threshold_objective.kind = "masking";
  return threshold_objective;
}

std::string FormatCommentedOptions(const ConfigTable& config) {
  std::string text;
  for (const auto& [key, value, description] : config.GetSettings()) {
    const bool is_unquoted = value == "true" || value == "false" || !std::isnan(ParseNumber(value));
    if (!description.empty())
      text += StrFormat(
          "# {:<30} # {}\n",
          StrFormat("{} = {}", key,
                    value.empty() ? "..." : (is_unquoted ? value : FormatTomlString(value))),
          description);
  }
  return text;
}

std::string GenerateModelSection(const ModelFactory& factory,
                                 const DetectedObjective& detected_objective) {
  std::string text = StrFormat("\n[[model]]                        # {}\nname = {}\n",
                               factory.description, FormatTomlString(factory.name));
  if (factory.make_study_template)
    return text + factory.make_study_template(detected_objective.input_column);

  ConfigTable config;
  ParameterSet parameters;
  factory.make_model(config, parameters);
  text += FormatCommentedOptions(config) +
          "\n[model.parameters]               # omitted parameters keep these defaults\n";
  for (const ParameterDeclaration& declaration : parameters.GetDeclarations()) {
    const std::string assignments =
        declaration.is_fixed
            ? StrFormat("fixed = {:g}", declaration.initial_value)
            : StrFormat("start = {:g}, min = {:g}, max = {:g}", declaration.initial_value,
                        declaration.min, declaration.max);
    text += StrFormat("# {} = {{ {} }}  # {}{}\n", FormatTomlKey(declaration.name), assignments,
                      declaration.description,
                      declaration.unit.empty() ? "" : ", in " + declaration.unit);
  }
  return text;
}

}  // namespace

std::string GenerateStudyTemplate(std::span<const std::string> model_names,
                                  const std::string& data_name, const fs::path& data_path,
                                  const Catalog& catalog) {
  const DetectedObjective detected_objective = DetectObjectiveKind(data_path);
  std::string text = StrFormat(
      "# 'visfit fit' runs this study. Remove a # to change a default.\ntitle = {}\n",
      FormatTomlString(StrFormat("{} against {}", JoinStrings(model_names),
                                 data_path.empty() ? data_name : data_path.filename().string())));
  for (const std::string& name : model_names)
    text += GenerateModelSection(catalog.models.GetEntry(name), detected_objective);
  const ObjectiveFactory& factory = catalog.objectives.GetEntry(detected_objective.kind);
  text +=
      StrFormat("\n[[objective]]                    # {}\nkind = {}\ndata = {}\n",
                factory.description, FormatTomlString(factory.name), FormatTomlString(data_name));
  if (detected_objective.response_column)
    text += StrFormat("response = {}\n", FormatTomlString(*detected_objective.response_column));
  ConfigTable config;
  factory.make_loader(config);
  return text +
         StrFormat(
             "# accept = [{}]  # without criteria, data with standard errors get a goodness-of-fit "
             "test\n",
             FormatTomlString(detected_objective.example_criterion)) +
         FormatCommentedOptions(config) +
         "\n# [validation]                   # evaluate the criteria on held-out rows\n# folds = "
         "5\n"
         "\n# [[explore]]                    # for 'visfit explore'\n# method = \"profile\"\n";
}

}  // namespace visfit
