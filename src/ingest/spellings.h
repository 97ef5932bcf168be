#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// How people and spreadsheets spell numbers, dates and missing values.
namespace ebro {

/// Whether a cell of a column that is not text, such as "NA", means null.
bool MeansNull(std::string_view text);

/// Whether a cell labels a spreadsheet's row of sums.
bool MeansTotal(std::string_view text);

/// Only true and false, in any letter case.
std::optional<bool> ReadTruth(std::string_view text);

struct SpeltNumber {
  std::string_view plain;  // As C++ parses it.
  int whole_digits = 0;
  int fraction_digits = 0;
  int significant_digits = 0;
  bool is_integer = false;
  bool has_exponent = false;
  /// Spelt as codes are, which a number would lose: 007, +34600, 12E3 or 10.100.100.100.
  bool is_code = false;
};

/// Reads a number with `mark` ('.' or ',') before its fraction, and any thousands grouped by the
/// other, a space or an apostrophe. The result may point into `scratch`.
std::optional<SpeltNumber> ReadNumber(std::string_view text, char mark, std::string& scratch);

/// Whether the nearest double gives all of a number's digits back.
bool FitsDouble(const SpeltNumber& number);

enum DateOrder : uint8_t { kDayFirst, kMonthFirst, kYearFirst, kDateOrders };

struct SpeltTime {
  /// Since 1970, as each order would read it; unset where that gives no date.
  std::array<std::optional<int64_t>, kDateOrders> micros;
  bool has_time = false;
  bool has_zone = false;
  bool has_nanoseconds = false;
};

/// Reads 2026-03-04, 04.03.2026, 3/4/26, 4 Mar 2026 or March 4, 2026, each with an optional time.
std::optional<SpeltTime> ReadTime(std::string_view text);

}  // namespace ebro
