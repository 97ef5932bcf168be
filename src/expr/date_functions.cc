#include <absl/strings/ascii.h>
#include <arrow/scalar.h>

#include "base/datetime.h"
#include "expr/functions.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::Type;

template <typename Integer>
Result<Integer> InRange(__int128 value) {
  if (value != static_cast<Integer>(value))
    return Error(ErrorCode::kInvalidExpression, "the date is out of range");
  return static_cast<Integer>(value);
}

int32_t DaysSinceMonday(int64_t days) { return static_cast<int32_t>(FloorMod(days + 3, 7)); }

int64_t LastDayOf(absl::CivilMonth month) { return FromCivilDay(absl::CivilDay(month + 1)) - 1; }

int64_t AddMonths(int64_t days, int64_t months) {
  const absl::CivilDay date = ToCivilDay(days);
  const absl::CivilMonth month = absl::CivilMonth(date) + months;
  return std::min(FromCivilDay(absl::CivilDay(month)) + date.day() - 1, LastDayOf(month));
}

int32_t IsoWeek(int32_t days) {
  const absl::CivilDay thursday = ToCivilDay(int64_t{days} - DaysSinceMonday(days) + 3);
  return ((absl::GetYearDay(thursday) - 1) / 7) + 1;
}

/// The first day of the year, quarter, month or week; unset for any other unit.
std::optional<int64_t> TruncateDate(int64_t days, std::string_view unit) {
  const absl::CivilDay date = ToCivilDay(days);
  if (unit == "week") return days - DaysSinceMonday(days);
  int month = date.month();
  if (unit == "year" || unit == "yyyy" || unit == "yy") {
    month = 1;
  } else if (unit == "quarter") {
    month -= (month - 1) % 3;
  } else if (unit != "month" && unit != "mon" && unit != "mm") {
    return std::nullopt;
  }
  return FromCivilDay(absl::CivilDay(date.year(), month, 1));
}

std::optional<int64_t> TruncateTimestamp(int64_t micros, const std::string& unit) {
  static const std::map<std::string, int64_t> lengths = {{"day", kMicrosPerDay},
                                                         {"dd", kMicrosPerDay},
                                                         {"hour", 3600 * kMicrosPerSecond},
                                                         {"minute", 60 * kMicrosPerSecond},
                                                         {"second", kMicrosPerSecond},
                                                         {"millisecond", 1000},
                                                         {"microsecond", 1}};
  const auto fixed = lengths.find(unit);
  const int64_t length = fixed == lengths.end() ? kMicrosPerDay : fixed->second;
  std::optional<int64_t> count = FloorDiv(micros, length);
  if (fixed == lengths.end()) count = TruncateDate(*count, unit);
  if (!count) return std::nullopt;
  return static_cast<int64_t>(
      std::max<__int128>(INT64_MIN, static_cast<__int128>(*count) * length));
}

Result<Bound> BindDateTrunc(Args args) {
  ARROW_ASSIGN_OR_RAISE(std::string unit, LiteralText(args[0]));
  absl::AsciiStrToLower(&unit);
  if (!TruncateTimestamp(0, unit)) return Bound::Literal(arrow::MakeNullScalar(TimestampType()));
  ARROW_ASSIGN_OR_RAISE(Bound time, Coerce(std::move(args[1]), TimestampType()));
  return MakeCall(TimestampType(), ArgsOf(std::move(time)),
                  RowKernel(TimestampType(),
                            [unit](int64_t micros) { return TruncateTimestamp(micros, unit); }),
                  Failure::kNever, Bound::Op::kMonotonic);
}

