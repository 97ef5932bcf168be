#pragma once

#include <span>

#include "expr/bound.h"

// Spark's ANSI casts and its rules for mixing types.
namespace ebro {

enum class OnBadValue : uint8_t { kFail, kNull };

/// CAST, or with `kNull` TRY_CAST.
Result<Bound> CastTo(Bound value, const TypePtr& type, OnBadValue on_bad_value = OnBadValue::kFail);

/// The cast that a function applies unasked to an argument that is not of the type it takes.
Result<Bound> Coerce(Bound value, const TypePtr& type);

/// The type in which two types meet. Decimals stay exact, so it may be a 256-bit decimal.
Result<TypePtr> CommonType(const TypePtr& left, const TypePtr& right);

/// Casts values to their common type, and yields that. It is always a type of Delta.
Result<TypePtr> Unify(std::span<Bound> values);

bool IsNumber(const arrow::DataType& type);

/// The decimal that holds an integer type; a decimal type itself.
const arrow::DecimalType& AsDecimal(const TypePtr& type);

/// The decimal that Spark gives a result that would need this precision and scale.
TypePtr BoundedDecimal(int precision, int scale);

}  // namespace ebro
