#include "visfit/studies/study_result.h"

#include <algorithm>

#include "studies/result/hdf5_tree.h"
#include "studies/result/migration.h"
#include "studies/result/result_fields.h"
#include "visfit/core/files.h"

namespace visfit {
namespace {

StudyResult DecodeResult(nlohmann::json tree) {
  if (!tree.contains("format"))
    throw InputError("not a visfit result: the attribute 'format' is missing");
  if (tree["format"].is_number() && tree["format"] > kResultFormatVersion)
    throw InputError(
        "the result has format {}, but this version of visfit supports formats up to {}",
        tree["format"].dump(), kResultFormatVersion);
  StudyResult result =
      WithErrorContext("the result is corrupt", [&] { return MigrateResult(std::move(tree)); });
  for (FitResult& fit : result.fits) {
    for (ObjectiveResult& objective : fit.objectives) {
      std::ranges::for_each(objective.fit_statistics.statistics, RestoreStatisticInfo);
      std::ranges::for_each(objective.held_out_statistics.statistics, RestoreStatisticInfo);
    }
    for (ExplorationResult& exploration : fit.explorations)
      std::ranges::for_each(exploration.statistics, RestoreStatisticInfo);
  }
  return result;
}

StudyResult ReadResultFile(const std::filesystem::path& path,
                           std::vector<std::string> skipped_list_names) {
  constexpr uintmax_t kMaxResultBytes = uintmax_t{4} << 30;
  std::string bytes = ReadFile(path, kMaxResultBytes);
  return WithErrorContext(path.string(), [&] {
    try {
      return DecodeResult(
          DecodeHdf5(std::move(bytes), {kRowTableKey, std::move(skipped_list_names)}));
    } catch (const nlohmann::json::exception& error) {
      throw InputError("the result is corrupt: {}", error.what());
    }
  });
}

}  // namespace

std::string EncodeResult(const StudyResult& result) { return EncodeHdf5(result); }

StudyResult ReadResult(const std::filesystem::path& path) { return ReadResultFile(path, {}); }

StudyResult ReadResultMetadata(const std::filesystem::path& path) {
  return ReadResultFile(path, {"objectives", "tables", "charts", "trace", "correlations",
                               "comparisons", "options", "values"});
}

}  // namespace visfit
