#include "reports/console/progress_line.h"

#include <cmath>

#include "core/base/text.h"
#include "reports/document/formatting.h"
#include "visfit/core/format.h"

namespace visfit {
namespace {

using namespace std::chrono_literals;

constexpr auto kClearLine = "\r\x1b[K";

}  // namespace

std::string FormatProgress(const Progress& progress, double elapsed_seconds) {
  std::string line = ReplaceControlCharacters(progress.activity);
  if (progress.evaluation_count > 0)
    line += StrFormat(": evaluation {}, cost {}", progress.evaluation_count,
                      FormatNumber(progress.best_cost, 6));
  if (progress.completed_fraction > 0) {
    line += StrFormat(", {} {} left", progress.may_end_early ? "at most" : "about",
                      FormatDuration(elapsed_seconds * (1 - progress.completed_fraction) /
                                     progress.completed_fraction));
  }
  return line;
}

ProgressLine::~ProgressLine() {
  if (is_terminal_ && !activity_.empty()) stream_ << kClearLine << std::flush;
}

void ProgressLine::PrintProgress(const Progress& progress) {
  const Clock::time_point now = Clock::now();
  const bool is_new_activity = progress.activity != activity_;
  if (is_new_activity) {
    activity_ = progress.activity;
    activity_start_time_ = now;
  } else if (now < next_update_time_) {
    return;
  }
  next_update_time_ = now + (is_terminal_ || is_new_activity ? 200ms : 5000ms);
  const std::string line =
      FormatProgress(progress, std::chrono::duration<double>(now - activity_start_time_).count());
  stream_ << (is_terminal_ ? kClearLine + line : line + '\n') << std::flush;
}

}  // namespace visfit
