#include "datasets/quality/image_quality_dataset.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <regex>
#include <set>

#include "core/base/text.h"
#include "datasets/io/in_memory_data_source.h"
#include "datasets/table/column_names.h"
#include "datasets/table/table_file.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

// Finds files whose names differ in case from the requested ones, as in the TID datasets and in
// tables written on Windows.
class CaseInsensitiveFileFinder {
 public:
  // Returns `path` if it exists, or else the file in its directory whose name differs only in case.
  // Throws InputError unless exactly one file matches.
  fs::path FindFile(const fs::path& path) {
    if (FindInMemoryImage(path)) return path;
    std::error_code ignored_error;
    if (fs::exists(path, ignored_error)) return NormalizePath(path);
    const auto [listing, is_new] = listings_.try_emplace(path.parent_path());
    if (is_new) {
      for (const fs::path& file : fs::directory_iterator("." / path.parent_path(), ignored_error)) {
        listing->second.emplace(ToLowercase(file.filename().string()), file.filename());
      }
    }
    const std::string name = ToLowercase(path.filename().string());
    const auto [first_match, end_match] = listing->second.equal_range(name);
    if (first_match == end_match) throw InputError("{} does not exist", path.string());
    if (std::next(first_match) != end_match) {
      std::vector<std::string> matching_names;
      for (auto match = first_match; match != end_match; ++match)
        matching_names.push_back(match->second.string());
      std::ranges::sort(matching_names);
      throw InputError("{} is ambiguous; these files differ from it only in case: {}",
                       path.string(), JoinStrings(matching_names));
    }
    return NormalizePath(path.parent_path() / first_match->second);
  }

 private:
  // Returns the lexically normal form of `path`, unless that denotes another file because ".."
  // follows a symbolic link.
  static fs::path NormalizePath(const fs::path& path) {
    std::error_code ignored_error;
    fs::path normalized_path = path.lexically_normal();
    return normalized_path.native() == path.native() ||
                   fs::equivalent(path, normalized_path, ignored_error)
               ? normalized_path
               : path;
  }

  std::map<fs::path, std::multimap<std::string, fs::path>> listings_;
};

// Returns the name of a TID2013 distortion type, or `type_code` itself if it is not in [1, 24].
// TID2008 has the first 17 types.
std::string GetTidDistortionName(const std::string& type_code) {
  constexpr std::array kNames = {"noise",
                                 "colour noise",
                                 "correlated noise",
                                 "masked noise",
                                 "fine noise",
                                 "impulse noise",
                                 "quantization",
                                 "blur",
                                 "denoising",
                                 "JPEG",
                                 "JPEG 2000",
                                 "JPEG errors",
                                 "JPEG 2000 errors",
                                 "pattern noise",
                                 "blocks",
                                 "mean shift",
                                 "contrast",
                                 "saturation",
                                 "multiplicative noise",
                                 "comfort noise",
                                 "compressed noise",
                                 "dither",
                                 "colour fringes",
                                 "sparse sampling"};
  const size_t type_number = std::stoul(type_code);
  return type_number >= 1 && type_number <= kNames.size() ? kNames.at(type_number - 1) : type_code;
}

// A TID file name encodes the reference, the distortion type and the distortion level.
Table ReadTidScores(const fs::path& path, std::vector<FileChecksum>& checksums) {
  const Table score_table = ReadTableWithoutHeader(path, {"mos", "distorted"}, checksums);
  const std::vector<double> mos = score_table.GetNumericColumn("mos");
  const std::vector<std::string> names = score_table.GetStringColumn("distorted");
  const std::regex pattern(R"(i(\d\d)_(\d\d)_(\d)\.bmp)", std::regex::icase);
  std::vector<TableRecord> records;
  for (size_t row = 0; row < score_table.size(); ++row) {
    std::smatch match;
    if (names[row].size() > 20 || !std::regex_match(names[row], match, pattern)) {
      throw InputError("{}: '{}' is not of the form iRR_TT_L.bmp",
                       score_table.GetSourceLocation(row), names[row]);
    }
    records.push_back({score_table.GetLineNumber(row),
                       {StrFormat("{}", mos[row]), ToLowercase(names[row]), match[1], match[2],
                        match[3], GetTidDistortionName(match[2])}});
  }
  return {score_table.GetSourceName(),
          {"mos", "distorted", "reference", "type", "level", "distortion"},
          records};
}

// KADID-10k names its scores DMOS although higher is better. Its file names have the form
// IRR_TT_LL.png.
Table ConvertKadidTable(const Table& table) {
  std::vector<TableRecord> records;
  const std::vector<std::string> references = table.GetStringColumn("ref_img");
  const std::vector<std::string> scores = FormatNumericCells(table.GetNumericColumn("dmos"));
  for (const std::string& name : table.GetStringColumn("dist_img")) {
    std::vector<std::string> tokens = TokenizeColumnName(name);
    tokens.resize(3);
    records.push_back(
        {table.GetLineNumber(records.size()),
         {scores[records.size()], name, references[records.size()], tokens[1], tokens[2]}});
  }
  Table converted_table(table.GetSourceName(), {"mos", "distorted", "reference", "type", "level"},
                        records);
  converted_table.CopyDroppedRows(table);
  return converted_table;
}

// A score table and the directories of its images.
struct DatasetLayout {
  Table table;
  fs::path reference_directory;
  fs::path distorted_directory;
  bool is_tid = false;
};

