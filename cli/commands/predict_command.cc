#include "cli/commands/predict_command.h"

#include <set>

#include "cli/run/interruption_guard.h"
#include "cli/run/predict_request.h"
#include "cli/run/study_outputs.h"
#include "core/base/text.h"
#include "core/io/output_file.h"
#include "core/parallel/rank_consistency.h"
#include "datasets/image_io/encoders.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

bool HasExtension(const fs::path& path, std::string_view extension) {
  return ToLowercase(path.extension().string()) == extension;
}

// Returns the output path of each pair's difference map: `map_path` itself if it names a file for a
// single pair, and otherwise a PNG file in the directory `map_path`. Throws `InputError` if a path
// is not writable, or would overwrite a file and `force` is not set.
std::vector<fs::path> PrepareMapPaths(const fs::path& map_path,
                                      std::span<const ScoredImagePair> pairs, bool force) {
  const bool is_file = HasExtension(map_path, ".png") || HasExtension(map_path, ".pfm");
  if (is_file && pairs.size() > 1)
    throw InputError("--map must be a directory for {} image pairs, got {}", pairs.size(),
                     map_path.string());
  if (!is_file && pairs.size() == 1 && map_path.has_extension() && !fs::is_directory(map_path))
    throw InputError("--map must be a .png file, a .pfm file or a directory, got {}",
                     map_path.string());
  std::vector<fs::path> paths;
  std::set<std::string> used_names;
  for (const ScoredImagePair& pair : pairs) {
    std::string name = pair.distorted_path.stem().string() + "-map";
    while (!used_names.insert(ToLowercase(name)).second) name += StrFormat("-{}", paths.size() + 1);
    PrepareOutputFile(paths.emplace_back(is_file ? map_path : map_path / (name + ".png")), force);
  }
  return paths;
}

PredictionFormat SelectOutputFormat(const Arguments& arguments, bool has_table) {
  if (arguments.print_json) return PredictionFormat::kJson;
  if (!arguments.output_path) return has_table ? PredictionFormat::kCsv : PredictionFormat::kText;
  const std::string extension = ToLowercase(fs::path(*arguments.output_path).extension().string());
  if (extension == ".json") return PredictionFormat::kJson;
  if (extension.empty() || extension == ".csv" || extension == ".txt")
    return PredictionFormat::kCsv;
  throw InputError("--out {}: the extension must be .csv, .txt, .json or absent, got {}",
                   *arguments.output_path, extension);
}

void RequireEqualInputs(const Communicator& communicator, std::span<const std::string> input_paths,
                        std::span<const ScoredImagePair> pairs) {
  if (communicator.GetRankCount() == 1) return;
  std::vector<fs::path> paths(std::from_range, input_paths);
  RequireEqualFilesOnAllRanks(communicator, paths);
  paths.clear();
  for (const ScoredImagePair& pair : pairs)
    paths.append_range(std::array{pair.reference_path, pair.distorted_path});
  RequireEqualFilesOnAllRanks(communicator, paths);
}

void WriteMaps(const QualityPredictor& predictor, std::span<const ScoredImagePair> pairs,
               std::span<const fs::path> paths, const Executor& executor,
               const Communicator& communicator) {
  // With fewer maps than processes, several ranks would share a task and each would write its file.
  // In that case rank 0 writes all maps.
  const bool is_distributed = std::ssize(paths) >= executor.GetProcessCount();
  if (!is_distributed && communicator.GetRank() > 0) return;
  ParallelMap(is_distributed ? executor : GetSerialExecutor(), "predict.maps", paths.size(),
              [&](size_t index) {
                WriteFileAtomically(paths[index],
                                    HasExtension(paths[index], ".pfm")
                                        ? EncodePfm(predictor.ComputeLocalDistances(pairs[index]))
                                        : predictor.EncodeHeatmapOverlay(pairs[index]));
                return std::monostate();
              });
}

PredictRequest MakePredictRequest(const Arguments& arguments, std::stop_token stop_token) {
  PredictRequest request{
      .model_labels = arguments.model_names,
      .pixels_per_degree = arguments.pixels_per_degree,
      .execution = {arguments.thread_count, arguments.allow_programs, std::move(stop_token)}};
  std::span<const std::string> paths = arguments.positional_arguments;
  if (paths.size() > 2 ||
      (!paths.empty() && (HasExtension(paths[0], ".h5") || HasExtension(paths[0], ".toml")))) {
    request.model_source = fs::path(paths[0]);
    paths = paths.subspan(1);
  }
  if (paths.size() == 1) {
    request.image_pairs = fs::path(paths[0]);
  } else if (paths.size() == 2) {
    request.image_pairs =
        ScoredImagePair{.name = paths[1], .reference_path = paths[0], .distorted_path = paths[1]};
  } else {
    throw InputError(
        "'visfit predict' requires a reference and a distorted image, or a table of pairs, got {}",
        FormatCount(std::ssize(paths), "path"));
  }
  return request;
}

}  // namespace

void RunPredictCommand(const Arguments& arguments, const CommandLineContext& context,
                       const Communicator& communicator) {
  std::stop_source stop_source;
  const PredictRequest request = MakePredictRequest(arguments, stop_source.get_token());
  const PredictionFormat format =
      SelectOutputFormat(arguments, std::holds_alternative<fs::path>(request.image_pairs));
  // Declared before `inputs`, so that it is active while their external programs are shut down.
  std::optional<InterruptionGuard> interruption_guard;
  const PredictionInputs inputs = LoadPredictionInputs(request, context.catalog);
  // Without the guard, Ctrl-C would leave an external program running.
  if (arguments.allow_programs || context.catalog.allows_programs)
    interruption_guard.emplace(stop_source);
  RequireEqualInputs(communicator, arguments.positional_arguments, inputs.pairs);

  std::vector<fs::path> map_paths;
  if (arguments.map_path) {
    RequireSinglePredictor(inputs.predictors);
    map_paths = PrepareMapPaths(*arguments.map_path, inputs.pairs, arguments.force);
  }
  if (arguments.output_path && arguments.output_path == arguments.map_path)
    throw InputError("--out and --map both name {}", *arguments.output_path);
  if (arguments.output_path) PrepareOutputFile(*arguments.output_path, arguments.force);

  const std::unique_ptr<Executor> executor = communicator.MakeExecutor(inputs.thread_count, {});
  const std::string report_text = ComputePredictionReport(inputs, *executor, format);
  if (communicator.GetRank() == 0 && arguments.output_path)
    WriteFileAtomically(*arguments.output_path, report_text);
  WriteMaps(inputs.predictors[0], inputs.pairs, map_paths, *executor, communicator);
  if (communicator.GetRank() == 0 && !arguments.output_path)
    context.output_stream << report_text << std::flush;
}

}  // namespace visfit
