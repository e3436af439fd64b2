#pragma once

#include <chrono>
#include <ostream>
#include <string>

#include "visfit/studies/run.h"

namespace visfit {

// Prints progress and the estimated remaining time. On a terminal it rewrites a single line, which
// the destructor clears. On other streams it appends a line when the activity changes, and about
// every five seconds.
class ProgressLine {
 public:
  ProgressLine(std::ostream& stream, bool is_terminal)
      : stream_(stream), is_terminal_(is_terminal) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void PrintProgress(const Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  std::ostream& stream_;
  bool is_terminal_;
  std::string activity_;
  Clock::time_point activity_start_time_;
  Clock::time_point next_update_time_;
};

// Returns the text of the progress line. `elapsed_seconds` is the time since `progress.activity`
// started.
std::string FormatProgress(const Progress& progress, double elapsed_seconds);

}  // namespace visfit
