#pragma once

#include <array>
#include <string>
#include <vector>

#include "reports/document/formatting.h"
#include "visfit/core/enum_names.h"
#include "visfit/studies/study_result.h"

namespace visfit {

// One element of a human-readable report, independent of the markup language. All text is plain and
// unescaped. `kind` determines which fields are used.
struct DocumentBlock {
  enum class Kind {
    kSection,
    kSubsection,
    kVerdict,
    kParagraph,
    kNote,
    kTable,
    kCharts,
    kCode,
    kThumbnails
  };

  Kind kind;
  std::string text;
  Outcome outcome = Outcome::kInconclusive;  // For `kVerdict`.
  std::vector<std::string> reasons;          // For `kVerdict`: the reasons for `outcome`.
  TextTable table;
  std::vector<Chart> charts;
  std::vector<Thumbnail> thumbnails;  // The `role` of each thumbnail holds its caption.
};

// The names of the sections of reports/html/page.mustache.
template <>
inline constexpr std::array kEnumNames<DocumentBlock::Kind> = {
    "section", "subsection", "verdict", "paragraph", "note",
    "table",   "charts",     "code",    "thumbnails"};

// Returns the blocks of the report of `result`, in reading order.
std::vector<DocumentBlock> BuildDocument(const StudyResult& result);

}  // namespace visfit
