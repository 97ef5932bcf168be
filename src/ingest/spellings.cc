#include "ingest/spellings.h"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "base/datetime.h"

namespace ebro {
namespace {

bool IsDigit(char character) { return static_cast<unsigned>(character - '0') < 10; }

std::string_view ConsumeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && IsDigit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

/// Consumes the further groups of three digits, and appends them.
void ConsumeGroups(std::string_view& text, char mark, std::string& digits) {
  for (const std::string_view separator :
       {mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2019"}) {
    const size_t before = digits.size();
    for (std::string_view rest = text; absl::ConsumePrefix(&rest, separator); text = rest) {
      const std::string_view group = ConsumeDigits(rest);
      if (group.size() != 3) break;
      digits += group;
    }
    if (digits.size() > before) return;
  }
}

bool IsAddress(std::string_view text) {
  in_addr ignored{};
  return inet_pton(AF_INET, std::string(text).c_str(), &ignored) == 1;
}

std::optional<int> MonthOf(std::string_view word) {
  constexpr auto kMonths = std::to_array<std::string_view>(
      {"january", "february", "march", "april", "may", "june", "july", "august", "september",
       "october", "november", "december"});
  const auto* found = std::ranges::find_if(kMonths, [&](auto month) {
    return word.size() >= 3 && absl::StartsWithIgnoreCase(month, word);
  });
  return found == kMonths.end() ? std::nullopt
                                : std::optional(static_cast<int>(found - kMonths.begin()) + 1);
}

struct DatePart {
  int value = 0;
  size_t digits = 0;  // 0 for the name of a month.
};

std::optional<DatePart> ConsumePart(std::string_view& text) {
  const std::string_view digits = ConsumeDigits(text);
  if (DatePart part{.digits = digits.size()};
      digits.size() == 4 || digits.size() == 2 || digits.size() == 1) {
    std::from_chars(digits.begin(), digits.end(), part.value);
    return part;
  }
  const size_t letters = std::ranges::find_if_not(text, absl::ascii_isalpha) - text.begin();
  const auto month = digits.empty() ? MonthOf(text.substr(0, letters)) : std::nullopt;
  text.remove_prefix(letters);
  return month ? std::optional(DatePart{*month}) : std::nullopt;
}

std::optional<int64_t> DaysOf(DatePart year, DatePart month, DatePart day) {
  if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits == 0 ||
      day.digits > 2)
    return std::nullopt;
  if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;  // As POSIX has it.
  const absl::CivilDay date(year.value, month.value, day.value);
  return date.month() == month.value && date.day() == day.value ? std::optional(FromCivilDay(date))
                                                                : std::nullopt;
}

/// Reads what follows a date, and yields its microseconds after that date's midnight in UTC.
std::optional<int64_t> ReadTimeOfDay(std::string_view text, int64_t days, SpeltTime& time) {
  if (text.empty()) return 0;
  const size_t start = text.find_first_not_of("T ,");
  if (start == 0 || start == text.npos || !text.contains(':')) return std::nullopt;
  text.remove_prefix(start);
  const bool is_pm = absl::EndsWithIgnoreCase(text, "pm");
  const bool has_halves = is_pm || absl::EndsWithIgnoreCase(text, "am");
  if (has_halves) text.remove_suffix(2);
  time.has_time = true;
  time.has_zone = text.find_first_not_of("0123456789:. ") != text.npos;
  if (const size_t point = text.find('.'); point != text.npos) {
    std::string_view rest = text.substr(point + 1);
    time.has_nanoseconds = ConsumeDigits(rest).find_first_not_of('0', 6) != text.npos;
  }
  auto micros = ParseTimestamp(fmt::format("{} {}", FormatDate(days), text), Zone::kApply);
  if (!micros) return std::nullopt;
  *micros -= days * kMicrosPerDay;
  if (!has_halves) return micros;
  constexpr int64_t kHalfDay = kMicrosPerDay / 2;
  if (time.has_zone || *micros >= kHalfDay * 13 / 12) return std::nullopt;
  return (*micros % kHalfDay) + (is_pm ? kHalfDay : 0);
}

}  // namespace

bool MeansNull(std::string_view text) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"", "null", "na", "n/a", "#n/a", "\\n", "none"});
  return std::ranges::any_of(kWords, [&](auto word) { return absl::EqualsIgnoreCase(text, word); });
}

bool MeansTotal(std::string_view text) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"total", "totals", "grand total", "subtotal", "sum"});
  absl::ConsumeSuffix(&text, ":");
  return std::ranges::any_of(kWords, [&](auto word) { return absl::EqualsIgnoreCase(text, word); });
}

std::optional<bool> ReadTruth(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "true")) return true;
  return absl::EqualsIgnoreCase(text, "false") ? std::optional(false) : std::nullopt;
}

