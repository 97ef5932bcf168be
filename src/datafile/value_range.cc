#include "datafile/value_range.h"

#include "base/value_text.h"

namespace ebro {

void ValueRange::Include(const ValueRange& other) {
  unknown = unknown || other.unknown;
  if (!other.usable()) return;
  if (empty || other.min < min) min = other.min;
  if (empty || other.max > max) max = other.max;
  empty = false;
}

std::optional<std::string> ShortLowerBound(std::string_view text, int64_t characters) {
  const std::string_view prefix = Utf8Prefix(text, characters);
  return IsValidUtf8(prefix) ? std::optional<std::string>(prefix) : std::nullopt;
}

std::optional<std::string> ShortUpperBound(std::string_view text, int64_t characters) {
  constexpr std::string_view kHighest = "\xF4\x8F\xBF\xBF";  // U+10FFFF
  for (int64_t length = characters; length <= 2 * characters; ++length) {
    auto prefix = ShortLowerBound(text, length);
    if (!prefix || prefix->size() == text.size()) return prefix;
    const std::string_view rest = text.substr(prefix->size());
    if (rest < "\x7F") return *prefix + "\x7F";
    if (rest < kHighest) return *prefix + std::string(kHighest);
  }
  return std::nullopt;
}

}  // namespace ebro
