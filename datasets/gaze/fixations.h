// Reads eye-tracking tables that have one row per fixation.
#pragma once

#include <filesystem>
#include <optional>

#include "datasets/gaze/gaze_stimulus.h"
#include "visfit/core/config_table.h"
#include "visfit/core/executor.h"
#include "visfit/core/files.h"
#include "visfit/datasets/data_search_path.h"
#include "visfit/datasets/table.h"

namespace visfit {

struct Fixation {
  double x;  // In pixels from the top-left corner of the image.
  double y;
  bool has_previous_fixation;  // True if a saccade leads here from the previous fixation.
};

// The fixations of one trial, in temporal order. Fixations outside the image are omitted.
struct Scanpath {
  std::shared_ptr<const GazeStimulus> image;
  std::string name;
  std::vector<Fixation> fixations;
  int saccade_count = 0;  // The number of fixations with `has_previous_fixation`.
  // The number of omitted fixations.
  int off_image_count = 0;
};

struct GazeData {
  Table table;                      // The first row of each scanpath. It has a column `image`.
  std::vector<Scanpath> scanpaths;  // Each scanpath has at least one saccade.
  int off_image_count = 0;  // Off-image fixations of the scanpaths dropped for having no saccade.
  std::vector<FileChecksum> checksums;
};

enum class GazeOrigin { kTopLeft, kBottomLeft, kCenter };
template <>
inline constexpr std::array kEnumNames<GazeOrigin> = {"top-left", "bottom-left", "centre"};

// Specifies where the images are, and how table coordinates map to image pixels.
struct GazeSettings {
  std::optional<std::string> image_directory;
  GazeOrigin origin;
  bool is_y_axis_up;
  // The table coordinate of the center of the first pixel.
  double first_pixel_coordinate;
  // The width and height of the screen on which each image is centered, in pixels. Empty if the
  // coordinates are relative to the image.
  std::vector<double> screen_size;
};
GazeSettings ReadGazeSettings(ConfigTable& config);

// Reads the table at `path`, or `path`/fixations.csv if `path` is a directory, and groups its rows
// into scanpaths. Throws InputError if the table or an image is invalid.
GazeData ReadFixations(std::filesystem::path path, const RowFilter& row_filter,
                       const GazeSettings& settings, const DataSearchPath& search_path,
                       const Executor& executor);

}  // namespace visfit
