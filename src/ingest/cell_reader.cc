#include "ingest/cell_reader.h"

#include <charconv>
#include <cmath>
#include <new>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <arrow/builder.h>
#include <arrow/util/decimal.h>
#include <arrow/util/value_parsing.h>

#include "base/datetime.h"
#include "base/value_text.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::Type;

template <typename Builder, typename Value>
bool AppendIfSet(arrow::ArrayBuilder& builder, const std::optional<Value>& value) {
  if (value) static_cast<Builder&>(builder).UnsafeAppend(*value);
  return value.has_value();
}

template <typename Number, typename... Format>
std::optional<Number> FromChars(std::string_view text, Format... format) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, format...);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// Whether text starts as 12.5 or 0.5 does, and has a point.
bool IsPlainFraction(std::string_view text) {
  return text.starts_with("0.") ||
         (text[0] >= '1' && text[0] <= '9' && std::ranges::find(text, '.') != text.end());
}

/// Unset if it would have to be rounded.
std::optional<arrow::Decimal128> ExactDecimal(std::string_view text,
                                              const arrow::DecimalType& type) {
  const auto value = ParseDecimal(text, type);
  const size_t mark = std::min(text.size(), text.find_first_of("eE"));
  const size_t point = std::min(mark, text.find('.'));
  const size_t last = text.substr(0, mark).find_last_of("123456789");
  if (!value || last == text.npos) return value;
  // The power of ten of the last digit that is not zero.
  const int64_t exponent =
      mark < text.size() ? std::strtol(std::string(text.substr(mark + 1)).c_str(), nullptr, 10) : 0;
  const int64_t place =
      exponent + static_cast<int64_t>(point) - static_cast<int64_t>(last) - (last < point ? 1 : 0);
  return place >= -type.scale() ? value : std::nullopt;
}

void Must(const Status& status) {
  if (!status.ok()) throw std::bad_alloc();
}

}  // namespace

SchemaPtr SchemaOf(const std::vector<ColumnFormat>& formats) {
  arrow::FieldVector fields;
  for (const ColumnFormat& format : formats) {
    if (format.field) fields.push_back(format.field);
  }
  return arrow::schema(std::move(fields));
}

CellReader::CellReader(const ColumnFormat& format, arrow::ArrayBuilder& builder)
    : format_(format), builder_(builder), type_(*format.field->type()) {}

std::optional<SpeltNumber> CellReader::Number(std::string_view text) {
  auto number = ReadNumber(text, format_.decimal_mark.value_or('.'), scratch_);
  if (!number || (format_.inferred && number->is_code)) return std::nullopt;
  if (!format_.decimal_mark && text.find_first_of(".,") != text.npos) return std::nullopt;
  return number;
}

std::optional<int64_t> CellReader::Micros(std::string_view text) const {
  int64_t micros = 0;
  bool has_zone = false;
  const bool wants_zone =
      type_.id() == Type::TIMESTAMP && !As<arrow::TimestampType>(type_).timezone().empty();
  const bool may_have_time = type_.id() == Type::TIMESTAMP || !format_.inferred;
  if (arrow::internal::ParseTimestampISO8601(text.data(), text.size(), arrow::TimeUnit::MICRO,
                                             &micros, &has_zone)) {
    return (wants_zone || !has_zone) && (may_have_time || text.size() == 10) ? std::optional(micros)
                                                                             : std::nullopt;
  }
  const auto time = ReadTime(text);
  if (!time || (time->has_zone && !wants_zone) || (time->has_time && !may_have_time) ||
      (time->has_nanoseconds && !format_.truncates_nanoseconds)) {
    return std::nullopt;
  }
  if (format_.date_order) return time->micros[*format_.date_order];
  return std::ranges::count(time->micros, time->micros[0]) == kDateOrders ? time->micros[0]
                                                                          : std::nullopt;
}

