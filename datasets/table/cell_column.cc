#include "datasets/table/cell_column.h"

#include <algorithm>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "visfit/core/dual.h"
#include "visfit/core/format.h"
#include "visfit/datasets/table.h"

namespace visfit {
namespace {

double ParseStrictNumber(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? number : kNaN;
}

}  // namespace

double ParseNumber(std::string_view text) {
  constexpr std::string_view kTypographicMinus = "−";
  if (const double number = ParseStrictNumber(text); !std::isnan(number)) return number;
  std::string normalized_text(text);
  if (normalized_text.starts_with(kTypographicMinus))
    normalized_text.replace(0, kTypographicMinus.size(), "-");
  if (normalized_text.starts_with('+')) normalized_text.erase(0, 1);
  std::ranges::replace(normalized_text, ',', '.');
  return ParseStrictNumber(normalized_text);
}

std::vector<std::string> FormatNumericCells(std::span<const double> numbers) {
  std::vector<std::string> cells(numbers.size());
  std::ranges::transform(numbers, cells.begin(), FormatShortest);
  return cells;
}

void CellColumn::AppendCell(std::string_view cell) {
  text_offsets_.push_back(text_buffer_.append(cell).size());
  const double strict_number = ParseStrictNumber(cell);
  numbers_.push_back(std::isnan(strict_number) ? ParseNumber(cell) : strict_number);
  has_commas_ =
      has_commas_ || (std::isnan(strict_number) && cell.find(',') != std::string_view::npos);
}

const CellColumn::Levels& CellColumn::GetLevels() const {
  std::call_once(levels_once_flag_, [this] {
    // For each row, the index of the first row that has the same level.
    std::vector<size_t> first_row_by_row(size());
    std::unordered_map<std::string_view, size_t> first_row_by_text;
    std::vector<std::pair<double, size_t>> sorted_numbers;
    sorted_numbers.reserve(size());
    for (size_t row = 0; row < size(); ++row) {
      // Magnitudes from 1e15 on are compared as text, because distinct identifiers could round to
      // the same double.
      if (std::abs(numbers_[row]) < 1e15) {
        sorted_numbers.emplace_back(numbers_[row], row);
      } else {
        first_row_by_row[row] = first_row_by_text.try_emplace(GetText(row), row).first->second;
      }
    }
    boost::sort::pdqsort(sorted_numbers.begin(), sorted_numbers.end());
    for (size_t k = 0, run_start = 0; k < sorted_numbers.size(); ++k) {
      if (sorted_numbers[k].first != sorted_numbers[run_start].first) run_start = k;
      first_row_by_row[sorted_numbers[k].second] = sorted_numbers[run_start].second;
    }
    levels_.level_indices.resize(size());
    for (size_t row = 0; row < size(); ++row) {
      if (first_row_by_row[row] == row) levels_.first_row_indices.push_back(row);
      levels_.level_indices[row] = first_row_by_row[row] == row
                                       ? static_cast<int>(levels_.first_row_indices.size()) - 1
                                       : levels_.level_indices[first_row_by_row[row]];
    }
  });
  return levels_;
}

}  // namespace visfit
