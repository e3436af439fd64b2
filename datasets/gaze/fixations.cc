#include "datasets/gaze/fixations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "datasets/image_io/image_file.h"
#include "datasets/table/column_names.h"
#include "datasets/table/table_file.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

enum class YDirection { kAuto, kUp, kDown };

}  // namespace

template <>
inline constexpr std::array kEnumNames<YDirection> = {"auto", "up", "down"};

namespace {

namespace fs = std::filesystem;
using RowIndices = std::vector<size_t>;

fs::path FindImageDirectory(const fs::path& table_path, const GazeSettings& settings,
                            const DataSearchPath& search_path) {
  fs::path table_directory = table_path.has_parent_path() ? table_path.parent_path() : ".";
  if (settings.image_directory)
    return fs::is_directory(table_directory / *settings.image_directory)
               ? table_directory / *settings.image_directory
               : search_path.ResolvePath(*settings.image_directory);
  for (const char* const name : {"stimuli", "images"}) {
    if (fs::is_directory(table_directory / name)) return table_directory / name;
  }
  return table_directory;
}

// Returns the stimulus of each row of `table`, and appends the checksum of each distinct image to
// `checksums`.
std::vector<std::shared_ptr<const GazeStimulus>> LoadRowStimuli(
    const Table& table, const ImageDirectoryIndex& directory_index, const Executor& executor,
    std::vector<FileChecksum>& checksums) {
  const std::vector<int> image_indices = table.ComputeGroupIndices({{"image"}});
  std::vector<fs::path> paths;
  for (size_t row = 0; const std::string& name : table.GetStringColumn("image")) {
    if (image_indices[row] == std::ssize(paths))
      paths.push_back(WithErrorContext(table.GetSourceLocation(row),
                                       [&] { return directory_index.FindImage(name); }));
    ++row;
  }
  const auto read_metadata = [&](size_t index) {
    const ImageFile file = ReadImage(paths[index]);
    return std::pair(file.pixels.size, file.crc32);
  };
  std::vector<std::shared_ptr<const GazeStimulus>> stimuli;
  for (const auto& [size, crc32] :
       ParallelMap(executor, "gaze.image_metadata", paths.size(), read_metadata)) {
    const fs::path path = paths[stimuli.size()].lexically_normal();
    checksums.push_back({path.string(), crc32});
    stimuli.push_back(std::make_shared<GazeStimulus>(path, size));
  }
  std::vector<std::shared_ptr<const GazeStimulus>> row_stimuli(image_indices.size());
  std::ranges::transform(image_indices, row_stimuli.begin(),
                         [&](int image_index) { return stimuli[image_index]; });
  return row_stimuli;
}

// Returns the columns whose values together identify a scanpath.
std::vector<std::string> GetScanpathKeyColumns(const Table& table) {
  std::vector<std::string> key_columns = {"image"};
  for (const NameList names :
       {NameList{"observer"}, NameList{"trial", "trial_index", "trial_number", "scanpath"},
        NameList{"session"}, NameList{"block"}}) {
    if (const std::optional<std::string> column = FindColumn(table, names))
      key_columns.push_back(*column);
  }
  return key_columns;
}

// Returns the index of each row of `table` within its scanpath, for a table with no index column.
// The indices also count the rows of `unfiltered_table` that were filtered out.
std::vector<double> ComputeFixationIndices(const Table& table, const Table& unfiltered_table) {
  std::vector<std::string> scanpath_keys(unfiltered_table.size());
  for (const std::string& key_column : GetScanpathKeyColumns(table)) {
    for (size_t row = 0; const std::string& cell : unfiltered_table.GetRawCells(key_column))
      scanpath_keys[row++] += NormalizeNameKey(cell) + '\n';
  }
  std::map<std::string, double> fixation_counts;
  std::vector<double> fixation_indices;
  for (size_t row = 0; fixation_indices.size() < table.size(); ++row) {
    const double fixation_index = fixation_counts[scanpath_keys.at(row)]++;
    if (unfiltered_table.GetLineNumber(row) == table.GetLineNumber(fixation_indices.size()))
      fixation_indices.push_back(fixation_index);
  }
  return fixation_indices;
}

// Throws InputError if the coordinates appear to be degrees, percentages or fractions instead of
// pixels: if no magnitude exceeds 2, or if `table` has at least 20 rows and all magnitudes are
// below `min_extent_fraction` of the image `size`.
void ValidatePixelUnits(const Table& table, std::span<const double> xs, std::span<const double> ys,
                        Size size, const GazeSettings& settings) {
  const auto compute_max_magnitude = [](std::span<const double> values) {
    const auto [min_value, max_value] = std::ranges::minmax(values);
    return std::max(-min_value, max_value);
  };
  const double min_extent_fraction = settings.origin == GazeOrigin::kCenter ? 1.0 / 16 : 1.0 / 3;
  if (std::max(compute_max_magnitude(xs), compute_max_magnitude(ys)) <= 2 ||
      (table.size() >= 20 && compute_max_magnitude(xs) < min_extent_fraction * size.column_count &&
       compute_max_magnitude(ys) < min_extent_fraction * size.row_count))
    throw InputError(
        "{}: x and y reach only {:g} and {:g}, on images of at least {} × {} pixels, so they are "
        "not in pixels",
        table.GetSourceName(), compute_max_magnitude(xs), compute_max_magnitude(ys),
        size.column_count, size.row_count);
}

// Returns the row indices of each scanpath in fixation order. If `fixation_indices` repeat among
// rows with equal key columns, each restart of the fixation index begins a new scanpath.
std::vector<RowIndices> GroupRowsByScanpath(const Table& table,
                                            const std::vector<double>& fixation_indices,
                                            bool has_index_column) {
  const std::vector<std::string> key_columns = GetScanpathKeyColumns(table);
  if (key_columns.size() == 1 && !has_index_column)
    throw InputError(
        "{}: cannot separate the scanpaths; the table needs a column 'observer', 'trial' or "
        "'index'",
        table.GetSourceName());
  std::vector<RowIndices> groups;
  for (size_t row = 0; const int group_index : table.ComputeGroupIndices(key_columns)) {
    groups.resize(std::max<size_t>(groups.size(), group_index + 1));
    groups[group_index].push_back(row++);
  }
  const auto get_fixation_index = [&](size_t row) { return fixation_indices[row]; };
  std::vector<RowIndices> scanpath_row_indices;
  for (const RowIndices& group : groups) {
    RowIndices sorted_row_indices = group;
    std::ranges::sort(sorted_row_indices, {}, get_fixation_index);
    if (std::ranges::adjacent_find(sorted_row_indices, {}, get_fixation_index) ==
        sorted_row_indices.end()) {
      scanpath_row_indices.push_back(std::move(sorted_row_indices));
      continue;
    }
    for (size_t k = 0; k < group.size(); ++k) {
      const bool starts_scanpath =
          k == 0 || get_fixation_index(group[k]) <= get_fixation_index(group[k - 1]);
      if (starts_scanpath && k > 0 &&
          get_fixation_index(group[k]) > get_fixation_index(sorted_row_indices[0]) + 1)
        throw InputError(
            "{}: this image has the index {:g} twice or out of order; add a column 'observer' or "
            "'trial' that identifies each scanpath",
            table.GetSourceLocation(group[k]), get_fixation_index(group[k]));
      if (starts_scanpath) scanpath_row_indices.emplace_back();
      scanpath_row_indices.back().push_back(group[k]);
    }
  }
  return scanpath_row_indices;
}

// A scanpath takes its level of `column` from its first row, so its later rows need no value.
Table DropLeadingRowsWithoutLevel(const Table& table,
                                  std::span<const RowIndices> scanpath_row_indices,
                                  const std::string& column) {
  const std::vector<std::string> cells = table.GetRawCells(column);
  RowIndices missing_row_indices;
  for (const RowIndices& row_indices : scanpath_row_indices) {
    for (size_t k = 0; k < row_indices.size() && cells[row_indices[k]].empty(); ++k)
      missing_row_indices.push_back(row_indices[k]);
  }
  std::ranges::sort(missing_row_indices);
  return table.DropRows(missing_row_indices, column);
}

Fixation ToImageCoordinates(double x, double y, Size size, const GazeSettings& settings) {
  if (settings.origin == GazeOrigin::kCenter)
    return {size.column_count / 2.0 + x, size.row_count / 2.0 + (settings.is_y_axis_up ? -y : y),
            /*has_previous_fixation=*/false};
  const double left_margin =
      settings.screen_size.empty() ? 0 : (settings.screen_size[0] - size.column_count) / 2;
  const double vertical_margin =
      settings.screen_size.empty() ? 0 : (settings.screen_size[1] - size.row_count) / 2;
  const double edge_distance = y + 0.5 - settings.first_pixel_coordinate - vertical_margin;
  return {x + 0.5 - settings.first_pixel_coordinate - left_margin,
          settings.is_y_axis_up ? size.row_count - edge_distance : edge_distance,
          /*has_previous_fixation=*/false};
}

// Returns `table` with its image and observer columns copied to the names `image` and `observer`.
Table AddCanonicalColumns(const Table& table) {
  std::vector<Table::Column> canonical_columns = {
      {"image", table.GetRawCells(
                    FindUniqueColumn(table, {"image", "stimulus", "picture", "img", "filename"},
                                     "image", {"width", "height", "x", "y"}))}};
  if (const std::optional<std::string> observer_column =
          FindColumn(table, {"observer", "subject", "participant", "viewer", "subj", "observer_id",
                             "subject_id", "participant_id"}))
    canonical_columns.push_back({"observer", table.GetRawCells(*observer_column)});
  return table.AddColumns(canonical_columns);
}

}  // namespace

