#include "cli/commands/movies_command.h"

#include <map>

#include "cli/run/execution_options.h"
#include "cli/run/study_outputs.h"
#include "core/base/text.h"
#include "core/io/output_file.h"
#include "core/parallel/communicator.h"
#include "datasets/image_io/encoders.h"
#include "objectives/motion/video_set.h"
#include "reports/formats/csv.h"
#include "studies/execution/data_loading.h"
#include "studies/fitting/fit_problem.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

// The study that is used if no study file is given.
constexpr auto kDefaultStudyText = "[[model]]\nname = 'weiss'\n[[objective]]\nkind = 'motion'\n";

// Loads the objectives of `study` and returns their videos by name. Throws `InputError` if there
// are none.
std::map<std::string, Video> CollectVideos(const Study& study, const Arguments& arguments) {
  ProgressTracker tracker(GetSerialExecutor(), {});
  const ObjectiveList objectives =
      LoadObjectives(study, {.data_directories = {std::from_range, arguments.data_directories}},
                     Communicator(), tracker);
  std::map<std::string, Video> videos;
  for (const auto& objective : objectives) {
    for (const MotionStimulus& stimulus : GetVideoStimuli(*objective))
      videos.emplace(stimulus.video.name, stimulus.video);
  }
  if (videos.empty())
    throw InputError("{}: the study has no objective with movie stimuli", study.path.string());
  // The `FitProblem` constructor validates the parameters as a fit does.
  for (const ModelConfig& model : study.models) {
    const FitProblem problem({&model, study.objectives, objectives,
                              std::vector<double>(objectives.size()), &GetSerialExecutor()});
  }
  return videos;
}

}  // namespace

void RunMoviesCommand(const Arguments& arguments, const CommandLineContext& context) {
  // External programs are allowed so that the study parses. This command starts none.
  const Catalog catalog =
      ExecutionOptions{.allows_programs = true}.ConfigureCatalog(context.catalog);
  const std::shared_ptr<const Study> study =
      arguments.positional_arguments.empty()
          ? ParseStudy(kDefaultStudyText, "benchmark", catalog)
          : ReadStudy(arguments.positional_arguments[0], catalog);
  const std::map<std::string, Video> videos = CollectVideos(*study, arguments);
  const fs::path output_directory = arguments.output_path.value_or("movies");
  std::string index_csv = "movie,frames,width,height,pixels_per_degree,frames_per_second\n";
  std::vector<std::tuple<const Video*, int, fs::path>> frames;
  for (const auto& [name, video] : videos) {
    index_csv += FormatCsvLine({name, 1.0 * video.frame_count, 1.0 * video.size.column_count,
                                1.0 * video.size.row_count, video.pixels_per_degree,
                                video.frames_per_second});
    for (int frame_index = 0; frame_index < video.frame_count; ++frame_index)
      frames.emplace_back(&video, frame_index,
                          output_directory / name / StrFormat("frame{:05}.png", frame_index));
  }
  PrepareOutputFile(output_directory / "movies.csv", arguments.force);
  for (const auto& [video, frame_index, path] : frames) PrepareOutputFile(path, arguments.force);
  ParallelMap(*MakeThreadedExecutor(/*thread_count=*/0), "movies.frames", frames.size(),
              [&](size_t task_index) {
                const auto& [video, frame_index, path] = frames[task_index];
                WriteFileAtomically(path, EncodePng(video->get_frame(frame_index)));
                return std::monostate();
              });
  WriteFileAtomically(output_directory / "movies.csv", index_csv);
  context.error_stream << StrFormat("Wrote {} to {}\n", FormatCount(std::ssize(videos), "movie"),
                                    output_directory.string());
}

}  // namespace visfit
