
#include "core/base/text.h"
#include "reports/document/document.h"
#include "visfit/core/format.h"
#include "visfit/reports/report_format.h"

namespace visfit {
namespace {

using Kind = DocumentBlock::Kind;

// Returns `text` on a single line, with Markdown and HTML metacharacters escaped.
std::string EscapeMarkdown(const std::string& text) {
  std::string escaped_text;
  for (const char character : ReplaceControlCharacters(text)) {
    const bool is_list_marker = escaped_text.empty() && text.size() > 1 && text[1] == ' ' &&
                                (character == '-' || character == '+');
    if (character == '<' || character == '&') {
      escaped_text += character == '<' ? "&lt;" : "&amp;";
      continue;
    }
    if (is_list_marker ||
        std::string_view("\\`*_[]|#$~").find(character) != std::string_view::npos ||
        (character == '>' && escaped_text.empty()))
      escaped_text += '\\';
    escaped_text += character == '\n' ? ' ' : character;
  }
  return escaped_text;
}

std::string FormatTable(const TextTable& table) {
  std::string text;
  for (const std::vector<std::string>& row : table) {
    for (size_t k = 0; k < table[0].size(); ++k)
      text += StrFormat("| {} ", k < row.size() ? EscapeMarkdown(row[k]) : "");
    text += "|\n";
    if (&row == table.data())
      text += JoinStrings(std::vector<std::string>(row.size() + 1, "|"), " --- ") + '\n';
  }
  return text;
}

std::string FormatBlock(const DocumentBlock& block) {
  std::string reason_items;
  for (const std::string& item : block.reasons)
    reason_items += StrFormat("\n- {}", EscapeMarkdown(item));
  // The code fence must be longer than any run of backticks in the text.
  std::string fence = "```";
  while (block.text.find(fence) != std::string::npos) fence += '`';
  switch (block.kind) {
    case Kind::kSection:
      return StrFormat("\n## {}\n", EscapeMarkdown(block.text));
    case Kind::kSubsection:
      return StrFormat("\n### {}\n", EscapeMarkdown(block.text));
    case Kind::kVerdict:
      return StrFormat("\n**{}**\n{}\n", EscapeMarkdown(block.text), reason_items);
    case Kind::kParagraph:
    case Kind::kNote:
      return StrFormat("\n{}\n", EscapeMarkdown(block.text));
    case Kind::kTable:
      return '\n' + FormatTable(block.table);
    case Kind::kCode:
      return StrFormat("\n{0}\n{1}\n{0}\n", fence, ReplaceControlCharacters(block.text));
    default:
      return "";
  }
}

std::string FormatMarkdownReport(const StudyResult& result) {
  std::string text = StrFormat("# {}\n", EscapeMarkdown(result.title));
  for (const DocumentBlock& block : BuildDocument(result)) text += FormatBlock(block);
  return text;
}

}  // namespace

ReportFormat MakeMarkdownFormat() {
  return {"markdown", "the report's text and tables", FormatMarkdownReport};
}

}  // namespace visfit