GazeSettings ReadGazeSettings(ConfigTable& config) {
  GazeSettings settings{config.GetString("images",
                                         "the image directory; by default 'stimuli' or 'images' "
                                         "beside the table, or else the table's directory"),
                        config.GetEnum<GazeOrigin>("origin", "the origin of the coordinates")};
  const auto y_direction = config.GetEnum<YDirection>(
      "y_points", "the direction of the y axis if the origin is the centre; by default up");
  settings.is_y_axis_up =
      settings.origin != GazeOrigin::kTopLeft && y_direction != YDirection::kDown;
  if (settings.origin != GazeOrigin::kCenter && y_direction != YDirection::kAuto &&
      (y_direction == YDirection::kUp) != (settings.origin == GazeOrigin::kBottomLeft))
    throw InputError("{}: origin = '{}' conflicts with y_points = '{}'",
                     config.GetSourceLocation("y_points"), GetEnumName(settings.origin),
                     GetEnumName(y_direction));
  settings.first_pixel_coordinate = config
                                        .GetDouble("first_pixel",
                                                   "the coordinate of the centre of the first "
                                                   "pixel: 1 in MATLAB, 0 in NumPy; by default 0.5")
                                        .value_or(0.5);
  settings.screen_size =
      config.GetDoubleList("screen",
                           "the screen width and height in pixels, if coordinates are relative to "
                           "a screen on which each image is centred");
  if (config.HasKey("screen") && settings.screen_size.size() != 2)
    throw InputError("{}: 'screen' must be a width and a height, got a list of length {}",
                     config.GetSourceLocation("screen"), settings.screen_size.size());
  return settings;
}

