#include "base/datetime.h"

#include <algorithm>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>
#include <fmt/format.h>

namespace ebro {
namespace {

using absl::ConsumePrefix;

/// Consumes a number of `least` to `most` digits.
std::optional<int> ConsumeNumber(std::string_view& text, size_t least, size_t most) {
  size_t digits = 0;
  int value = 0;
  for (; digits < std::min(most, text.size()) && absl::ascii_isdigit(text[digits]); ++digits) {
    value = (value * 10) + (text[digits] - '0');
  }
  if (digits < least) return std::nullopt;
  text.remove_prefix(digits);
  return value;
}

/// Consumes `separator` and one or two digits if the separator is there, else yields `absent`.
std::optional<int> ConsumePart(std::string_view& text, std::string_view separator, int absent) {
  return ConsumePrefix(&text, separator) ? ConsumeNumber(text, 1, 2) : absent;
}

std::optional<int64_t> ConsumeDate(std::string_view& text) {
  const bool negative = ConsumePrefix(&text, "-");
  if (!negative) ConsumePrefix(&text, "+");
  const auto year = ConsumeNumber(text, 4, 7);
  const auto month = ConsumePart(text, "-", 1);
  const auto day = ConsumePart(text, "-", 1);
  if (!year || !month || !day) return std::nullopt;
  const absl::CivilDay date(negative ? -*year : *year, *month, *day);
  if (date.month() != *month || date.day() != *day) return std::nullopt;
  return FromCivilDay(date);
}

std::optional<int64_t> ConsumeTimeOfDay(std::string_view& text) {
  const auto hour = ConsumeNumber(text, 1, 2);
  const auto minute = ConsumePart(text, ":", 0);
  const auto second = ConsumePart(text, ":", 0);
  if (!hour || !minute || !second || *hour > 23 || *minute > 59 || *second > 59) {
    return std::nullopt;
  }
  int64_t micros = ((((*hour * 60) + *minute) * 60) + *second) * kMicrosPerSecond;
  if (ConsumePrefix(&text, ".")) {
    for (int64_t unit = kMicrosPerSecond / 10; auto digit = ConsumeNumber(text, 1, 1); unit /= 10) {
      micros += *digit * unit;
    }
  }
  return micros;
}

/// Seconds east of UTC that `zone` means at a local time.
std::optional<int64_t> OffsetOf(std::string_view zone, absl::CivilSecond local) {
  if (zone == "Z") return 0;
  if (!ConsumePrefix(&zone, "UTC")) ConsumePrefix(&zone, "GMT");
  if (zone.empty()) return 0;
  if (const bool west = ConsumePrefix(&zone, "-"); west || ConsumePrefix(&zone, "+")) {
    const auto hours = ConsumeNumber(zone, 1, 2);
    ConsumePrefix(&zone, ":");
    const int minutes = ConsumeNumber(zone, 1, 2).value_or(0);
    const int seconds = ConsumePart(zone, ":", 0).value_or(60);
    if (!hours || *hours > 18 || minutes > 59 || seconds > 59 || !zone.empty()) return std::nullopt;
    return (west ? -1 : 1) * ((((*hours * 60) + minutes) * 60) + seconds);
  }
  // Abseil would take other text for the path of a file, or for the machine's own zone.
  const bool is_region = absl::ascii_isupper(zone.front()) && !zone.contains('.');
  absl::TimeZone region;
  if (!is_region || !absl::LoadTimeZone(zone, &region)) return std::nullopt;
  return (local - absl::CivilSecond()) - absl::ToUnixSeconds(region.At(local).pre);
}

}  // namespace

std::optional<int32_t> ParseDate(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const auto days = ConsumeDate(text);
  const bool ended = text.empty() || text.front() == ' ' || text.front() == 'T';
  if (!days || !ended || !std::in_range<int32_t>(*days)) return std::nullopt;
  return static_cast<int32_t>(*days);
}

std::optional<int64_t> ParseTimestamp(std::string_view text, Zone zone) {
  text = absl::StripAsciiWhitespace(text);
  const auto days = ConsumeDate(text);
  if (!days) return std::nullopt;
  std::optional<int64_t> time = 0;
  if (!text.empty()) {
    if (!ConsumePrefix(&text, "T") && !ConsumePrefix(&text, " ")) return std::nullopt;
    time = ConsumeTimeOfDay(text);
    if (!time) return std::nullopt;
    const auto local = absl::CivilSecond(ToCivilDay(*days)) + (*time / kMicrosPerSecond);
    const auto offset = OffsetOf(absl::StripLeadingAsciiWhitespace(text), local);
    if (!offset) return std::nullopt;
    if (zone != Zone::kIgnore) *time -= *offset * kMicrosPerSecond;
  }
  if (zone == Zone::kRequire && text.empty()) return std::nullopt;
  const __int128 micros = (static_cast<__int128>(*days) * kMicrosPerDay) + *time;
  if (micros != static_cast<int64_t>(micros)) return std::nullopt;
  return static_cast<int64_t>(micros);
}

std::string FormatDate(int64_t days) {
  const absl::CivilDay date = ToCivilDay(days);
  const bool needs_sign = date.year() < 0 || date.year() > 9999;
  return needs_sign ? fmt::format("{:+05}-{:02}-{:02}", date.year(), date.month(), date.day())
                    : fmt::format("{:04}-{:02}-{:02}", date.year(), date.month(), date.day());
}

std::string FormatTimestamp(int64_t micros, char separator, std::optional<int> digits) {
  const int64_t seconds = FloorMod(micros, kMicrosPerDay) / kMicrosPerSecond;
  std::string text = fmt::format(
      "{}{}{:02}:{:02}:{:02}.{:06}", FormatDate(FloorDiv(micros, kMicrosPerDay)), separator,
      seconds / 3600, seconds / 60 % 60, seconds % 60, FloorMod(micros, kMicrosPerSecond));
  text.resize(digits ? text.size() - 6 + *digits : text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

}  // namespace ebro
