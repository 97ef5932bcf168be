#include "write/exact_cast.h"

#include <arrow/api.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/cast.h>

#include "base/byte_buffer.h"
#include "base/value_text.h"
#include "expr/casts.h"
#include "protocol/arrow_types.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

namespace compute = arrow::compute;
using arrow::Type;

bool CrossesBases(const arrow::DataType& from, const arrow::DataType& to) {
  return (is_decimal(from.id()) && is_floating(to.id())) ||
         (is_floating(from.id()) && is_decimal(to.id()));
}

/// Arrow's casts between decimals and floats miss the nearest value, so those are SQL's.
Result<ArrayPtr> NearestCast(const ArrayPtr& values, const TypePtr& type) {
  if (CrossesBases(*values->type(), *type)) {
    ARROW_ASSIGN_OR_RAISE(const Bound cast,
                          CastTo(Bound::Column(0, values->type()), type, OnBadValue::kNull));
    return Evaluate(cast, {values}, values->length());
  }
  compute::CastOptions options = compute::CastOptions::Safe();
  options.allow_float_truncate = is_floating(type->id());
  return compute::Cast(*values, type, options);
}

/// Arrow's own checks miss rounding to a float or a date, and refuse large integers that a double
/// does hold. For those the test is whether the values come back.
Result<ArrayPtr> CheckedCast(ArrayPtr values, const TypePtr& type) {
  if (CrossesBases(*values->type(), *type)) {
    ARROW_ASSIGN_OR_RAISE(const TypePtr own, ToDeltaType(values->type(), ""));
    ARROW_ASSIGN_OR_RAISE(values, compute::Cast(*values, own));
  }
  if (is_integer(values->type_id()) && is_decimal(type->id())) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr wide, compute::Cast(*values, arrow::decimal128(38, 0)));
    return compute::Cast(*wide, type);
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr cast, NearestCast(values, type));
  if (!is_floating(values->type_id()) && !is_floating(type->id()) && type->id() != Type::DATE32)
    return cast;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr back, NearestCast(cast, values->type()));
  if (!back->Equals(*values, arrow::EqualOptions().nans_equal(true)))
    return Status::Invalid("changed");
  return cast;
}

/// Several times as quick as Arrow's check, but it looks at what nulls hide too.
bool AllSlotsFit(const arrow::Decimal128Array& decimals) {
  const arrow::Decimal128 most =
      arrow::Decimal128::GetMaxValue(As<arrow::DecimalType>(*decimals.type()).precision());
  const auto bound = Load<unsigned __int128>(most.native_endian_bytes());
  bool fit = true;
  for (int64_t row = 0; row < decimals.length(); ++row)
    fit &=
        Load<unsigned __int128>(decimals.raw_values() + (row * sizeof bound)) + bound <= 2 * bound;
  return fit;
}

/// Fails with Arrow's `Invalid` if a value would change.
Result<ArrayPtr> TryCast(const ArrayPtr& values, const TypePtr& type) {
  ArrayPtr cast = values;
  if (!values->type()->Equals(type)) {
    if (is_large_binary_like(values->type_id())) {
      // A slice may be small and yet lie past what 32-bit offsets reach.
      ARROW_ASSIGN_OR_RAISE(cast, arrow::Concatenate({values}));
    }
    ARROW_ASSIGN_OR_RAISE(cast, CheckedCast(cast, type));
  }
  // Arrays may hold what their type forbids: too many digits, or text that is not UTF-8.
  if (type->id() == Type::DECIMAL128 && !AllSlotsFit(As<arrow::Decimal128Array>(*cast)))
    ARROW_RETURN_NOT_OK(cast->ValidateFull());
  if (type->id() == Type::STRING && !IsValidUtf8(As<arrow::StringArray>(*cast)))
    return Status::Invalid("not UTF-8");
  return cast;
}

ArrayPtr FirstBadValue(ArrayPtr values, const TypePtr& type) {
  while (values->length() > 1) {
    const ArrayPtr front = values->Slice(0, values->length() / 2);
    values = TryCast(front, type).ok() ? values->Slice(front->length()) : front;
  }
  return values;
}

}  // namespace

bool MayCastExactly(const arrow::DataType& from, const arrow::DataType& to) {
  if (from.id() == Type::NA || from.Equals(to) || (IsNumber(from) && IsNumber(to))) return true;
  if (is_binary_like(from.id())) return is_binary_like(to.id());
  // A time without a zone means UTC, but an instant has no one local time.
  const auto is_time = [](const arrow::DataType& type) {
    return type.id() == Type::DATE32 || type.id() == Type::TIMESTAMP;
  };
  return is_time(from) && is_time(to) && !from.Equals(TimestampType());
}

Result<ArrayPtr> CastExactly(const ArrayPtr& values, const TypePtr& type,
                             const std::string& column) {
  Result<ArrayPtr> cast = TryCast(values, type);
  if (cast.ok()) return cast;
  if (!cast.status().IsInvalid())
    return Annotate(std::move(cast), fmt::format("column '{}'", column));
  const ArrayPtr bad = FirstBadValue(values, type);
  if (type->id() == Type::STRING) {
    return Error(ErrorCode::kSchemaMismatch,
                 "column '{}' has a value that is not valid UTF-8; store it as binary", column);
  }
  return Error(ErrorCode::kSchemaMismatch,
               "column '{}' is {}, which cannot hold the value {} exactly; {}", column,
               TypeName(*type), FormatValue(*bad, 0),
               HasNanoseconds(*bad->type()) && type->id() == Type::TIMESTAMP
                   ? "the option truncate_nanoseconds rounds it down to microseconds"
                   : "convert or round it first");
}

}  // namespace ebro
