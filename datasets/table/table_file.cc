#include "datasets/table/table_file.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <ranges>

#include "core/base/text.h"
#include "datasets/io/in_memory_data_source.h"
#include "datasets/table/column_names.h"
#include "datasets/table/matlab_file.h"
#include "datasets/table/record_parser.h"
#include "datasets/table/table_storage.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

constexpr uintmax_t kMaxTableByteCount = uintmax_t{1} << 30;
constexpr size_t kMaxPreambleRowCount = 200;
constexpr std::string_view kSeparators = ",;\t| ";

std::vector<TableRecord> ParseLeadingRecords(std::string_view text, char separator,
                                             size_t max_record_count) {
  std::vector<TableRecord> records;
  ForEachRecord(text, separator, max_record_count,
                [&](const TableRecord& record) { records.push_back(record); });
  return records;
}

// Parses the rows after line `header_line_number`. A short row is rejected in a space-separated
// file, where the missing cell cannot be identified, and in an unterminated last line, where the
// file may be truncated.
TableStorage ParseDataRows(int header_line_number, size_t column_count,
                           const std::string& source_name, std::string_view text, char separator) {
  TableStorage storage(column_count);
  size_t last_cell_count = column_count;
  const auto reject_short_row = [&](const char* advice) {
    if (last_cell_count < column_count)
      throw InputError("{}:{}: the row has {} of the {} cells; {}", source_name,
                       storage.line_numbers.back(), last_cell_count, column_count, advice);
  };
  constexpr auto kMissingValueAdvice = "write NaN for a missing value";
  const std::optional<int> unclosed_quote_line = ForEachRecord(
      text, separator, std::numeric_limits<size_t>::max(), [&](const TableRecord& record) {
        if (record.line_number <= header_line_number) return;
        if (separator == ' ') reject_short_row(kMissingValueAdvice);
        storage.AppendRow(source_name, record);
        last_cell_count = record.cell_count;
      });
  if (unclosed_quote_line)
    throw InputError("{}:{}: a quote is not closed", source_name, *unclosed_quote_line);
  if (!text.ends_with('\n') && !text.ends_with('\r')) reject_short_row("the file may be truncated");
  if (separator == ' ') reject_short_row(kMissingValueAdvice);
  return storage;
}

bool IsMatlabFile(const std::filesystem::path& path) {
  return ToLowercase(path.extension().string()) == ".mat";
}

std::string ReadTableText(const std::filesystem::path& path) {
  std::string text = ReadTextFile(path, kMaxTableByteCount);
  if (const size_t line_count =
          std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
      line_count > kMaxTableRowCount + kMaxPreambleRowCount)
    throw InputError("{}: the file has {} lines; the limit is {} rows", path.string(), line_count,
                     kMaxTableRowCount);
  return text;
}

std::string ReadAndRecordChecksum(const std::filesystem::path& path,
                                  std::vector<FileChecksum>& checksums) {
  std::string text = IsMatlabFile(path) ? ReadFile(path, kMaxTableByteCount) : ReadTableText(path);
  checksums.push_back({path.string(), ComputeCrc32(text)});
  return text;
}

// Returns the storage of `columns`, whose rows get line numbers from 1.
TableStorage MakeStorageFromColumns(const std::vector<Table::Column>& columns) {
  TableStorage storage(columns.size());
  storage.line_numbers.resize(columns[0].cells.size());
  std::iota(storage.line_numbers.begin(), storage.line_numbers.end(), 1);
  for (size_t k = 0; k < columns.size(); ++k) {
    for (const std::string& cell : columns[k].cells) storage.columns[k]->AppendCell(cell);
  }
  return storage;
}

// Applies `filter.column_renames` to `header`. Of each pair, the name that `header` has is replaced
// with the other name.
std::vector<std::string> RenameColumns(std::vector<std::string> header, const RowFilter& filter,
                                       const std::string& source_location) {
  const std::vector<std::string> original_header = header;
  const auto find_column = [&](const std::string& name) {
    return std::ranges::find(original_header, ToLowercase(name), ToLowercase);
  };
  for (const auto& [first_name, second_name] : filter.column_renames) {
    const bool has_first_name = find_column(first_name) != original_header.end();
    const bool has_second_name = find_column(second_name) != original_header.end();
    if (!has_first_name && !has_second_name)
      throw InputError(
          "{}: 'columns' names '{}' and '{}', and the table has neither; its columns are {}",
          source_location, first_name, second_name, JoinStrings(original_header));
    const bool is_second_renamed =
        std::ranges::count(filter.column_renames, second_name,
                           [](const auto& pair) { return pair.first; }) > 0;
    if (has_first_name && has_second_name && !is_second_renamed &&
        find_column(first_name) != find_column(second_name))
      throw InputError(
          "{}: the table has both '{}' and '{}'; rename the unused column in 'columns' as well",
          source_location, first_name, second_name);
    header[find_column(has_first_name ? first_name : second_name) - original_header.begin()] =
        has_first_name ? second_name : first_name;
  }
  return header;
}

