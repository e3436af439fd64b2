#pragma once

#include "studies/fitting/fit_problem.h"
#include "visfit/studies/study_result.h"

namespace visfit {

// Returns parameter values for `problem` from a fit in `source_result`: the fit with the label and
// level of `target_fit`, or else the only fit of that model. Sets
// `target_fit.fitted_parameter_count` to the number of parameters that were estimated from the
// current study's data, which `file_checksums` identifies. Throws InputError if no fit matches, or
// if its options or parameters differ from those of `target_fit`.
NamedValues LoadParameterValues(const StudyResult& source_result,
                                std::span<const FileChecksum> file_checksums,
                                const FitProblem& problem, FitResult& target_fit);

}  // namespace visfit
