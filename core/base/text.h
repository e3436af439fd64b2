#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace visfit {

std::string ToLowercase(std::string_view text);

// Returns `text` without leading and trailing whitespace.
std::string_view TrimWhitespace(std::string_view text);

// Returns the number of code points in the UTF-8 string `text`.
size_t CountCharacters(std::string_view text);

// Replaces each control character except newline with a space, so that a terminal interprets no
// escape sequence.
std::string ReplaceControlCharacters(std::string text);

// Returns `items` separated by `separator`, as in "a, b, c".
std::string JoinStrings(std::span<const std::string> items, std::string_view separator = ", ");

// Returns a duration in suitable units, such as "3 min 20 s".
std::string FormatDuration(double seconds);
// Returns `count` and the singular or plural of `noun`, as in "1 fold" and "2 folds".
std::string FormatCount(int64_t count, std::string_view noun);

// Returns whether the case-insensitive edit distance of `a` and `b` is at most half the length of
// the longer one.
bool IsLikelyTypo(std::string_view a, std::string_view b);

// Returns the last clause of an error message about `unknown_name`. It suggests the element of
// `known_names` with the smallest edit distance, and lists all of them if `unknown_name` is not a
// likely typo of that element. If `known_names` is empty, the clause says so.
std::string FormatSuggestion(std::string_view unknown_name,
                             std::span<const std::string> known_names);

}  // namespace visfit