// A row that may be the header if the file is delimited by `separator`.
struct HeaderCandidate {
  char separator = ',';
  TableRecord record;
  std::vector<std::string> missing_names;
  bool matches_next_row_width = false;
  bool is_comment = false;

  // A lower key is better. A title row can contain the names too, but its width differs from that
  // of the next row.
  auto GetSortKey() const {
    return std::tuple(missing_names.size(), !matches_next_row_width, record.cells.size() == 1,
                      is_comment);
  }
};

// Returns the first `kMaxPreambleRowCount` rows, and the comment line directly above them, because
// NumPy writes its header as a comment.
std::vector<HeaderCandidate> ListHeaderCandidates(std::string_view text, char separator) {
  const std::vector<TableRecord> leading_records =
      ParseLeadingRecords(text, separator, kMaxPreambleRowCount);
  std::vector<HeaderCandidate> candidates;
  for (size_t row = 0; row < leading_records.size(); ++row) {
    TableRecord record = leading_records[row];
    const size_t next_row_width =
        row + 1 < leading_records.size() ? leading_records[row + 1].cells.size() : 0;
    // A label may precede the names, such as "Data:" in NIST files.
    if (separator == ' ' && record.cells.size() == next_row_width + 1 &&
        record.cells[0].ends_with(':'))
      record.cells.erase(record.cells.begin());
    const bool matches_next_row_width = record.cells.size() == next_row_width;
    candidates.push_back({.separator = separator,
                          .record = std::move(record),
                          .matches_next_row_width = matches_next_row_width});
  }
  if (leading_records.empty() || leading_records[0].line_number == 1) return candidates;
  std::string_view line;
  for (int line_number = 1; line_number < leading_records[0].line_number; ++line_number)
    line = ConsumeLine(text);
  for (TableRecord& record :
       ParseLeadingRecords(line.substr(std::min<size_t>(1, line.size())), separator, 1)) {
    record.line_number = leading_records[0].line_number - 1;
    if (line.starts_with('#') && record.cells.size() == leading_records[0].cells.size())
      candidates.push_back({.separator = separator,
                            .record = std::move(record),
                            .matches_next_row_width = true,
                            .is_comment = true});
  }
  return candidates;
}

HeaderCandidate FindHeader(std::string_view text, std::span<const std::string> names,
                           bool require_exact_names) {
  std::vector<std::string> lowercase_names(names.size());
  std::ranges::transform(names, lowercase_names.begin(), ToLowercase);
  HeaderCandidate best_candidate;
  for (const char separator : kSeparators) {
    for (HeaderCandidate& candidate : ListHeaderCandidates(text, separator)) {
      std::vector<std::string> header_names;
      for (const std::string& cell : candidate.record.cells) {
        header_names.push_back(ToLowercase(cell));
        // Tokens count only if the row is as wide as the next, because a title row can contain the
        // same tokens.
        if (!require_exact_names && candidate.matches_next_row_width &&
            candidate.record.cells.size() > 1)
          std::ranges::move(TokenizeColumnName(cell), std::back_inserter(header_names));
      }
      for (size_t k = 0; k < names.size(); ++k) {
        if (std::ranges::count(header_names, lowercase_names[k]) == 0)
          candidate.missing_names.push_back(names[k]);
      }
      if (best_candidate.record.cells.empty() ||
          candidate.GetSortKey() < best_candidate.GetSortKey())
        best_candidate = std::move(candidate);
    }
  }
  return best_candidate;
}

// Returns the separator that splits the first row into `column_count` cells. `kSeparators` is
// searched in reverse, so that a space or semicolon takes precedence over a decimal comma.
std::optional<char> DetectSeparator(std::string_view text, size_t column_count) {
  for (const char separator : std::views::reverse(kSeparators)) {
    const std::vector<TableRecord> leading_records = ParseLeadingRecords(text, separator, 1);
    if (leading_records.empty() || leading_records[0].cells.size() != column_count) continue;
    if (leading_records[0].cells[0].find_last_of(kSeparators) + 1 !=
        leading_records[0].cells[0].size())
      // The first cell does not end in another separator, as it would if "a, b" were split at
      // spaces.
      return separator;
  }
  return {};
}

