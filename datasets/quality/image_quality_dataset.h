#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "visfit/core/files.h"
#include "visfit/datasets/table.h"

namespace visfit {

struct ScoredImagePair {
  std::string name;
  std::filesystem::path reference_path;
  std::filesystem::path distorted_path;
  double score = 0;
};

// The opinion scores of distorted images. It holds the paths of the images, not their pixels.
struct ImageQualityDataset {
  Table table;  // Row i describes `pairs[i]`.
  std::vector<ScoredImagePair> pairs;
  bool is_higher_better = true;
  std::vector<FileChecksum> checksums;
};

// `path` is a directory with the layout of TID2008, TID2013 or KADID-10k, or its score file, or a
// table with the columns "reference", "distorted", and "mos" or "dmos". Throws InputError for
// invalid data, including an image that does not exist.
ImageQualityDataset ReadImageQualityDataset(const std::filesystem::path& path,
                                            const RowFilter& filter);
// Like `ReadImageQualityDataset`, but requires no score column, and sets all scores to zero.
ImageQualityDataset ReadUnscoredImagePairs(const std::filesystem::path& path);

}  // namespace visfit
