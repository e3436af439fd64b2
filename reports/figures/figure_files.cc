// A headless browser runs plotly.js to render each figure as SVG, and then prints each SVG to PDF.
#include "reports/figures/figure_files.h"

#include <unistd.h>

#include <cstdlib>
#include <ranges>

#include "core/base/text.h"
#include "core/io/child_process.h"
#include "core/io/output_file.h"
#include "datasets/table/column_names.h"
#include "reports/document/document.h"
#include "reports/formats/csv.h"
#include "reports/html/assets.h"
#include "studies/result/chart_fields.h"
#include "visfit/core/executor.h"
#include "visfit/core/files.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

namespace fs = std::filesystem;

// Returns `sequence_number` and `title` as "NN-title". The title is reduced to at most 80 lowercase
// letters, digits and hyphens.
std::string MakeFileStem(size_t sequence_number, const std::string& title) {
  return StrFormat("{:02}-{}", sequence_number,
                   JoinStrings(TokenizeColumnName(title), "-").substr(0, 80));
}

// Returns the absolute path of the first Chromium or Chrome executable in PATH.
std::optional<fs::path> FindBrowserExecutable() {
  const char* const search_path = std::getenv("PATH");
  if (search_path == nullptr) return std::nullopt;
  for (const char* const name :
       {"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"}) {
    for (const auto directory : std::string_view(search_path) | std::views::split(':')) {
      const fs::path path = fs::path(std::string_view(directory)) / name;
      std::error_code ignored_error;
      if (!directory.empty() && fs::is_regular_file(path, ignored_error) &&
          access(path.c_str(), X_OK) == 0)
        return fs::absolute(path);
    }
  }
  return std::nullopt;
}

class HeadlessBrowser {
 public:
  explicit HeadlessBrowser(const fs::path& directory)
      : scratch_directory_(fs::absolute(directory) / StrFormat(".browser-{}", getpid())) {
    const std::optional<fs::path> executable_path = FindBrowserExecutable();
    if (!executable_path)
      throw InputError(
          "SVG and PDF output requires Chromium or Chrome in PATH (apt install chromium); the CSV "
          "files are in {}",
          directory.string());
    executable_path_ = executable_path->string();
    fs::create_directories(scratch_directory_);
  }
  HeadlessBrowser(const HeadlessBrowser&) = delete;
  HeadlessBrowser& operator=(const HeadlessBrowser&) = delete;
  ~HeadlessBrowser() {
    std::error_code ignored_error;
    fs::remove_all(scratch_directory_, ignored_error);
  }

  const fs::path& GetScratchDirectory() const { return scratch_directory_; }

  // Opens `html` in the browser with the command-line flag `output_flag`, and returns the browser's
  // standard output. Concurrent calls must have distinct values of `name`.
  std::string RenderPage(const std::string& name, const std::string& html,
                         const std::string& output_flag) const {
    const std::string path_stem = (scratch_directory_ / name).string();
    WriteFileAtomically(path_stem + ".html", "<!DOCTYPE html><meta charset=\"utf-8\">" + html);
    std::vector<std::string> command = {executable_path_,
                                        "--headless",
                                        "--disable-gpu",
                                        "--no-first-run",
                                        "--disable-background-networking",
                                        "--no-pdf-header-footer",
                                        "--virtual-time-budget=600000",
                                        "--user-data-dir=" + path_stem,
                                        output_flag,
                                        path_stem + ".html"};
    // Chromium does not start as root with its sandbox enabled. The page contains only the scripts
    // embedded in visfit.
    if (geteuid() == 0) command.emplace_back("--no-sandbox");
    ProgramOutput output = ChildProcess(std::move(command), scratch_directory_).CollectOutput();
    if (!output.is_success)
      throw std::runtime_error(StrFormat("{} {}: {}", executable_path_, output.exit_description,
                                         output.standard_error.substr(0, 500)));
    return std::move(output.standard_output);
  }

 private:
  std::string executable_path_;
  fs::path scratch_directory_;
};