/// Formats by the numeric letters of Java's patterns.
Result<std::string> FormatByPattern(int64_t micros, std::string_view pattern) {
  const absl::CivilSecond time = absl::CivilSecond() + FloorDiv(micros, kMicrosPerSecond);
  const std::map<char, int64_t> fields = {
      {'y', time.year()}, {'M', time.month()},  {'d', time.day()},   {'D', absl::GetYearDay(time)},
      {'H', time.hour()}, {'m', time.minute()}, {'s', time.second()}};
  std::string text;
  bool quoted = false;
  while (!pattern.empty()) {
    const char letter = pattern.front();
    const size_t width = std::min(pattern.size(), pattern.find_first_not_of(letter));
    if (letter == '\'') {
      text.append(width / 2, letter);
      quoted = quoted != (width % 2 == 1);
    } else if (quoted || !absl::ascii_isalpha(letter)) {
      text.append(width, letter);
    } else if (letter == 'S') {
      text += fmt::format("{:06}000", FloorMod(micros, kMicrosPerSecond)).substr(0, width);
    } else if (fields.contains(letter) && (letter != 'M' || width <= 2)) {
      const int64_t value =
          letter == 'y' && width == 2 ? FloorMod(time.year(), 100) : fields.at(letter);
      text += fmt::format("{:0{}}", value, width);
    } else {
      return Error(ErrorCode::kInvalidExpression,
                   "'{}' is not supported in a date pattern; y, M, d, D, H, m, s and S are",
                   pattern.substr(0, width));
    }
    pattern.remove_prefix(width);
  }
  return text;
}

Result<int32_t> MakeDate(int32_t year, int32_t month, int32_t day) {
  const absl::CivilDay date(year, month, day);
  if (date.month() != month || date.day() != day) {
    return Error(ErrorCode::kInvalidExpression, "{}-{}-{} is not a date", year, month, day);
  }
  return InRange<int32_t>(FromCivilDay(date));
}

/// A date plus or minus days, or a date or timestamp plus or minus an interval.
Result<Bound> BindShift(int sign, Args args) {
  if (sign > 0 && (is_interval(args[0].type->id()) || is_integer(args[0].type->id())))
    std::swap(args[0], args[1]);
  if (args[0].type->id() == Type::DATE32 &&
      (is_integer(args[1].type->id()) || args[1].type->id() == Type::NA)) {
    return BindCall(sign > 0 ? "date_add" : "date_sub", std::move(args));
  }
  if (!is_interval(args[1].type->id()) || !args[1].is_literal()) {
    return Error(ErrorCode::kInvalidExpression,
                 "only an INTERVAL, or days for a date, can be added or subtracted; use DATEDIFF "
                 "for the days between dates");
  }
  const auto interval = args[1].value.scalar_as<arrow::MonthDayNanoIntervalScalar>().value;
  const bool stays_date = args[0].type->id() == Type::DATE32 && interval.nanoseconds == 0;
  const TypePtr type = args[0].type->id() == Type::TIMESTAMP ? args[0].type : TimestampType();
  const auto shift = [=](int64_t micros) {
    const __int128 days =
        AddMonths(FloorDiv(micros, kMicrosPerDay), int64_t{sign} * interval.months) +
        (int64_t{sign} * interval.days);
    return InRange<int64_t>((days * kMicrosPerDay) + FloorMod(micros, kMicrosPerDay) +
                            (sign * interval.nanoseconds / 1000));
  };
  ARROW_ASSIGN_OR_RAISE(Bound time, Coerce(std::move(args[0]), type));
  ARROW_ASSIGN_OR_RAISE(
      time, MakeCall(type, ArgsOf(std::move(time)), RowKernel(type, shift), Failure::kPossible));
  return CastTo(std::move(time), stays_date ? arrow::date32() : type);
}

Result<Bound> BindYear(Args args) {
  ARROW_RETURN_NOT_OK(CoerceAll(args, {arrow::date32()}));
  const auto year = [](int32_t days) { return static_cast<int32_t>(ToCivilDay(days).year()); };
  return MakeCall(arrow::int32(), std::move(args), RowKernel(arrow::int32(), year), Failure::kNever,
                  Bound::Op::kMonotonic);
}