bool CellReader::AppendValue(std::string_view text) {
  switch (type_.id()) {
    case Type::BOOL:
      if (format_.inferred) return AppendIfSet<arrow::BooleanBuilder>(builder_, ReadTruth(text));
      return AppendParsed(builder_, text).ValueOr(false);
    case Type::INT8:
    case Type::INT16:
    case Type::INT32:
    case Type::INT64: {
      if (type_.id() == Type::INT64 && text.front() > '0' &&
          AppendIfSet<arrow::Int64Builder>(builder_, FromChars<int64_t>(text)))
        return true;
      const auto number = Number(text);
      if (!number || (format_.inferred && !number->is_integer)) return false;
      if (number->is_integer) return AppendParsed(builder_, number->plain).ValueOr(false);
      const auto whole = ExactDecimal(number->plain, arrow::Decimal128Type(38, 0));
      return whole && AppendParsed(builder_, whole->ToIntegerString()).ValueOr(false);
    }
    case Type::FLOAT: {
      const auto number = Number(text);
      const auto value = number ? FromChars<float>(number->plain) : std::nullopt;
      return value && (!number->is_integer || *value == FromChars<long double>(number->plain)) &&
             AppendIfSet<arrow::FloatBuilder>(builder_, value);
    }
    case Type::DOUBLE: {
      // A double gives 15 digits back, and a declared column may round a fraction.
      if (format_.decimal_mark == '.' && IsPlainFraction(text) &&
          (!format_.inferred || text.size() <= 16) &&
          AppendIfSet<arrow::DoubleBuilder>(builder_,
                                            FromChars<double>(text, std::chars_format::fixed)))
        return true;
      const auto number = Number(text);
      return number && ((!format_.inferred && !number->is_integer) || FitsDouble(*number)) &&
             AppendIfSet<arrow::DoubleBuilder>(builder_, FromChars<double>(number->plain));
    }
    case Type::DECIMAL128: {
      const auto number = Number(text);
      return number && AppendIfSet<arrow::Decimal128Builder>(
                           builder_, ExactDecimal(number->plain, As<arrow::DecimalType>(type_)));
    }
    case Type::TIMESTAMP:
      return AppendIfSet<arrow::TimestampBuilder>(builder_, Micros(text));
    case Type::DATE32: {
      const auto micros = Micros(text);
      return micros && *micros % kMicrosPerDay == 0 &&
             AppendIfSet<arrow::Date32Builder>(
                 builder_, std::optional(static_cast<int32_t>(*micros / kMicrosPerDay)));
    }
    default:
      return false;
  }
}

// Flattened, because passing the optionals between calls costs more than the parsing.
[[gnu::flatten]] bool CellReader::Append(std::string_view text) {
  if (type_.id() == Type::STRING) {
    Must(static_cast<arrow::StringBuilder&>(builder_).Append(text));
    return true;
  }
  if (type_.id() == Type::BINARY) {
    const bool valid = absl::Base64Unescape(text, &scratch_);
    if (valid) Must(static_cast<arrow::BinaryBuilder&>(builder_).Append(scratch_));
    return valid;
  }
  if (!text.empty() && (text.front() <= ' ' || text.back() <= ' '))
    text = absl::StripAsciiWhitespace(text);
  if (!text.empty() && AppendValue(text)) return true;
  if (!MeansNull(text)) return false;
  Must(builder_.AppendNull());
  return true;
}

Status CellReader::Refusal(std::string_view text) const {
  std::string advice = type_.id() == Type::BINARY ? "; binary values are in base64" : "";
  if (std::string digits; (is_integer(type_) || is_decimal(type_)) && ReadNumber(text, '.', digits))
    advice = "; if that is a right value, widen the column";
  if (const auto time = ReadTime(text); time && is_temporal(type_.id())) {
    if (time->has_nanoseconds)
      advice = "; the option truncate_nanoseconds rounds it down to microseconds";
    if (time->has_zone && !type_.Equals(TimestampType())) advice = ", which has no zone";
    if (advice.empty() && format_.date_order && !time->micros[*format_.date_order])
      advice = " in the order of the column's other dates";
  }
  return Error(ErrorCode::kSchemaMismatch, "'{}' does not fit {}{}", Utf8Prefix(text, 100),
               TypeName(type_), advice);
}

}  // namespace ebro