std::optional<SpeltNumber> ReadNumber(std::string_view text, char mark, std::string& scratch) {
  SpeltNumber number{.plain = text};
  const bool negative = absl::ConsumePrefix(&text, "-") || absl::ConsumePrefix(&text, "\u2212");
  const bool plus = !negative && absl::ConsumePrefix(&text, "+");
  std::string_view whole = ConsumeDigits(text);
  bool respelt = plus || (negative && number.plain.front() != '-');
  std::string grouped;
  if (!text.empty() && text.front() != mark && !whole.empty() && whole.size() <= 3 &&
      whole.front() != '0') {
    ConsumeGroups(text, mark, grouped.assign(whole));
    respelt = respelt || grouped.size() > whole.size();
    whole = grouped;
  }
  const bool has_mark = absl::ConsumePrefix(&text, {&mark, 1});
  const std::string_view fraction = has_mark ? ConsumeDigits(text) : "";
  if (whole.empty() && fraction.empty()) {
    const bool named =
        !has_mark && (absl::EqualsIgnoreCase(text, "nan") || absl::EqualsIgnoreCase(text, "inf") ||
                      absl::EqualsIgnoreCase(text, "infinity"));
    return named && !respelt
               ? std::optional(SpeltNumber{.plain = number.plain, .has_exponent = true})
               : std::nullopt;
  }
  const std::string_view exponent = text;
  if (!text.empty()) {
    if (!absl::ConsumePrefix(&text, "e") && !absl::ConsumePrefix(&text, "E")) return std::nullopt;
    if (!absl::ConsumePrefix(&text, "-")) absl::ConsumePrefix(&text, "+");
    if (const size_t digits = ConsumeDigits(text).size();
        digits == 0 || digits > 3 || !text.empty())
      return std::nullopt;
  }
  number.has_exponent = !exponent.empty();
  number.is_integer = !has_mark && !number.has_exponent;
  number.is_code =
      (plus && number.is_integer) || (whole.size() > 1 && whole.front() == '0') ||
      (!has_mark && exponent.size() > 1 && exponent[0] == 'E' && IsDigit(exponent[1])) ||
      (!grouped.empty() && IsAddress(number.plain));
  number.whole_digits = static_cast<int>(whole == "0" ? 0 : whole.size());
  number.fraction_digits = static_cast<int>(fraction.size());
  const size_t last = fraction.find_last_not_of('0') + 1;
  number.significant_digits =
      number.whole_digits +
      static_cast<int>(
          last - (number.whole_digits > 0 ? 0 : std::min(last, fraction.find_first_not_of('0'))));
  if (respelt || (has_mark && mark != '.')) {
    number.plain = scratch.assign(negative ? "-" : "")
                       .append(whole)
                       .append(has_mark ? "." : "")
                       .append(fraction)
                       .append(exponent);
  }
  return number;
}

bool FitsDouble(const SpeltNumber& number) {
  // Up to 15 digits always come back. A few more, far into the fraction, are a double in print.
  if (number.significant_digits <= 15 || (number.has_exponent && number.significant_digits <= 21))
    return true;
  if (number.significant_digits > 17) return false;
  if (number.fraction_digits > 8) return true;
  double value = 0;
  std::from_chars(number.plain.begin(), number.plain.end(), value);
  return fmt::format("{:.{}f}", value, number.fraction_digits) == number.plain;
}

std::optional<SpeltTime> ReadTime(std::string_view text) {
  std::array<DatePart, 3> parts;
  std::string separators;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto part = ConsumePart(text);
    const size_t gap = i < 2 ? std::min(text.size(), text.find_first_not_of("-/. ,")) : 0;
    if (!part || gap > 2) return std::nullopt;
    parts[i] = *part;
    separators += text.substr(0, gap);
    text.remove_prefix(gap);
  }
  const auto [first, second, third] = parts;
  const bool named = first.digits == 0 || second.digits == 0;
  const bool dotted = separators == "..";
  if (!named && !dotted && separators != "--" && separators != "//") return std::nullopt;
  // With dots and a short year it is as likely a version number.
  if (dotted && first.digits != 4 && third.digits != 4 &&
      std::min(first.digits, second.digits) != 2)
    return std::nullopt;

  std::array<std::optional<int64_t>, kDateOrders> days = {
      DaysOf(third, second, first), DaysOf(third, first, second), DaysOf(first, second, third)};
  // Where the spelling leaves one reading, that holds whatever the column's order is.
  if (first.digits == 4) days.fill(days[kYearFirst]);
  if (named && first.digits != 4) days.fill(days[first.digits == 0 ? kMonthFirst : kDayFirst]);
  if (dotted && third.digits == 4 && days[kDayFirst]) days[kMonthFirst].reset();
  SpeltTime time;
  for (size_t order = 0; order < days.size(); ++order) {
    const auto of_day = days[order] ? ReadTimeOfDay(text, *days[order], time) : std::nullopt;
    if (of_day) time.micros[order] = (*days[order] * kMicrosPerDay) + *of_day;
  }
  const bool readable =
      std::ranges::any_of(time.micros, [](auto read) { return read.has_value(); });
  return readable ? std::optional(time) : std::nullopt;
}

}  // namespace ebro