Table ReadTableFile(const std::filesystem::path& path, std::span<const std::string> names,
                    bool are_names_required, const RowFilter& filter,
                    std::vector<FileChecksum>& checksums) {
  const std::shared_ptr<const InMemoryTable> in_memory_table = FindInMemoryTable(path);
  if (in_memory_table) checksums.push_back({path.string(), in_memory_table->crc32});
  const std::string text = in_memory_table ? "" : ReadAndRecordChecksum(path, checksums);
  const bool is_text = !in_memory_table && !IsMatlabFile(path);
  std::vector<std::string> search_names(names.begin(), names.end());
  for (const auto& [first_name, second_name] : filter.column_renames)
    search_names.insert(search_names.end(), {first_name, second_name});
  HeaderCandidate header;
  TableStorage storage(0);
  if (!is_text) {
    const std::vector<Table::Column> matlab_columns =
        in_memory_table ? std::vector<Table::Column>() : ReadMatlabColumns(path, search_names);
    const std::vector<Table::Column>& columns =
        in_memory_table ? in_memory_table->columns : matlab_columns;
    std::ranges::transform(columns, std::back_inserter(header.record.cells), &Table::Column::name);
    storage = MakeStorageFromColumns(columns);
  } else {
    header = FindHeader(text, search_names, are_names_required);
    if (header.record.cells.empty()) throw InputError("{}: the file is empty", path.string());
  }
  const std::string source_location = StrFormat("{}:{}", path.string(), header.record.line_number);
  std::vector<std::string> column_names =
      RenameColumns(std::move(header.record.cells), filter, source_location);
  if (column_names.size() > kMaxColumnCount)
    throw InputError("{}: the table has more columns than the limit of {}", source_location,
                     kMaxColumnCount);
  for (const std::string& name : are_names_required ? names : names.first(0)) {
    if (std::ranges::count(column_names, ToLowercase(name), ToLowercase) == 0)
      throw InputError("{}: there is no column '{}'; {}", source_location, name,
                       FormatSuggestion(name, column_names));
  }
  if (is_text)
    storage = ParseDataRows(header.record.line_number, column_names.size(), path.string(), text,
                            header.separator);
  return Table(path.string(), std::move(column_names), std::move(storage), header.separator == ';')
      .ApplyFilter(filter);
}

}  // namespace

Table ReadTable(const std::filesystem::path& path, std::span<const std::string> required_columns,
                const RowFilter& filter, std::vector<FileChecksum>& checksums) {
  return ReadTableFile(path, required_columns, /*are_names_required=*/true, filter, checksums);
}

Table ReadTableWithInferredHeader(const std::filesystem::path& path,
                                  std::span<const std::string> expected_column_names,
                                  const RowFilter& filter, std::vector<FileChecksum>& checksums) {
  return ReadTableFile(path, expected_column_names, /*are_names_required=*/false, filter,
                       checksums);
}

bool IsHeaderlessTable(const std::filesystem::path& path, size_t column_count) {
  if (FindInMemoryTable(path)) return false;
  if (IsMatlabFile(path)) {
    const std::vector<Table::Column> matlab_columns = ReadMatlabColumns(path, {});
    return matlab_columns.size() == column_count &&
           matlab_columns.back().name.ends_with(StrFormat("_{}", column_count));
  }
  const std::string text = ReadTableText(path);
  const std::optional<char> separator = DetectSeparator(text, column_count);
  if (!separator) return false;
  const std::vector<std::string> cells = ParseLeadingRecords(text, *separator, 1)[0].cells;
  return std::none_of(cells.begin() + 1, cells.end(),
                      [](const std::string& cell) { return std::isnan(ParseNumber(cell)); });
}

Table ReadTableWithoutHeader(const std::filesystem::path& path,
                             std::vector<std::string> column_names,
                             std::vector<FileChecksum>& checksums) {
  const std::string text = ReadAndRecordChecksum(path, checksums);
  if (IsMatlabFile(path))
    return {path.string(), std::move(column_names),
            MakeStorageFromColumns(ReadMatlabColumns(path, {}))};
  const std::optional<char> separator = DetectSeparator(text, column_names.size());
  if (!separator)
    throw InputError("{}: expected no header, and a first row of {} cells", path.string(),
                     column_names.size());
  TableStorage storage =
      ParseDataRows(/*header_line_number=*/0, column_names.size(), path.string(), text, *separator);
  return {path.string(), std::move(column_names), std::move(storage), *separator == ';'};
}

}  // namespace visfit
