// The page template, style sheet and scripts that are embedded in the binary.
#pragma once

#include <string>

namespace visfit {

std::string GetPageTemplate();
std::string GetPageStyleSheet();
std::string GetFigureScript();
std::string GetPlotlyScript();

}  // namespace visfit
