#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <arrow/type_fwd.h>

#include "ebro/error.h"
#include "ebro/export.h"
#include "ebro/options.h"

namespace EBRO_EXPORT ebro {

/// Parses a time as Spark SQL does, such as "2026-03-01 12:00:00+01:00". No zone means UTC.
Result<Timestamp> ParseTime(std::string_view text);

/// The same where a guess could cost data: a time without a zone is an error.
Result<Timestamp> ParseZonedTime(std::string_view text);

/// Parses a type in Spark SQL, such as "array<decimal(10,2)>".
Result<std::shared_ptr<arrow::DataType>> ParseType(std::string_view text);

/// A non-null value of a table as exact text: times in ISO 8601, binaries in base64, nested
/// values in JSON.
std::string ValueToText(const arrow::Array& values, int64_t row);

/// A table's rows as JSON objects, one to a line.
std::string ToJsonLines(const arrow::RecordBatch& batch);

/// Such as "1 file" and "2,000 files". By default the plural has an "s" more.
std::string Counted(int64_t count, std::string_view one, std::string_view many = "");

/// Text that a terminal shows as it is: control characters, those that reverse the direction of
/// writing, and bytes that are not UTF-8 become escapes such as `\x1b`. Messages and reports are
/// like this already.
std::string Printable(std::string_view text);

/// Text as a JSON string.
std::string ToJsonString(std::string_view text);

/// A column's type in Spark SQL, such as "array<decimal(10,2)>".
std::string TypeToText(const arrow::DataType& type);

}  // namespace EBRO_EXPORT ebro
