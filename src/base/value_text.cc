#include "base/value_text.h"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <arrow/api.h>
#include <simdjson.h>

#include "base/arrays.h"
#include "base/datetime.h"

namespace ebro {
namespace {

using arrow::Type;

template <typename Float>
std::string FormatLikeJava(Float value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  const bool plain = value == 0 || (std::abs(value) >= Float(1e-3) && std::abs(value) < Float(1e7));
  std::array<char, 40> buffer{};
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string_view text(buffer.data(),
                              std::to_chars(buffer.begin(), buffer.end(), value, format).ptr);
  const std::string_view digits = text.substr(0, text.find('e'));
  std::string result = fmt::format("{}{}", digits, digits.contains('.') ? "" : ".0");
  if (int exponent = 0; !plain && absl::SimpleAtoi(text.substr(digits.size() + 1), &exponent)) {
    result += fmt::format("E{}", exponent);
  }
  return result;
}

template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (!text.starts_with("+-")) absl::ConsumePrefix(&text, "+");
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<bool> ParseBoolean(std::string_view text) {
  bool value = false;
  if (!absl::SimpleAtob(absl::StripAsciiWhitespace(text), &value)) return std::nullopt;
  return value;
}

template <typename Builder, typename Value>
Result<bool> AppendIfSet(arrow::ArrayBuilder& builder, const std::optional<Value>& value) {
  if (!value) return false;
  ARROW_RETURN_NOT_OK(static_cast<Builder&>(builder).Append(*value));
  return true;
}

template <typename ArrowType>
Result<bool> AppendNumber(arrow::ArrayBuilder& builder, std::string_view text) {
  return AppendIfSet<arrow::NumericBuilder<ArrowType>>(
      builder, ParseNumber<typename ArrowType::c_type>(text));
}

}  // namespace

std::string FormatFloat(double value) { return FormatLikeJava(value); }
std::string FormatFloat(float value) { return FormatLikeJava(value); }

std::string FormatDecimal(const arrow::Decimal128& unscaled, int scale) {
  std::string digits = arrow::Decimal128(arrow::Decimal128::Abs(unscaled)).ToIntegerString();
  if (scale > 0) {
    digits.insert(0, std::max<int64_t>(0, scale + 1 - std::ssize(digits)), '0');
    digits.insert(digits.size() - scale, ".");
  } else if (unscaled != 0) {
    digits.append(-scale, '0');
  }
  return unscaled.IsNegative() ? "-" + digits : digits;
}

std::string FormatValue(const arrow::Array& values, int64_t row) {
  const arrow::ArrayData& data = *values.data();
  switch (values.type_id()) {
    case Type::BOOL:
      return As<arrow::BooleanArray>(values).Value(row) ? "true" : "false";
    case Type::INT32:
      return std::to_string(data.GetValues<int32_t>(1)[row]);
    case Type::INT64:
      return std::to_string(data.GetValues<int64_t>(1)[row]);
    case Type::FLOAT:
      return FormatFloat(data.GetValues<float>(1)[row]);
    case Type::DOUBLE:
      return FormatFloat(data.GetValues<double>(1)[row]);
    case Type::DECIMAL128:
      return FormatDecimal(arrow::Decimal128(As<arrow::Decimal128Array>(values).GetValue(row)),
                           As<arrow::DecimalType>(*data.type).scale());
    case Type::STRING:
    case Type::BINARY:
      return As<arrow::BinaryArray>(values).GetString(row);
    case Type::DATE32:
      return FormatDate(data.GetValues<int32_t>(1)[row]);
    case Type::TIMESTAMP:
      if (As<arrow::TimestampType>(*data.type).unit() != arrow::TimeUnit::MICRO) break;
      return FormatTimestamp(data.GetValues<int64_t>(1)[row], ' ', std::nullopt);
    default:
      break;
  }
  const auto scalar = values.GetScalar(row);
  return scalar.ok() ? (*scalar)->ToString() : "?";
}

std::optional<arrow::Decimal128> ParseDecimal(std::string_view text,
                                              const arrow::DecimalType& type) {
  text = absl::StripAsciiWhitespace(text);
  const bool negative = absl::ConsumePrefix(&text, "-");
  if (!negative) absl::ConsumePrefix(&text, "+");
  int64_t shift = type.scale();
  if (const size_t mark = text.find_first_of("eE"); mark != text.npos) {
    const auto exponent = ParseNumber<int32_t>(text.substr(mark + 1));
    if (!exponent) return std::nullopt;
    shift += *exponent;
    text = text.substr(0, mark);
  }
  std::string digits(text);
  if (const size_t point = digits.find('.'); point != digits.npos) {
    digits.erase(point, 1);
    shift -= static_cast<int64_t>(digits.size() - point);
  }
  if (digits.empty() || !std::ranges::all_of(digits, absl::ascii_isdigit)) return std::nullopt;
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return arrow::Decimal128(0);

  const int64_t kept = std::ssize(digits) + shift;
  if (kept > type.precision()) return std::nullopt;
  arrow::Decimal128 value(0);
  for (int64_t i = 0; i < kept; ++i) {
    value = (value * 10) + (i < std::ssize(digits) ? digits[i] - '0' : 0);
  }
  if (kept >= 0 && kept < std::ssize(digits) && digits[kept] >= '5') value += 1;
  if (!value.FitsInPrecision(type.precision())) return std::nullopt;
  if (negative) value.Negate();
  return value;
}

Result<bool> AppendParsed(arrow::ArrayBuilder& builder, std::string_view text) {
  const TypePtr type = builder.type();
  switch (type->id()) {
    case Type::BOOL:
      return AppendIfSet<arrow::BooleanBuilder>(builder, ParseBoolean(text));
    case Type::INT8:
      return AppendNumber<arrow::Int8Type>(builder, text);
    case Type::INT16:
      return AppendNumber<arrow::Int16Type>(builder, text);
    case Type::INT32:
      return AppendNumber<arrow::Int32Type>(builder, text);
    case Type::INT64:
      return AppendNumber<arrow::Int64Type>(builder, text);
    case Type::FLOAT:
      return AppendNumber<arrow::FloatType>(builder, text);
    case Type::DOUBLE:
      return AppendNumber<arrow::DoubleType>(builder, text);
    case Type::DECIMAL128:
      return AppendIfSet<arrow::Decimal128Builder>(
          builder, ParseDecimal(text, As<arrow::DecimalType>(*type)));
    case Type::STRING:
    case Type::BINARY:
      return AppendIfSet<arrow::BinaryBuilder>(builder, std::optional(text));
    case Type::DATE32:
      return AppendIfSet<arrow::Date32Builder>(builder, ParseDate(text));
    case Type::TIMESTAMP: {
      const bool zoned = !As<arrow::TimestampType>(*type).timezone().empty();
      return AppendIfSet<arrow::TimestampBuilder>(
          builder, ParseTimestamp(text, zoned ? Zone::kApply : Zone::kIgnore));
    }
    default:
      return false;
  }
}

bool IsValidUtf8(std::string_view text) { return simdjson::validate_utf8(text); }

bool IsValidUtf8(const arrow::StringArray& strings) {
  if (strings.length() == 0) return true;
  // One pass over all the bytes settles it, unless they go beyond ASCII.
  const std::span all(strings.raw_data() + strings.value_offset(0), strings.total_values_length());
  uint8_t bits = 0;
#pragma omp simd reduction(| : bits)
  for (size_t i = 0; i < all.size(); ++i) bits |= all[i];  // NOLINT(modernize-loop-convert)
  return bits < 0x80 ||
         std::all_of(
             strings.begin(), strings.end(), [](auto text) { return !text || IsValidUtf8(*text); });
}

std::string_view Utf8Prefix(std::string_view text, int64_t characters) {
  const auto* end = std::ranges::find_if(
      text, [&](char byte) { return StartsCharacter(byte) && characters-- <= 0; });
  return {text.begin(), end};
}

std::string FoldCase(std::string_view name) {
  if (std::ranges::all_of(name, absl::ascii_isascii)) return absl::AsciiStrToLower(name);
  std::string folded;
  while (!name.empty()) {
    utf8proc_int32_t character = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(name.data()),
                                       std::ssize(name), &character);
    if (size < 0) return folded.append(name);
    std::array<uint8_t, 4> bytes{};
    folded.append(bytes.begin(),
                  bytes.begin() + utf8proc_encode_char(utf8proc_tolower(character), bytes.data()));
    name.remove_prefix(size);
  }
  return folded;
}

}  // namespace ebro
