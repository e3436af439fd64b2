// The fitted models that `visfit predict` can apply: those of a result, a study file or the
// pretrained quality model.
#pragma once

#include <filesystem>

#include "visfit/studies/catalog.h"
#include "visfit/studies/study_result.h"

namespace visfit {

struct ModelSource {
  std::vector<FittedModel> models;
  std::filesystem::path study_directory;  // The working directory of an external program.
  std::vector<FileChecksum>
      file_checksums;  // From a result; they cover the code of its external models.
};

ModelSource GetModelSource(const StudyResult& result);

// Reads a result, or a study file whose initial values are the fitted values. Without `path`, it
// returns the pretrained quality model. Throws InputError if the file is unreadable or invalid.
ModelSource LoadModelSource(const std::optional<std::filesystem::path>& path,
                            const Catalog& catalog);

}  // namespace visfit
