#pragma once

#include <string>

#include "visfit/studies/study_result.h"

namespace visfit {

// Returns a paragraph for the methods section of a paper that describes how `fit` was fitted,
// tested and explored with visfit `version`.
std::string FormatMethodsParagraph(const FitResult& fit, const std::string& version);

}  // namespace visfit