// Incomplete rows are dropped only if `has_scores` is true, so that every pair of an unscored table
// gets a prediction.
DatasetLayout OpenDataset(fs::path path, const RowFilter& filter, bool has_scores,
                          CaseInsensitiveFileFinder& finder, std::vector<FileChecksum>& checksums) {
  if (ToLowercase(path.filename().string()) == "mos_with_names.txt")
    path = path.has_parent_path() ? path.parent_path() : ".";
  if (fs::is_directory(path) && !fs::exists(path / "dmos.csv"))
    return {
        ReadTidScores(finder.FindFile(path / "mos_with_names.txt"), checksums).ApplyFilter(filter),
        path / "reference_images", path / "distorted_images", /*is_tid=*/true};
  if (fs::is_directory(path)) path /= "dmos.csv";
  const fs::path directory = path.parent_path();
  std::vector<FileChecksum> probed_checksums;
  const Table unfiltered_table = ReadTableWithInferredHeader(
      path, {{"dist_img", "ref_img", "reference", "distorted"}}, {}, probed_checksums);
  if (!unfiltered_table.HasColumn("dist_img") || !unfiltered_table.HasColumn("ref_img") ||
      !filter.column_renames.empty())
    return {ReadTable(path, {{"reference", "distorted"}}, filter, checksums), directory, directory};
  checksums.push_back(probed_checksums[0]);
  const Table complete_table = has_scores ? unfiltered_table.DropRowsWithoutText("ref_img")
                                                .DropRowsWithoutNumber("dmos")
                                                .DropRowsWithoutText("dist_img")
                                          : unfiltered_table;
  return {ConvertKadidTable(complete_table).ApplyFilter(filter), directory / "images",
          directory / "images"};
}

std::string FindScoreColumn(const Table& table) {
  if (table.HasColumn("mos") == table.HasColumn("dmos")) {
    throw InputError(
        "{}: one column must be 'mos' (higher is better) or 'dmos' (higher is worse), "
        "and not both; the columns are {}",
        table.GetSourceName(), JoinStrings(table.GetColumnNames()));
  }
  return table.HasColumn("mos") ? "mos" : "dmos";
}

// Returns the stems of `paths` if they distinguish the paths, and otherwise `paths` unchanged.
std::vector<std::string> MakeShortNames(const std::vector<std::string>& paths) {
  std::vector<std::string> stems;
  stems.reserve(paths.size());
  for (const fs::path path : paths) stems.push_back(path.stem().string());
  const auto count_distinct = [](const auto& names) {
    return std::set(names.begin(), names.end()).size();
  };
  return count_distinct(stems) == count_distinct(paths) ? stems : paths;
}

std::vector<std::string> GetPathColumn(const Table& table, std::string_view column) {
  std::vector<std::string> paths = table.GetStringColumn(column);
  for (std::string& path : paths) std::ranges::replace(path, '\\', '/');
  return paths;
}

ImageQualityDataset ReadPairs(const fs::path& path, const RowFilter& filter, bool has_scores) {
  CaseInsensitiveFileFinder finder;
  std::vector<FileChecksum> checksums;
  const DatasetLayout layout =
      OpenDataset(path, filter.CopyWithoutDeclarations(), has_scores, finder, checksums);
  const std::string score_column = has_scores ? FindScoreColumn(layout.table) : "";
  const Table table = has_scores ? layout.table.DropRowsWithoutNumber(score_column)
                                       .DropRowsWithoutText("reference")
                                       .DropRowsWithoutText("distorted")
                                       .DropIncompleteRows(filter)
                                 : layout.table;
  const std::vector<double> scores =
      has_scores ? table.GetNumericColumn(score_column) : std::vector<double>(table.size());
  const std::vector<std::string> reference_names = GetPathColumn(table, "reference");
  const std::vector<std::string> distorted_names = GetPathColumn(table, "distorted");
  const std::vector<std::string> pair_names = MakeShortNames(distorted_names);

  std::vector<ScoredImagePair> pairs;
  for (size_t row = 0; row < table.size(); ++row) {
    const fs::path reference_path =
        layout.reference_directory /
        (layout.is_tid ? "I" + reference_names[row] + ".BMP" : reference_names[row]);
    const fs::path distorted_path = layout.distorted_directory / distorted_names[row];
    pairs.push_back(WithErrorContext(table.GetSourceLocation(row), [&] {
      return ScoredImagePair{pair_names[row], finder.FindFile(reference_path),
                             finder.FindFile(distorted_path), scores[row]};
    }));
  }
  // Rows are grouped by reference name, so all names of one file are replaced with the first.
  std::map<fs::path, std::string> canonical_names;
  Table::Column reference_column{"reference"};
  for (size_t row = 0; row < pairs.size(); ++row)
    reference_column.cells.push_back(
        canonical_names.try_emplace(pairs[row].reference_path, reference_names[row]).first->second);
  return {table.AddColumns({reference_column}), std::move(pairs), score_column == "mos",
          std::move(checksums)};
}

}  // namespace

ImageQualityDataset ReadImageQualityDataset(const fs::path& path, const RowFilter& filter) {
  return ReadPairs(path, filter, /*has_scores=*/true);
}

ImageQualityDataset ReadUnscoredImagePairs(const fs::path& path) {
  return ReadPairs(path, {}, /*has_scores=*/false);
}

}  // namespace visfit
