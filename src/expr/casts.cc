#include "expr/casts.h"

#include <cmath>

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <arrow/compute/cast.h>
#include <arrow/scalar.h>

#include "base/datetime.h"
#include "base/value_text.h"
#include "expr/kernels.h"
#include "expr/literals.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::Datum;
using arrow::Type;

bool IsExact(const arrow::DataType& type) { return is_integer(type.id()) || is_decimal(type.id()); }
bool IsTime(const arrow::DataType& type) {
  return type.id() == Type::DATE32 || type.id() == Type::TIMESTAMP;
}
int WholeDigits(const arrow::DecimalType& type) { return type.precision() - type.scale(); }

/// Whether Arrow's cast is Spark's, never fails, and keeps the order of values.
bool Widens(const TypePtr& from, const TypePtr& to) {
  if (from->id() == Type::TIMESTAMP) return to->id() == Type::TIMESTAMP;
  if (from->id() == Type::STRING) return to->id() == Type::BINARY;
  if (is_floating(to->id())) return is_integer(from->id()) || is_floating(from->id());
  if (is_integer(to->id())) return is_integer(from->id()) && from->bit_width() <= to->bit_width();
  return is_decimal(to->id()) && IsExact(*from) &&
         AsDecimal(from).scale() <= AsDecimal(to).scale() &&
         WholeDigits(AsDecimal(from)) <= WholeDigits(AsDecimal(to));
}

Kernel ArrowCast(const TypePtr& type) {
  return [type](const std::vector<Datum>& args) {
    return arrow::compute::Cast(args[0], arrow::compute::CastOptions::Unsafe(type));
  };
}

/// The text from which `to` gets the value that the cast should yield.
std::string TextForCast(const arrow::Array& values, int64_t row, const TypePtr& to) {
  std::string text = FormatValue(values, row);
  if (values.type_id() == Type::STRING || !IsNumber(*to)) return text;
  if (values.type_id() == Type::BOOL) return text == "true" ? "1" : "0";
  if (!is_integer(to->id())) return text;
  if (values.type_id() == Type::DOUBLE) {
    return fmt::format("{:.0f}", std::trunc(As<arrow::DoubleArray>(values).Value(row)));
  }
  return text.substr(0, text.find('.'));
}

/// Casts through exact text, which rounds and checks ranges as Spark does.
Kernel TextCast(const TypePtr& to, OnBadValue on_bad_value) {
  return [=](const std::vector<Datum>& args) -> Result<Datum> {
    const ArrayPtr values = args[0].make_array();
    ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(to));
    for (int64_t row = 0; row < values->length(); ++row) {
      if (values->IsValid(row)) {
        ARROW_ASSIGN_OR_RAISE(const bool fits,
                              AppendParsed(*builder, TextForCast(*values, row, to)));
        if (fits) continue;
        if (on_bad_value == OnBadValue::kFail) {
          return Error(ErrorCode::kInvalidExpression, "'{}' cannot be cast to {}",
                       Utf8Prefix(FormatValue(*values, row), 100), TypeName(*to));
        }
      }
      ARROW_RETURN_NOT_OK(builder->AppendNull());
    }
    ARROW_ASSIGN_OR_RAISE(ArrayPtr result, builder->Finish());
    return result;
  };
}

Result<Bound> Monotonic(Bound value, const TypePtr& type, Kernel kernel) {
  return MakeCall(type, ArgsOf(std::move(value)), std::move(kernel), Failure::kNever,
                  Bound::Op::kMonotonic);
}