void AddFields(FunctionTable& table) {
  const auto of_date = [&](std::string_view names, int32_t (*field)(int32_t)) {
    table.AddByRow(names, {arrow::date32()}, arrow::int32(), field);
  };
  table.Add("year", {1, 1, BindYear});
  of_date("quarter", [](int32_t days) { return (ToCivilDay(days).month() + 2) / 3; });
  of_date("month", [](int32_t days) { return ToCivilDay(days).month(); });
  of_date("day,dayofmonth", [](int32_t days) { return ToCivilDay(days).day(); });
  of_date("dayofyear,doy", [](int32_t days) { return absl::GetYearDay(ToCivilDay(days)); });
  of_date("dayofweek,dow", [](int32_t days) { return ((DaysSinceMonday(days) + 1) % 7) + 1; });
  of_date("weekday", [](int32_t days) { return DaysSinceMonday(days); });
  of_date("weekofyear,week", IsoWeek);

  const auto of_time = [&](std::string_view name, int64_t seconds, int64_t cycle) {
    table.AddByRow(name, {TimestampType()}, arrow::int32(), [=](int64_t micros) {
      return static_cast<int32_t>(FloorMod(FloorDiv(micros, seconds * kMicrosPerSecond), cycle));
    });
  };
  of_time("hour", 3600, 24);
  of_time("minute", 60, 60);
  of_time("second", 1, 60);
}

}  // namespace

void AddDateFunctions(FunctionTable& table) {
  const TypePtr& date = arrow::date32();
  const TypePtr& number = arrow::int32();
  const auto add_cast = [&](std::string_view names, const TypePtr& type) {
    table.Add(names, {1, 1, [type](Args args) { return CastTo(std::move(args[0]), type); }});
  };
  add_cast("to_date,date", date);
  add_cast("to_timestamp,timestamp,timestamp_seconds", TimestampType());
  add_cast("to_timestamp_ntz", TimestampNtzType());
  AddFields(table);
  table.Add("time +", {2, 2, std::bind_front(BindShift, 1)});
  table.Add("time -", {2, 2, std::bind_front(BindShift, -1)});
  table.Add("date_trunc", {2, 2, BindDateTrunc});

  const auto add_checked = [&](std::string_view names, const arrow::DataTypeVector& parameters,
                               const TypePtr& result, int64_t (*function)(int64_t, int64_t)) {
    table.AddByRow(
        names, parameters, result,
        [function](int32_t a, int32_t b) { return InRange<int32_t>(function(a, b)); },
        Failure::kPossible);
  };
  add_checked("date_add,dateadd", {date, number}, date, [](int64_t a, int64_t b) { return a + b; });
  add_checked("date_sub", {date, number}, date, [](int64_t a, int64_t b) { return a - b; });
  add_checked("datediff,date_diff", {date, date}, number,
              [](int64_t a, int64_t b) { return a - b; });
  add_checked("add_months", {date, number}, date, AddMonths);

  table.AddByRow("make_date", {number, number, number}, date, MakeDate, Failure::kPossible);
  table.AddByRow("last_day", {date}, date, [](int32_t days) {
    return static_cast<int32_t>(LastDayOf(absl::CivilMonth(ToCivilDay(days))));
  });
  table.AddByRow("trunc", {date, arrow::utf8()}, date, [](int32_t days, std::string_view unit) {
    return std::optional<int32_t>(TruncateDate(days, absl::AsciiStrToLower(unit)));
  });
  table.AddByRow("date_format", {TimestampType(), arrow::utf8()}, arrow::utf8(), FormatByPattern,
                 Failure::kPossible);
  table.AddByRow("unix_timestamp,unix_seconds", {TimestampType()}, arrow::int64(),
                 [](int64_t micros) { return FloorDiv(micros, kMicrosPerSecond); });
}

}  // namespace ebro
