#include "datasets/table/record_parser.h"

#include <csv.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "core/base/text.h"

namespace visfit {
namespace {

// "#12,3" is a data row whose first cell starts with '#', whereas "# a note, and more" is a
// comment.
bool IsComment(std::string_view line, char separator) {
  return line.starts_with('#') &&
         (line.starts_with("# ") || line.find(separator) == std::string_view::npos);
}

// Accumulates the cells of the current record from the callbacks of libcsv.
struct RecordBuilder {
  char separator;
  bool is_incomplete = false;
  TableRecord record;

  static void HandleCellEnd(void* data, size_t size, void* user_data) {
    auto& builder = *static_cast<RecordBuilder*>(user_data);
    const std::string_view cell = TrimWhitespace({static_cast<const char*>(data), size});
    // One cell beyond `kMaxColumnCount` is kept, so that the caller can detect the excess.
    if (builder.record.cells.size() > kMaxColumnCount) return;
    if (!cell.empty() || builder.separator != ' ') builder.record.cells.emplace_back(cell);
  }
  static void HandleRowEnd(int /*terminator*/, void* user_data) {
    static_cast<RecordBuilder*>(user_data)->is_incomplete = false;
  }
};

}  // namespace

std::string_view ConsumeLine(std::string_view& text) {
  const auto is_line_break = [](char character) { return character == '\n' || character == '\r'; };
  size_t length = std::find_if(text.begin(), text.end() - 1, is_line_break) + 1 - text.begin();
  if (text.substr(length - 1).starts_with("\r\n")) ++length;
  return std::exchange(text, text.substr(length)).substr(0, length);
}

std::optional<int> ForEachRecord(std::string_view text, char separator, size_t max_record_count,
                                 const std::function<void(const TableRecord&)>& process_record) {
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> parser_guard(&parser, csv_free);
  csv_set_delim(&parser, separator);
  RecordBuilder builder{separator};
  TableRecord& record = builder.record;
  // Exceptions must not propagate through libcsv, so `process_record` is called after csv_parse()
  // returns.
  const auto parse_line = [&](std::string_view line) {
    builder.is_incomplete = true;
    csv_parse(&parser, line.data(), line.size(), RecordBuilder::HandleCellEnd,
              RecordBuilder::HandleRowEnd, &builder);
    if (builder.is_incomplete) return;
    record.cell_count = record.cells.size();
    while (!record.cells.empty() && record.cells.back().empty()) record.cells.pop_back();
    if (record.cells.empty()) return;
    process_record(record);
    record.cells.clear();
    --max_record_count;
  };
  for (int line_number = 1; !text.empty() && max_record_count > 0; ++line_number) {
    std::string_view line = ConsumeLine(text);
    if (!builder.is_incomplete) record.line_number = line_number;
    if (!builder.is_incomplete && (TrimWhitespace(line).empty() || IsComment(line, separator)))
      continue;
    std::string line_without_tabs;
    if (separator == ' ') {
      std::ranges::replace(line_without_tabs = line, '\t', ' ');
      line = line_without_tabs;
    }
    parse_line(line);
  }
  if (builder.is_incomplete && text.empty()) parse_line("\n");
  return builder.is_incomplete ? std::optional(record.line_number) : std::nullopt;
}

}  // namespace visfit