GazeData ReadFixations(fs::path path, const RowFilter& row_filter, const GazeSettings& settings,
                       const DataSearchPath& search_path, const Executor& executor) {
  if (fs::is_directory(path)) path /= "fixations.csv";
  std::vector<FileChecksum> checksums;
  const Table unfiltered_table = AddCanonicalColumns(ReadTableWithInferredHeader(
      path, {{"image", "stimulus", "observer", "subject", "index", "x", "y"}},
      {.column_renames = row_filter.column_renames}, checksums));
  Table table = unfiltered_table.ApplyFilter(row_filter.CopyWithoutDeclarations());
  const std::string x_column = FindUniqueColumn(table, {"x"}, "x");
  const std::string y_column = FindUniqueColumn(table, {"y"}, "y");
  const std::optional<std::string> index_column = FindColumn(
      table, {"index", "fixation_index", "fix_index", "fixation_number", "fixation", "order"});
  const auto read_fixation_indices = [&] {
    return index_column ? table.GetNumericColumn(*index_column)
                        : ComputeFixationIndices(table, unfiltered_table);
  };

  table = table.DropRowsWithoutNumber(x_column).DropRowsWithoutNumber(y_column);
  if (index_column) table = table.DropRowsWithoutNumber(*index_column);
  table = table.DropIncompleteRows({.grouping_columns = GetScanpathKeyColumns(table)});
  for (const std::string& column : row_filter.grouping_columns) {
    if (table.HasColumn(column) && table.HasEmptyCells(column))
      table = DropLeadingRowsWithoutLevel(
          table, GroupRowsByScanpath(table, read_fixation_indices(), index_column.has_value()),
          column);
  }

  const std::vector<double> xs = table.GetNumericColumn(x_column);
  const std::vector<double> ys = table.GetNumericColumn(y_column);
  const std::vector<double> fixation_indices = read_fixation_indices();
  const auto stimuli =
      LoadRowStimuli(table, ImageDirectoryIndex(FindImageDirectory(path, settings, search_path)),
                     executor, checksums);

  const auto smallest_stimulus = std::ranges::min(
      stimuli, {}, [](const auto& stimulus) { return stimulus->size().GetArea(); });
  ValidatePixelUnits(table, xs, ys, smallest_stimulus->size(), settings);

  GazeData data{table, {}, 0, std::move(checksums)};
  const std::vector<std::string> image_names = table.GetStringColumn("image");
  const std::vector<std::string> observers = table.GetStringColumnOrDefault("observer", "");
  RowIndices first_row_indices;
  size_t off_image_count = 0;
  for (const RowIndices& row_indices :
       GroupRowsByScanpath(table, fixation_indices, index_column.has_value())) {
    const size_t first_row_index = row_indices[0];
    Scanpath scanpath{
        stimuli[first_row_index],
        observers[first_row_index].empty()
            ? StrFormat("{} from line {}", image_names[first_row_index],
                        table.GetLineNumber(first_row_index))
            : StrFormat("{} by {}", image_names[first_row_index], observers[first_row_index])};
    const Size size = scanpath.image->size();
    for (std::optional<size_t> previous_row_index; const size_t row : row_indices) {
      Fixation fixation = ToImageCoordinates(xs[row], ys[row], size, settings);
      const bool is_on_image = fixation.x >= 0 && fixation.x <= size.column_count &&
                               fixation.y >= 0 && fixation.y <= size.row_count;
      // No saccade spans a missing or off-image fixation.
      fixation.has_previous_fixation =
          is_on_image && previous_row_index &&
          fixation_indices[row] - fixation_indices[*previous_row_index] <= 1;
      previous_row_index = is_on_image ? std::optional(row) : std::nullopt;
      scanpath.saccade_count += fixation.has_previous_fixation ? 1 : 0;
      scanpath.off_image_count += is_on_image ? 0 : 1;
      if (is_on_image) scanpath.fixations.push_back(fixation);
    }
    off_image_count += scanpath.off_image_count;
    if (scanpath.saccade_count == 0) {
      data.off_image_count += scanpath.off_image_count;
      continue;
    }
    first_row_indices.push_back(first_row_index);
    data.scanpaths.push_back(std::move(scanpath));
  }
  if (3 * off_image_count > table.size())
    throw InputError(
        "{}: {} of {} fixations are outside their images, and the limit is one third; check "
        "'origin' and 'screen'",
        table.GetSourceName(), off_image_count, table.size());
  if (first_row_indices.empty())
    throw InputError(
        "{}: no scanpath has two consecutive fixations; 'index' must increase by 1 within a "
        "scanpath",
        table.GetSourceName());
  data.table = table.SelectRows(first_row_indices);
  return data;
}

}  // namespace visfit
