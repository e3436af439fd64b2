#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "visfit/studies/catalog.h"

namespace visfit {

// Returns the text of a commented study file that fits `model_names` to a data set, with the
// objective kind detected from the data. `data_name` is written to the study, and `data_path` is
// its resolved path. Throws InputError for an unknown model or unreadable data.
std::string GenerateStudyTemplate(std::span<const std::string> model_names,
                                  const std::string& data_name,
                                  const std::filesystem::path& data_path, const Catalog& catalog);

}  // namespace visfit
