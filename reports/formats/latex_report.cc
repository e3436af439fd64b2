// The LaTeX report: a complete document for pdfLaTeX, XeLaTeX or LuaLaTeX. Its tabular environments
// need only booktabs, and can be copied into another document.

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <map>

#include "core/base/text.h"
#include "reports/document/document.h"
#include "visfit/core/format.h"
#include "visfit/reports/report_format.h"

namespace visfit {
namespace {

using Kind = DocumentBlock::Kind;

constexpr size_t kMaxRowsPerPage = 45;

constexpr auto kPreamble = R"(\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6em}
\sloppy
% A character without a glyph in the font becomes a question mark.
\makeatletter\def\UTFviii@undefined@err#1{?}\def\TextSymbolUnavailable#1{?}\makeatother
\newsavebox{\tablebox}
\newcommand{\fittable}{\ifdim\wd\tablebox>\linewidth\resizebox{\linewidth}{!}{\usebox{\tablebox}}\else\usebox{\tablebox}\fi}
\begin{document}
)";

// Returns the LaTeX command for a lowercase Greek letter, or an empty string for any other
// `code_point`.
std::string FormatGreekLetter(char32_t code_point) {
  constexpr std::array kCommandNames = {
      "alpha", "beta",   "gamma",   "delta", "epsilon", "zeta",      "eta",  "theta", "iota",
      "kappa", "lambda", "mu",      "nu",    "xi",      "mathit{o}", "pi",   "rho",   "varsigma",
      "sigma", "tau",    "upsilon", "phi",   "chi",     "psi",       "omega"};
  return code_point >= U'α' && code_point <= U'ω'
             ? StrFormat("$\\{}$", kCommandNames.at(code_point - U'α'))
             : "";
}

std::string EscapeLatex(const std::string& text) {
  static const std::map<char32_t, std::string> kEscapeSequences = {{'\\', "\\textbackslash{}"},
                                                                   {'^', "\\textasciicircum{}"},
                                                                   {'~', "\\textasciitilde{}"},
                                                                   {'<', "\\textless{}"},
                                                                   {'>', "\\textgreater{}"},
                                                                   {'|', "\\textbar{}"},
                                                                   {'`', "\\textasciigrave{}"},
                                                                   {'"', "\\texttt{\"}"},
                                                                   {'[', "{[}"},
                                                                   {']', "{]}"},
                                                                   {'*', "{*}"},
                                                                   {'\n', " "},
                                                                   {U'≤', "$\\le$"},
                                                                   {U'≥', "$\\ge$"},
                                                                   {U'−', "$-$"},
                                                                   {U'Δ', "$\\Delta$"},
                                                                   {U'′', "$'$"}};
  std::string escaped_text;
  for (const char32_t code_point :
       boost::locale::conv::utf_to_utf<char32_t>(ReplaceControlCharacters(text))) {
    if (kEscapeSequences.contains(code_point)) {
      escaped_text += kEscapeSequences.at(code_point);
      continue;
    }
    if (std::u32string_view(U"#$%&_{}").find(code_point) != std::u32string_view::npos)
      escaped_text += '\\';
    if (code_point == '-' && escaped_text.ends_with('-')) escaped_text += "{}";
    const std::string greek_command = FormatGreekLetter(code_point);
    escaped_text += greek_command.empty()
                        ? boost::locale::conv::utf_to_utf<char>(&code_point, &code_point + 1)
                        : greek_command;
  }
  return escaped_text;
}

std::string FormatTableRow(const std::vector<std::string>& row) {
  std::vector<std::string> cells(row.size());
  std::ranges::transform(row, cells.begin(), EscapeLatex);
  return JoinStrings(cells, " & ") + " \\\\\n";
}

std::string FormatTable(const TextTable& table) {
  std::string text;
  for (size_t first_row_index = 1; first_row_index < table.size();
       first_row_index += kMaxRowsPerPage) {
    text += StrFormat(
        "\n\\sbox{{\\tablebox}}{{\\small\n\\begin{{tabular}}{{{}}}\n\\toprule\n{}\\midrule\n",
        std::string(table[0].size(), 'l'), FormatTableRow(table[0]));
    for (size_t row = first_row_index;
         row < std::min(first_row_index + kMaxRowsPerPage, table.size()); ++row)
      text += FormatTableRow(table[row]);
    text += "\\bottomrule\n\\end{tabular}}\\fittable\n";
  }
  return text;
}

// Escapes `code` line by line, because its text could terminate a verbatim environment.
std::string FormatCodeBlock(const std::string& code) {
  std::string text = "\n\\begin{flushleft}\\ttfamily\\footnotesize\\setlength{\\parskip}{0pt}\n";
  for (size_t line_begin = 0; line_begin < code.size();) {
    const size_t line_end = std::min(code.find('\n', line_begin), code.size());
    text +=
        StrFormat("\\strut {}\\par\n", EscapeLatex(code.substr(line_begin, line_end - line_begin)));
    line_begin = line_end + 1;
  }
  return text + "\\end{flushleft}\n";
}

std::string FormatBlock(const DocumentBlock& block) {
  std::string reason_items;
  for (const std::string& item : block.reasons)
    reason_items += StrFormat("\\item {}\n", EscapeLatex(item));
  switch (block.kind) {
    case Kind::kSection:
      return StrFormat("\n\\subsection*{{{}}}\n", EscapeLatex(block.text));
    case Kind::kSubsection:
      return StrFormat("\n\\subsubsection*{{{}}}\n", EscapeLatex(block.text));
    case Kind::kVerdict:
      return StrFormat("\n\\textbf{{{}}}\n{}", EscapeLatex(block.text),
                       reason_items.empty()
                           ? ""
                           : StrFormat("\\begin{{itemize}}\n{}\\end{{itemize}}\n", reason_items));
    case Kind::kParagraph:
      return StrFormat("\n{}\n", EscapeLatex(block.text));
    case Kind::kNote:
      return StrFormat("\n{{\\small {}\\par}}\n", EscapeLatex(block.text));
    case Kind::kTable:
      return FormatTable(block.table);
    case Kind::kCode:
      return FormatCodeBlock(block.text);
    default:
      return "";
  }
}

std::string FormatLatexReport(const StudyResult& result) {
  std::string text = StrFormat("{}\\section*{{{}}}\n", kPreamble, EscapeLatex(result.title));
  for (const DocumentBlock& block : BuildDocument(result)) text += FormatBlock(block);
  return text + "\n\\end{document}\n";
}

}  // namespace

ReportFormat MakeLatexFormat() {
  return {"latex", "the report's text and tables as a LaTeX document", FormatLatexReport};
}

}  // namespace visfit
