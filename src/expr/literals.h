#pragma once

#include <cstdint>
#include <string_view>

#include "expr/ast.h"

// The values of SQL literals. Each is null if the text is not valid.
namespace ebro {

/// Types a number as Spark does: 1, 1L, 1.5 (a decimal), 1.5e0 and 1.5D (doubles), 1.5F, 1BD.
ScalarPtr NumberLiteral(std::string_view text);

/// As in `DATE '2026-01-31'`.
ScalarPtr TypedLiteral(const TypePtr& type, std::string_view text);

/// As in `INTERVAL '1 day 2 hours'`. Its type is Arrow's month-day-nano interval.
ScalarPtr IntervalLiteral(std::string_view text);

/// A value from a caller in the SQL type that holds it exactly, such as int64 for a uint32.
Result<ScalarPtr> ToSqlValue(const ScalarPtr& value);

/// A UUID becomes text, of this very instance of the type. Beside binary it stands for its bytes.
const TypePtr& UuidTextType();

}  // namespace ebro