// Returns a JSON array with one object per chart, with the keys `svg`, `width` and `height`.
nlohmann::json RenderChartsToSvg(const HeadlessBrowser& browser, const std::vector<Chart>& charts) {
  std::string charts_json;
  for (const char character : nlohmann::json(charts).dump(-1, ' ', /*ensure_ascii=*/true,
                                                          nlohmann::json::error_handler_t::replace))
    character == '<' ? charts_json += "\\u003c" : charts_json += character;
  const std::string html = browser.RenderPage(
      "all",
      StrFormat("<body><script>{}</script><script>{}</script><script>exportFigures({})</script>",
                GetPlotlyScript(), GetFigureScript(), charts_json),
      "--dump-dom");
  const size_t json_offset = html.find("[{\"svg\"");
  if (json_offset == std::string::npos)
    throw std::runtime_error("the browser's output contains no rendered figure");
  return nlohmann::json::parse(html.substr(json_offset, html.rfind("}]") + 2 - json_offset));
}

// Returns the path and the CSV contents for each non-empty exploration table.
std::vector<std::pair<fs::path, std::string>> FormatExplorationTables(const StudyResult& result,
                                                                      const fs::path& directory) {
  std::vector<std::pair<fs::path, std::string>> files;
  for (const FitResult& fit : result.fits) {
    for (const ExplorationResult& exploration : fit.explorations) {
      for (const ResultTable& table : exploration.tables) {
        if (table.size() == 0) continue;
        const std::string name = MakeFileStem(
            files.size() + 1, JoinStrings({{fit.FormatTitle(), exploration.label, table.name}}));
        files.emplace_back(directory / StrFormat("table-{}.csv", name), FormatTableAsCsv(table));
      }
    }
  }
  return files;
}

}  // namespace

size_t WriteFigures(const StudyResult& result, const fs::path& directory,
                    const std::function<void(const fs::path&)>& prepare_file) {
  std::vector<Chart> charts;
  std::vector<std::string> path_stems;
  std::vector<std::pair<fs::path, std::string>> csv_files =
      FormatExplorationTables(result, directory);
  std::string section_title;
  fs::create_directories(directory);
  for (DocumentBlock& block : BuildDocument(result)) {
    if (block.kind == DocumentBlock::Kind::kSection) section_title = block.text;
    for (Chart& chart : block.charts) {
      path_stems.push_back(
          (directory / MakeFileStem(path_stems.size() + 1, section_title + ' ' + chart.title))
              .string());
      csv_files.emplace_back(path_stems.back() + ".csv", FormatChartAsCsv(chart));
      prepare_file(path_stems.back() + ".svg");
      prepare_file(path_stems.back() + ".pdf");
      charts.push_back(std::move(chart));
    }
  }
  for (const auto& [path, contents] : csv_files) prepare_file(path);
  for (const auto& [path, contents] : csv_files) WriteFileAtomically(path, contents);
  if (charts.empty()) return 0;
  const HeadlessBrowser browser(directory);
  const nlohmann::json rendered_charts = RenderChartsToSvg(browser, charts);
  ParallelMap(*MakeThreadedExecutor(0), "figures.pdf", charts.size(), [&](size_t chart_index) {
    const std::string svg = rendered_charts.at(chart_index).at("svg");
    WriteFileAtomically(path_stems[chart_index] + ".svg", svg);
    const fs::path pdf_path = browser.GetScratchDirectory() / StrFormat("{}.pdf", chart_index);
    browser.RenderPage(
        std::to_string(chart_index),
        StrFormat("<style>@page {{ size: {}px {}px; margin: 0 }} body {{ margin: 0 }} body > svg "
                  "{{ position: absolute }}</style><body>{}",
                  rendered_charts[chart_index].at("width").get<int>(),
                  rendered_charts[chart_index].at("height").get<int>() + 1, svg),
        "--print-to-pdf=" + pdf_path.string());
    if (!fs::exists(pdf_path))
      throw std::runtime_error(
          StrFormat("the browser did not write {}.pdf", path_stems[chart_index]));
    WriteFileAtomically(path_stems[chart_index] + ".pdf", ReadFile(pdf_path, 1 << 30));
    return std::monostate();
  });
  return charts.size();
}

}  // namespace visfit
