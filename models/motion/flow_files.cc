// Reads the .flo files that an external model computed from the frames written by `visfit movies`.
#include <algorithm>
#include <cmath>

#include "core/image/motion/flow_file.h"
#include "core/io/directory.h"
#include "models/motion/optical_flow_model.h"
#include "visfit/core/input_error.h"
#include "visfit/models/model.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

class FlowFiles final : public ModelBase<OpticalFlowModel>, public ExternalResources {
 public:
  FlowFiles(ConfigTable& config, ParameterSet& /*parameters*/)
      : source_location_(config.GetSourceLocation("folder")),
        directory_(config
                       .GetRequiredString(
                           "folder", "directory with a subdirectory of .flo files for each video")
                       .value_or("")) {}

  void ResolveResources(const ModelEnvironment& environment) override {
    directory_ = environment.study_directory / directory_;
  }

  std::vector<FileChecksum> ComputeFileChecksums() const override {
    return {
        WithErrorContext(source_location_, [&] { return ComputeDirectoryChecksum(directory_); })};
  }

  void EstimateFlow(const Video& video, const ParameterValues& /*p*/,
                    const FlowCallback& callback) const override {
    const std::vector<fs::path> paths = ListFiles(directory_ / video.name, {{".flo"}});
    if (std::ssize(paths) != video.frame_count - 1)
      throw InputError(
          "{}: {} has {} .flo files, but the video's {} frames need {}, one for each pair",
          source_location_, (directory_ / video.name).string(), paths.size(), video.frame_count,
          video.frame_count - 1);
    for (const fs::path& path : paths) {
      const FlowFile flow = ReadFlowFile(path);
      // If the sizes differed, the unit of the displacements would be ambiguous.
      if (const Size size = flow.horizontal.size(); size != video.size)
        throw InputError("{} has {} × {} pixels, but the video has {} × {}", path.string(),
                         size.column_count, size.row_count, video.size.column_count,
                         video.size.row_count);
      Tape tape;
      const auto replace_nan_with_zero = [&](const FloatImage& component) {
        auto image = std::make_shared<FloatImage>(component);
        std::ranges::replace_if(image->GetSamples(), [](float x) { return std::isnan(x); }, 0.0F);
        return tape.AddConstant(std::move(image));
      };
      callback({replace_nan_with_zero(flow.horizontal), replace_nan_with_zero(flow.vertical)});
    }
  }

  double EstimateOperationCount() const override { return 100; }

 private:
  std::string source_location_;
  fs::path directory_;
};

}  // namespace

ModelFactory MakeFlowFilesFactory() {
  return MakeModelFactory<FlowFiles>("flow-files",
                                     "precomputed optical flow from another model, as .flo files");
}

}  // namespace visfit
