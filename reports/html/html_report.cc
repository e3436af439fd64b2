// The HTML report. Mustache escapes all text in double braces. The template uses triple braces,
// which do not escape, only for embedded assets.
#include <fstream>
#include <mustache.hpp>

#include "reports/document/document.h"
#include "reports/formats/csv.h"
#include "reports/html/assets.h"
#include "studies/result/chart_fields.h"
#include "visfit/reports/report_format.h"

namespace visfit {
namespace {

using MustacheData = kainjow::mustache::data;
using MustacheList = kainjow::mustache::list;
using MustacheObject = kainjow::mustache::object;

MustacheList ToMustacheList(const std::vector<std::string>& strings) {
  return {strings.begin(), strings.end()};
}

MustacheObject MakeTableContext(const TextTable& table) {
  MustacheList rows;
  for (size_t row = 1; row < table.size(); ++row)
    rows.emplace_back(MustacheObject{{"cells", ToMustacheList(table[row])}});
  return {{"header", ToMustacheList(table[0])}, {"rows", rows}};
}

// Returns the template context of each chart. figures.js reads the chart's JSON and CSV from HTML
// attributes.
MustacheList MakeFigureContexts(const std::vector<Chart>& charts) {
  MustacheList figures;
  for (const Chart& chart : charts) {
    figures.emplace_back(MustacheObject{
        {"chart", nlohmann::json(chart).dump(-1, ' ', /*ensure_ascii=*/false,
                                             nlohmann::json::error_handler_t::replace)},
        {"csv", FormatChartAsCsv(chart)},
        {"name", chart.title},
        {"caption", chart.caption}});
  }
  return figures;
}

// Returns the template context of `block`. page.mustache has one section per `DocumentBlock::Kind`.
MustacheObject MakeBlockContext(const DocumentBlock& block) {
  MustacheObject contents = {{"text", block.text},
                             {"outcome", std::string(GetEnumName(block.outcome))},
                             {"items", ToMustacheList(block.reasons)},
                             {"figures", MakeFigureContexts(block.charts)}};
  MustacheList thumbnails;
  for (const Thumbnail& thumbnail : block.thumbnails)
    thumbnails.emplace_back(
        MustacheObject{{"caption", thumbnail.role}, {"png", thumbnail.png_base64}});
  contents.emplace("images", std::move(thumbnails));
  if (!block.table.empty()) contents.merge(MakeTableContext(block.table));
  return {{std::string(GetEnumName(block.kind)), std::move(contents)}};
}

std::string FormatHtmlReport(const StudyResult& result) {
  MustacheList blocks;
  for (const DocumentBlock& block : BuildDocument(result))
    blocks.emplace_back(MakeBlockContext(block));
  const MustacheData page_context = MustacheObject{{"title", result.title},
                                                   {"version", result.visfit_version},
                                                   {"blocks", blocks},
                                                   {"style", GetPageStyleSheet()},
                                                   {"plotly", GetPlotlyScript()},
                                                   {"script", GetFigureScript()}};
  return kainjow::mustache::mustache(GetPageTemplate()).render(page_context);
}

}  // namespace

bool IsHtmlReport(const std::filesystem::path& path, const std::optional<std::string>& title) {
  std::string prefix(size_t{1} << 16, '\0');
  std::ifstream(path).read(prefix.data(), std::ssize(prefix));
  return prefix.contains(R"(<meta name="generator" content="visfit)") &&
         (!title ||
          prefix.contains("<title>" + kainjow::mustache::html_escape(*title) + "</title>"));
}

ReportFormat MakeHtmlFormat() {
  return {"html", "a self-contained page with figures", FormatHtmlReport};
}

}  // namespace visfit