/// Casts from or to a date or timestamp, other than those with strings. Numbers are seconds.
Result<Bound> CastTime(Bound value, const TypePtr& to, OnBadValue on_bad_value) {
  const auto to_micros = [](__int128 micros) {
    return static_cast<int64_t>(std::clamp<__int128>(micros, INT64_MIN, INT64_MAX));
  };
  if (value.type->id() == Type::DATE32) {
    return Monotonic(std::move(value), to, RowKernel(to, [=](int32_t days) {
                       return to_micros(static_cast<__int128>(days) * kMicrosPerDay);
                     }));
  }
  if (to->id() == Type::DATE32) {
    return Monotonic(std::move(value), to, RowKernel(to, [](int64_t micros) {
                       return static_cast<int32_t>(FloorDiv(micros, kMicrosPerDay));
                     }));
  }
  const TypePtr seconds = arrow::decimal128(19, 6);
  if (to->id() == Type::TIMESTAMP) {
    ARROW_ASSIGN_OR_RAISE(value, CastTo(std::move(value), seconds, on_bad_value));
    return Monotonic(
        std::move(value), to, RowKernel(to, [=](arrow::Decimal128 micros) {
          return to_micros((static_cast<__int128>(micros.high_bits()) << 64) | micros.low_bits());
        }));
  }
  const int64_t unit = is_integer(to->id()) ? kMicrosPerSecond : 1;
  ARROW_ASSIGN_OR_RAISE(
      value, Monotonic(std::move(value), seconds, RowKernel(seconds, [unit](int64_t micros) {
                         return arrow::Decimal128(arrow::Decimal128(FloorDiv(micros, unit)) * unit);
                       })));
  return CastTo(std::move(value), to, on_bad_value);
}

bool CanCast(const arrow::DataType& from, const arrow::DataType& to) {
  if (is_nested(from.id()) || is_nested(to.id()) || is_interval(from.id())) return false;
  if (from.id() == Type::STRING || to.id() == Type::STRING) return true;
  const auto numeric = [](const auto& type) { return IsNumber(type) || type.id() == Type::BOOL; };
  return (numeric(from) && numeric(to)) || (IsTime(from) && IsTime(to)) ||
         (IsNumber(from) && to.id() == Type::TIMESTAMP) ||
         (from.id() == Type::TIMESTAMP && IsNumber(to));
}

Result<TypePtr> CommonNumber(const TypePtr& left, const TypePtr& right) {
  if (is_floating(left->id()) || is_floating(right->id())) return arrow::float64();
  if (is_integer(left->id()) && is_integer(right->id())) {
    return left->bit_width() > right->bit_width() ? left : right;
  }
  const int scale = std::max(AsDecimal(left).scale(), AsDecimal(right).scale());
  const int precision =
      std::max(WholeDigits(AsDecimal(left)), WholeDigits(AsDecimal(right))) + scale;
  return arrow::DecimalType::Make(precision > 38 ? Type::DECIMAL256 : Type::DECIMAL128, precision,
                                  scale);
}

}  // namespace

bool IsNumber(const arrow::DataType& type) { return IsExact(type) || is_floating(type.id()); }

const arrow::DecimalType& AsDecimal(const TypePtr& type) {
  static const std::map<Type::type, TypePtr> for_integers = {
      {Type::INT8, arrow::decimal128(3, 0)},
      {Type::INT16, arrow::decimal128(5, 0)},
      {Type::INT32, arrow::decimal128(10, 0)},
      {Type::INT64, arrow::decimal128(20, 0)}};
  return As<arrow::DecimalType>(is_decimal(type->id()) ? *type : *for_integers.at(type->id()));
}

TypePtr BoundedDecimal(int precision, int scale) {
  constexpr int kLeastScale = 6;
  if (precision <= 38) return arrow::decimal128(precision, scale);
  return arrow::decimal128(38, std::max(38 - (precision - scale), std::min(scale, kLeastScale)));
}

