// A claim is a set of inequalities between statistics of a study's models, such as a paper's
// conclusion that one model predicts better than another.
#pragma once

#include <span>

#include "studies/config/study.h"
#include "studies/fitting/model_fit.h"

namespace visfit {

// Parses one [[claim]] table. Throws InputError if it is invalid or names an unknown statistic.
ClaimConfig ReadClaim(ConfigTable& config, const Study& study);

// Returns the outcome of each claim for each level of the `each` column. A claim is skipped at a
// level where one of its models has no verdict.
std::vector<ClaimResult> EvaluateClaims(const Study& study, std::span<const ModelFit> fits);

}  // namespace visfit
