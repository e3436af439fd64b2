#include "core/base/text.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <ranges>
#include <vector>

#include "visfit/core/format.h"

namespace visfit {
namespace {

// Returns the Levenshtein distance.
size_t ComputeEditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t substitution_cost = diagonal + (character == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({substitution_cost, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string ToLowercase(std::string_view text) {
  std::string lowercase_text(text);
  for (char& character : lowercase_text) {
    character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  }
  return lowercase_text;
}

std::string_view TrimWhitespace(std::string_view text) {
  constexpr std::string_view kWhitespace = " \t\r\n";
  const size_t first_index = text.find_first_not_of(kWhitespace);
  if (first_index == std::string_view::npos) return {};
  return text.substr(first_index, text.find_last_not_of(kWhitespace) - first_index + 1);
}

size_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string ReplaceControlCharacters(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c != '\n' && std::iscntrl(c) != 0; }, ' ');
  return text;
}

std::string JoinStrings(std::span<const std::string> items, std::string_view separator) {
  return items | std::views::join_with(separator) | std::ranges::to<std::string>();
}

bool IsLikelyTypo(std::string_view a, std::string_view b) {
  return 2 * ComputeEditDistance(ToLowercase(a), ToLowercase(b)) <= std::max(a.size(), b.size());
}

std::string FormatSuggestion(std::string_view unknown_name,
                             std::span<const std::string> known_names) {
  if (known_names.empty()) return "no names are defined";
  const std::string lowercase_name = ToLowercase(unknown_name);
  const auto compute_distance = [&](const std::string& name) {
    return ComputeEditDistance(lowercase_name, ToLowercase(name));
  };
  const std::string& nearest_name = *std::ranges::min_element(known_names, {}, compute_distance);
  if (IsLikelyTypo(unknown_name, nearest_name))
    return StrFormat("did you mean '{}'?", nearest_name);
  return StrFormat("the closest match is '{}'; valid names: {}", nearest_name,
                   JoinStrings(known_names));
}

std::string FormatDuration(double seconds) {
  if (seconds < 0.0995) return StrFormat("{:.0f} ms", std::ceil(1000 * seconds));
  if (seconds < 9.95) return StrFormat("{:.1f} s", seconds);
  if (seconds > 3 * 86400) return StrFormat("{:.0f} days", seconds / 86400);
  const int64_t rounded_seconds = std::llround(seconds);
  if (rounded_seconds < 60) return StrFormat("{} s", rounded_seconds);
  if (rounded_seconds < 3600)
    return StrFormat("{} min {} s", rounded_seconds / 60, rounded_seconds % 60);
  return StrFormat("{} h {} min", rounded_seconds / 3600, rounded_seconds % 3600 / 60);
}

std::string FormatCount(int64_t count, std::string_view noun) {
  return StrFormat("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace visfit
