#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <absl/time/civil_time.h>

// Dates are days, and timestamps microseconds, since 1970 in the proleptic Gregorian calendar.
namespace ebro {

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

constexpr int64_t FloorDiv(int64_t value, int64_t unit) {
  return (value / unit) - (value % unit < 0 ? 1 : 0);
}
constexpr int64_t FloorMod(int64_t value, int64_t unit) { return ((value % unit) + unit) % unit; }

inline absl::CivilDay ToCivilDay(int64_t days) { return absl::CivilDay(1970, 1, 1) + days; }
inline int64_t FromCivilDay(absl::CivilDay day) { return day - absl::CivilDay(1970, 1, 1); }

/// Parses `yyyy[-[m]m[-[d]d]]`. As in Spark, a time after the date is ignored.
std::optional<int32_t> ParseDate(std::string_view text);

enum class Zone : uint8_t { kApply, kIgnore, kRequire };

/// Parses a date, then optionally `[h]h[:[m]m[:[s]s[.fraction]]]` and an offset or zone name.
std::optional<int64_t> ParseTimestamp(std::string_view text, Zone zone);

std::string FormatDate(int64_t days);

/// Formats with `digits` digits of fraction, or with as many as are needed if that is unset.
std::string FormatTimestamp(int64_t micros, char separator, std::optional<int> digits);

}  // namespace ebro
