#include "datasets/table/matlab_file.h"

#include <matio.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <map>
#include <memory>
#include <mutex>

#include "core/base/text.h"
#include "datasets/table/column_names.h"
#include "datasets/table/table_file.h"
#include "visfit/core/input_error.h"

namespace visfit {
namespace {

constexpr int kMaxNestingDepth = 8;
constexpr size_t kMaxMatrixColumnCount = 1000;

// matio reports a corrupt file only in its log, and may then return zeros.
thread_local bool has_logged_error = false;

// Sets `has_logged_error` from matio's log. The handler is process-wide and matio cannot return the
// previous one, so the destructor installs matio's default.
class ScopedLogHandler {
 public:
  ScopedLogHandler() {
    has_logged_error = false;
    Mat_LogInitFunc("visfit", [](int level, char* /*message*/) {
      has_logged_error = has_logged_error || level <= MATIO_LOG_LEVEL_WARNING;
    });
  }
  ScopedLogHandler(const ScopedLogHandler&) = delete;
  ScopedLogHandler& operator=(const ScopedLogHandler&) = delete;
  ~ScopedLogHandler() { Mat_LogInit("matio"); }

 private:
  static inline std::mutex mutex;
  std::scoped_lock<std::mutex> lock_{mutex};
};

size_t GetElementCount(const matvar_t& variable) {
  return variable.rank == 2 ? variable.dims[0] * variable.dims[1] : 0;
}

template <typename T>
std::vector<std::string> FormatNumericElements(const matvar_t& variable) {
  std::vector<std::string> cells;
  for (const T number : std::span(static_cast<const T*>(variable.data), GetElementCount(variable)))
    cells.push_back(StrFormat("{}", +number));
  return cells;
}

// Returns the rows of a character matrix as trimmed UTF-8 strings.
template <typename CodeUnit>
std::vector<std::string> DecodeCharacterRows(const matvar_t& variable) {
  const std::span code_units(static_cast<const CodeUnit*>(variable.data),
                             variable.nbytes / sizeof(CodeUnit));
  std::vector<std::basic_string<CodeUnit>> rows(variable.dims[0]);
  for (size_t i = 0, row = rows.size() - 1; i < code_units.size(); ++i) {
    const bool is_continuation_byte = sizeof(CodeUnit) == 1 && (code_units[i] & 0xC0) == 0x80;
    if (!is_continuation_byte) row = (row + 1) % rows.size();
    rows[row] += code_units[i];
  }
  std::vector<std::string> strings;
  strings.reserve(rows.size());
  for (const auto& row : rows)
    strings.emplace_back(TrimWhitespace(boost::locale::conv::utf_to_utf<char>(row)));
  return strings;
}

// Returns the elements in column-major order, or an empty list unless `variable` holds real
// numbers, characters or cells.
std::vector<std::string> ConvertToCells(const matvar_t* variable);

std::string ConvertToSingleCell(const matvar_t* variable) {
  const std::vector<std::string> cells = ConvertToCells(variable);
  return cells.size() > 1 ? "an array" : JoinStrings(cells);
}

std::vector<std::string> ConvertToCells(const matvar_t* variable) {
  if (variable == nullptr || variable->data == nullptr || variable->isComplex != 0 ||
      GetElementCount(*variable) == 0)
    return {};
  std::vector<std::string> cells;
  // clang-format off
  switch (variable->class_type) {
    case MAT_C_DOUBLE: return FormatNumericElements<double>(*variable);
    case MAT_C_SINGLE: return FormatNumericElements<float>(*variable);
    case MAT_C_INT8: return FormatNumericElements<int8_t>(*variable);
    case MAT_C_UINT8: return FormatNumericElements<uint8_t>(*variable);
    case MAT_C_INT16: return FormatNumericElements<int16_t>(*variable);
    case MAT_C_UINT16: return FormatNumericElements<uint16_t>(*variable);
    case MAT_C_INT32: return FormatNumericElements<int32_t>(*variable);
    case MAT_C_UINT32: return FormatNumericElements<uint32_t>(*variable);
    case MAT_C_INT64: return FormatNumericElements<int64_t>(*variable);
    case MAT_C_UINT64: return FormatNumericElements<uint64_t>(*variable);
    case MAT_C_CHAR: return variable->data_size == 2 ? DecodeCharacterRows<char16_t>(*variable) : DecodeCharacterRows<char>(*variable);
    case MAT_C_CELL:
      for (const matvar_t* const cell : std::span(static_cast<matvar_t**>(variable->data), GetElementCount(*variable)))
        cells.push_back(ConvertToSingleCell(cell));
      return cells;
    default: return {};
  }
  // clang-format on
}

// Appends the vectors and matrix columns in `variable` to `columns`. A scalar struct is searched
// recursively, and each field of a struct array becomes one column.
void CollectColumns(matvar_t* variable, const std::string& name, int depth,
                    std::vector<Table::Column>& columns) {
  if (variable == nullptr || depth > kMaxNestingDepth) return;
  if (variable->class_type == MAT_C_STRUCT) {
    for (size_t field_index = 0; field_index < Mat_VarGetNumberOfFields(variable); ++field_index) {
      Table::Column column{Mat_VarGetStructFieldnames(variable)[field_index]};
      if (GetElementCount(*variable) == 1)
        CollectColumns(Mat_VarGetStructFieldByIndex(variable, field_index, 0), column.name,
                       depth + 1, columns);
      for (size_t row = 0; row < GetElementCount(*variable); ++row)
        column.cells.push_back(
            ConvertToSingleCell(Mat_VarGetStructFieldByIndex(variable, field_index, row)));
      if (column.cells.size() > 1) columns.push_back(std::move(column));
    }
    return;
  }
  const std::vector<std::string> cells = ConvertToCells(variable);
  if (cells.size() < 2) return;
  const size_t row_count = variable->dims[0];
  if (row_count == 1 || row_count == cells.size()) return columns.push_back({name, cells});
  for (size_t k = 0; k < std::min(variable->dims[1], kMaxMatrixColumnCount); ++k) {
    const auto column_cells = std::span(cells).subspan(k * row_count, row_count);
    columns.push_back(
        {StrFormat("{}_{}", name, k + 1), {column_cells.begin(), column_cells.end()}});
  }
}

std::vector<Table::Column> ReadAllColumns(const std::filesystem::path& path) {
  const ScopedLogHandler log_handler;
  const std::unique_ptr<mat_t, decltype(&Mat_Close)> file(Mat_Open(path.c_str(), MAT_ACC_RDONLY),
                                                          Mat_Close);
  std::vector<Table::Column> columns;
  while (file) {
    const std::unique_ptr<matvar_t, decltype(&Mat_VarFree)> variable(
        Mat_VarReadNextInfo(file.get()), Mat_VarFree);
    if (!variable) break;
    if (GetElementCount(*variable) > kMaxTableRowCount)
      throw InputError("a variable has {} values; the limit is {}", GetElementCount(*variable),
                       kMaxTableRowCount);
    if (variable->class_type == MAT_C_OPAQUE || variable->name == nullptr || *variable->name == 0)
      continue;
    has_logged_error = Mat_VarReadDataAll(file.get(), variable.get()) != 0 || has_logged_error;
    if (!has_logged_error) CollectColumns(variable.get(), variable->name, 0, columns);
  }
  if (!file || has_logged_error) throw InputError("truncated or corrupt MATLAB file");
  return columns;
}

}  // namespace

std::vector<Table::Column> ReadMatlabColumns(const std::filesystem::path& path,
                                             std::span<const std::string> expected_column_names) {
  std::vector<Table::Column> columns =
      WithErrorContext(path.string(), [&] { return ReadAllColumns(path); });
  if (columns.empty())
    throw InputError(
        "{}: the MATLAB file has no vectors of numbers or text; save a table or a string array "
        "with writetable, or as a struct with table2struct",
        path.string());
  std::map<size_t, std::pair<int, int>> scores_by_length;
  for (const Table::Column& column : columns) {
    auto& [matching_column_count, column_count] = scores_by_length[column.cells.size()];
    matching_column_count +=
        std::ranges::any_of(expected_column_names,
                            [&](const std::string& name) {
                              return ToLowercase(name) == ToLowercase(column.name) ||
                                     HasKeyword(column.name, {name});
                            })
            ? 1
            : 0;
    ++column_count;
  }
  const size_t row_count = std::ranges::max_element(scores_by_length, {}, [](const auto& score) {
                             return score.second;
                           })->first;
  std::erase_if(columns,
                [&](const Table::Column& column) { return column.cells.size() != row_count; });
  return columns;
}

}  // namespace visfit
