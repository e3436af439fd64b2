#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace visfit {

// The cells of one column, each stored as its original text and as a number (NaN if it is not one).
class CellColumn {
 public:
  // The distinct values of the column. Two cells have the same level if they have equal text or are
  // equal numbers.
  struct Levels {
    // The level of each row. Levels are numbered from 0 in order of first occurrence.
    std::vector<int> level_indices;
    // The index of the first row of each level.
    std::vector<size_t> first_row_indices;
  };

  void AppendCell(std::string_view cell);

  size_t size() const { return numbers_.size(); }
  std::string_view GetText(size_t row) const {
    return std::string_view(text_buffer_)
        .substr(text_offsets_[row], text_offsets_[row + 1] - text_offsets_[row]);
  }
  double GetNumber(size_t row) const { return numbers_[row]; }
  bool HasCommas() const { return has_commas_; }
  // Computes the levels on the first call, after which `AppendCell` must not be called.
  const Levels& GetLevels() const;

 private:
  std::string text_buffer_;
  std::vector<size_t> text_offsets_ = {0};
  std::vector<double> numbers_;
  bool has_commas_ = false;
  mutable std::once_flag levels_once_flag_;
  mutable Levels levels_;
};

}  // namespace visfit
