#include "ingest/survey.h"

#include <algorithm>
#include <charconv>

#include <absl/strings/ascii.h>
#include <arrow/type.h>

#include "protocol/schema.h"

namespace ebro {
namespace {

void Include(const Survey::Numbers& more, Survey::Numbers& all) {
  all = {.possible = all.possible && more.possible,
         .are_codes = all.are_codes || more.are_codes,
         .are_integers = all.are_integers && more.are_integers,
         .fit_int64 = all.fit_int64 && more.fit_int64,
         .fit_double = all.fit_double && more.fit_double,
         .have_exponents = all.have_exponents || more.have_exponents,
         .whole_digits = std::max(all.whole_digits, more.whole_digits),
         .fraction_digits = std::max(all.fraction_digits, more.fraction_digits)};
}

Survey::Numbers Measure(const std::optional<SpeltNumber>& number) {
  if (!number) return {.possible = false};
  int64_t ignored = 0;
  return {.are_codes = number->is_code,
          .are_integers = number->is_integer,
          .fit_int64 = number->whole_digits < 19 ||
                       std::from_chars(number->plain.begin(), number->plain.end(), ignored).ec ==
                           std::errc(),
          .fit_double = FitsDouble(*number),
          .have_exponents = number->has_exponent,
          .whole_digits = number->whole_digits,
          .fraction_digits = number->fraction_digits};
}

}  // namespace

void Survey::Add(std::string_view text, Origin origin) {
  has_text = true;
  text = absl::StripAsciiWhitespace(text);
  if (origin == Origin::kCell && MeansNull(text)) return;
  if (origin == Origin::kCell && MeansTotal(text)) {
    total_label = text;
    return;
  }
  has_values = true;
  may_be_truths = may_be_truths && origin != Origin::kJsonString && ReadTruth(text);

  std::array<std::string, 2> scratch;
  std::array<std::optional<SpeltNumber>, 2> read;
  for (size_t style = 0; style < numbers.size(); ++style) {
    const bool may = numbers[style].possible && origin != Origin::kJsonString &&
                     (style == 0 || origin == Origin::kCell);
    if (may) read[style] = ReadNumber(text, ".,"[style], scratch[style]);
    Include(Measure(read[style]), numbers[style]);
  }
  if (read[0] && read[1] && read[0]->plain != read[1]->plain && ambiguous_number.empty())
    ambiguous_number = text;

  if (!std::ranges::contains(date_orders, true)) return;
  const SpeltTime time = ReadTime(text).value_or(SpeltTime());
  std::optional<int64_t> reading;
  for (size_t order = 0; order < date_orders.size(); ++order) {
    date_orders[order] = date_orders[order] && time.micros[order];
    if (!date_orders[order]) continue;
    if (reading && reading != time.micros[order] && ambiguous_date.empty()) ambiguous_date = text;
    reading = time.micros[order];
  }
  has_times = has_times || time.has_time;
}

void Survey::Add(const Survey& other) {
  for (const auto flag : {&Survey::has_objects, &Survey::has_arrays, &Survey::has_text,
                          &Survey::has_values, &Survey::has_times}) {
    this->*flag = this->*flag || other.*flag;
  }
  may_be_truths = may_be_truths && other.may_be_truths;
  for (size_t style = 0; style < numbers.size(); ++style)
    Include(other.numbers[style], numbers[style]);
  for (size_t order = 0; order < date_orders.size(); ++order)
    date_orders[order] = date_orders[order] && other.date_orders[order];
  if (ambiguous_number.empty()) ambiguous_number = other.ambiguous_number;
  if (ambiguous_date.empty()) ambiguous_date = other.ambiguous_date;
  if (total_label.empty()) total_label = other.total_label;
  for (const Survey& child : other.children) Child(child.name).Add(child);
}

Survey& Survey::Child(std::string_view child_name) {
  const Survey* found = Find(child_name);
  return found != nullptr ? children[found - children.data()]
                          : children.emplace_back(Survey{.name = std::string(child_name)});
}

const Survey* Survey::Find(std::string_view child_name) const {
  for (size_t step = 0; step < children.size(); ++step) {
    const size_t index = (next_child + step) % children.size();
    if (children[index].name != child_name) continue;
    next_child = index + 1;
    return &children[index];
  }
  return nullptr;
}

TypePtr Survey::FlatType(char mark) const {
  if (has_objects || has_arrays) return arrow::utf8();  // Values of mixed kinds stay JSON.
  if (!has_values) return has_text ? arrow::utf8() : arrow::null();
  if (may_be_truths) return arrow::boolean();
  if (const Numbers& read = numbers[mark == '.' ? 0 : 1]; read.possible && !read.are_codes) {
    if (read.are_integers) return read.fit_int64 ? arrow::int64() : arrow::utf8();
    if (read.fit_double) return arrow::float64();
    const bool fits_decimal =
        !read.have_exponents && read.whole_digits + read.fraction_digits <= 38;
    return fits_decimal ? arrow::decimal128(38, read.fraction_digits) : arrow::utf8();
  }
  if (!std::ranges::contains(date_orders, true)) return arrow::utf8();
  return has_times ? TimestampType() : arrow::date32();
}

}  // namespace ebro