Result<Bound> CastTo(Bound value, const TypePtr& type, OnBadValue on_bad_value) {
  const TypePtr from = value.type;
  if (from->Equals(type)) return value;
  if (from->id() == Type::NA) return Bound::Literal(arrow::MakeNullScalar(type));
  if (from == UuidTextType() && type->id() == Type::BINARY && value.is_literal() &&
      value.value.scalar()->is_valid) {
    std::string bytes;
    if (absl::HexStringToBytes(absl::StrReplaceAll(value.value.scalar()->ToString(), {{"-", ""}}),
                               &bytes))
      return Bound::Literal(std::make_shared<arrow::BinaryScalar>(std::move(bytes)));
  }
  if (!CanCast(*from, *type)) {
    return Error(ErrorCode::kInvalidExpression, "{} cannot be cast to {}", TypeName(*from),
                 TypeName(*type));
  }
  if (Widens(from, type)) return Monotonic(std::move(value), type, ArrowCast(type));
  const bool textual = from->id() == Type::STRING || type->id() == Type::STRING;
  if (!textual && (IsTime(*from) || IsTime(*type)))
    return CastTime(std::move(value), type, on_bad_value);
  if (!textual && (type->id() == Type::BOOL || from->id() == Type::FLOAT)) {
    ARROW_ASSIGN_OR_RAISE(value, CastTo(std::move(value), arrow::float64()));
    if (type->id() == Type::BOOL) return MakeCall(type, ArgsOf(std::move(value)), ArrowCast(type));
  }
  if (is_decimal(from->id()) && type->id() == Type::DOUBLE && AsDecimal(from).precision() <= 15) {
    // Both operands are exact, so the quotient is the nearest double.
    const double unit = std::pow(10.0, AsDecimal(from).scale());
    return Monotonic(std::move(value), type, RowKernel(type, [unit](arrow::Decimal128 unscaled) {
                       return static_cast<double>(static_cast<int64_t>(unscaled.low_bits())) / unit;
                     }));
  }
  return MakeCall(type, ArgsOf(std::move(value)), TextCast(type, on_bad_value),
                  on_bad_value == OnBadValue::kFail ? Failure::kPossible : Failure::kNever);
}

Result<Bound> Coerce(Bound value, const TypePtr& type) {
  const arrow::DataType& from = *value.type;
  const bool allowed = from.Equals(type) || from.id() == Type::NA || from.id() == Type::STRING ||
                       type->id() == Type::STRING || (IsNumber(from) && IsNumber(*type)) ||
                       (IsTime(from) && IsTime(*type));
  if (!allowed) {
    return Error(ErrorCode::kInvalidExpression, "expected {}, not {}", TypeName(*type),
                 TypeName(from));
  }
  return CastTo(std::move(value), type);
}

Result<TypePtr> CommonType(const TypePtr& left, const TypePtr& right) {
  if (left->Equals(right) || right->id() == Type::NA) return left;
  if (left->id() == Type::NA) return right;
  if (IsNumber(*left) && IsNumber(*right)) return CommonNumber(left, right);
  if (IsTime(*left) && IsTime(*right)) {
    return left->Equals(TimestampType()) || right->Equals(TimestampType()) ? TimestampType()
                                                                           : TimestampNtzType();
  }
  const TypePtr& other = left->id() == Type::STRING ? right : left;
  if ((left->id() == Type::STRING || right->id() == Type::STRING) &&
      CanCast(*arrow::utf8(), *other)) {
    if (is_integer(other->id())) return arrow::int64();
    return IsNumber(*other) ? arrow::float64() : other;
  }
  return Error(ErrorCode::kInvalidExpression, "{} and {} do not mix; add a CAST", TypeName(*left),
               TypeName(*right));
}

Result<TypePtr> Unify(std::span<Bound> values) {
  TypePtr type = arrow::null();
  for (const Bound& value : values) {
    ARROW_ASSIGN_OR_RAISE(type, CommonType(type, value.type));
    if (type->id() == Type::DECIMAL256) {
      type = arrow::decimal128(38, std::max(0, 38 - WholeDigits(AsDecimal(type))));
    }
  }
  for (Bound& value : values) {
    ARROW_ASSIGN_OR_RAISE(value, CastTo(std::move(value), type));
  }
  return type;
}

}  // namespace ebro
