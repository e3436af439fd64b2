#include "reports/html/assets.h"

// Clang, which lints this file, reports #embed as an extension in C++.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wc23-extensions"
#endif

namespace visfit {

// NOLINTBEGIN(modernize-avoid-c-arrays): the compiler deduces the size of each embedded file.
std::string GetPageTemplate() {
  static constexpr unsigned char kBytes[] = {
#embed "page.mustache"
  };
  return {std::begin(kBytes), std::end(kBytes)};
}

std::string GetPageStyleSheet() {
  static constexpr unsigned char kBytes[] = {
#embed "page.css"
  };
  return {std::begin(kBytes), std::end(kBytes)};
}

std::string GetFigureScript() {
  static constexpr unsigned char kBytes[] = {
#embed "figures.js"
  };
  return {std::begin(kBytes), std::end(kBytes)};
}

std::string GetPlotlyScript() {
  static constexpr unsigned char kBytes[] = {
#embed VISFIT_PLOTLY_PATH
  };
  return {std::begin(kBytes), std::end(kBytes)};
}
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace visfit
