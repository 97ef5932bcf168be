#include "expr/literals.h"

#include <algorithm>
#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <arrow/api.h>
#include <arrow/compute/cast.h>
#include <arrow/extension/uuid.h>
#include <arrow/util/endian.h>

#include "base/byte_buffer.h"
#include "base/context.h"
#include "base/datetime.h"
#include "base/value_text.h"
#include "protocol/arrow_types.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

ScalarPtr DecimalLiteral(std::string_view text) {
  arrow::Decimal128 ignored;
  int precision = 0;
  int scale = 0;
  if (!arrow::Decimal128::FromString(text, &ignored, &precision, &scale).ok()) return nullptr;
  precision = std::max({precision, scale, 1});
  return precision > 38 ? nullptr : TypedLiteral(arrow::decimal128(precision, scale), text);
}

bool IsUuid(const arrow::DataType& type) { return type.Equals(arrow::extension::uuid()); }

Result<ArrayPtr> UuidsAsText(const arrow::Array& uuids) {
  arrow::StringBuilder texts;
  for (const auto bytes :
       As<arrow::FixedSizeBinaryArray>(*As<arrow::ExtensionArray>(uuids).storage())) {
    const auto half = [&](int at) {
      return arrow::bit_util::FromBigEndian(
          Load<uint64_t>(reinterpret_cast<const uint8_t*>(bytes->data()) + at));
    };
    ARROW_RETURN_NOT_OK(bytes ? texts.Append(FormatUuid(half(0), half(8))) : texts.AppendNull());
  }
  return texts.Finish().Map([](const ArrayPtr& it) { return Relabel(*it, UuidTextType()); });
}

}  // namespace

const TypePtr& UuidTextType() {
  static const auto* type = new TypePtr(std::make_shared<arrow::StringType>());
  return *type;
}

ScalarPtr TypedLiteral(const TypePtr& type, std::string_view text) {
  const auto parse = [&]() -> Result<ScalarPtr> {
    ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(type));
    ARROW_RETURN_NOT_OK(AppendParsed(*builder, text));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, builder->Finish());
    return values->GetScalar(0);
  };
  return parse().ValueOr(nullptr);
}

ScalarPtr NumberLiteral(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  text = lower;
  if (absl::ConsumeSuffix(&text, "bd")) return DecimalLiteral(text);
  static const std::map<char, TypePtr> by_suffix = {{'y', arrow::int8()},
                                                    {'s', arrow::int16()},
                                                    {'l', arrow::int64()},
                                                    {'f', arrow::float32()},
                                                    {'d', arrow::float64()}};
  if (const auto suffix = by_suffix.find(text.back()); suffix != by_suffix.end()) {
    return TypedLiteral(suffix->second, text.substr(0, text.size() - 1));
  }
  if (text.contains('e')) return TypedLiteral(arrow::float64(), text);
  if (int64_t whole = 0; absl::SimpleAtoi(text, &whole)) {
    if (!std::in_range<int32_t>(whole)) return arrow::MakeScalar(whole);
    return arrow::MakeScalar(static_cast<int32_t>(whole));
  }
  return DecimalLiteral(text);
}

ScalarPtr IntervalLiteral(std::string_view text) {
  static const std::map<std::string_view, std::pair<int64_t, int64_t>> months_and_micros = {
      {"year", {12, 0}},
      {"month", {1, 0}},
      {"week", {0, 7 * kMicrosPerDay}},
      {"day", {0, kMicrosPerDay}},
      {"hour", {0, 3600 * kMicrosPerSecond}},
      {"minute", {0, 60 * kMicrosPerSecond}},
      {"second", {0, kMicrosPerSecond}},
      {"millisecond", {0, 1000}},
      {"microsecond", {0, 1}}};
  const std::vector<std::string> words =
      absl::StrSplit(absl::AsciiStrToLower(text), ' ', absl::SkipEmpty());
  if (words.empty() || words.size() % 2 != 0) return nullptr;
  __int128 months = 0;
  __int128 micros = 0;
  for (size_t i = 0; i < words.size(); i += 2) {
    const auto unit = months_and_micros.find(absl::StripSuffix(words[i + 1], "s"));
    int64_t amount = 0;
    if (unit == months_and_micros.end() || !absl::SimpleAtoi(words[i], &amount)) return nullptr;
    months += static_cast<__int128>(amount) * unit->second.first;
    micros += static_cast<__int128>(amount) * unit->second.second;
  }
  if (months != static_cast<int32_t>(months) || micros != static_cast<int64_t>(micros))
    return nullptr;
  return std::make_shared<arrow::MonthDayNanoIntervalScalar>(
      arrow::MonthDayNanoIntervalType::MonthDayNanos{
          static_cast<int32_t>(months), static_cast<int32_t>(micros / kMicrosPerDay),
          static_cast<int64_t>(micros % kMicrosPerDay) * 1000});
}

Result<ScalarPtr> ToSqlValue(const ScalarPtr& value) {
  if (!value) return Error(ErrorCode::kInvalidArgument, "a value is a null pointer");
  if (IsUuid(*value->type)) {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr one, arrow::MakeArrayFromScalar(*value, 1));
    ARROW_RETURN_NOT_OK(UuidsAsText(*one).Value(&one));
    return one->GetScalar(0);
  }
  if (const auto* list = dynamic_cast<const arrow::ListScalar*>(value.get());
      list != nullptr && list->is_valid && IsUuid(*list->value->type())) {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr texts, UuidsAsText(*list->value));
    return std::make_shared<arrow::ListScalar>(std::move(texts));
  }
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, ToDeltaType(value->type, "a value in the filter"));
  if (type->Equals(value->type)) return value;
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum cast, arrow::compute::Cast(value, type));
  return cast.scalar();
}

}  // namespace ebro
