// Parses delimited text into records.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "visfit/datasets/table.h"

namespace visfit {

inline constexpr size_t kMaxColumnCount = 10000;

// Removes the first line, including its line break, from `text` and returns it. `text` must not be
// empty.
std::string_view ConsumeLine(std::string_view& text);

// Calls `process_record` for up to `max_record_count` records, and skips comments and empty rows. A
// space as `separator` matches any run of spaces and tabs. Returns nullopt, unless `text` ends
// inside a quoted cell: it then returns the line number of that record.
std::optional<int> ForEachRecord(std::string_view text, char separator, size_t max_record_count,
                                 const std::function<void(const TableRecord&)>& process_record);

}  // namespace visfit
