#pragma once

#include <string>

#include "base/arrays.h"
#include "base/context.h"

// The first stage of every write: from the caller's columns to the table's.
namespace ebro {

/// Whose data it is, which decides the advice in a message.
enum class Statement : uint8_t { kWrite, kRowChange };

/// Fails, listing every difference, if data of this schema could never go into these columns.
Status CheckAssignable(const arrow::Schema& data, const arrow::FieldVector& columns,
                       Statement statement);

/// Gives assignable values a column's type. Matches struct fields by name, fills missing ones with
/// nulls, casts exactly, and enforces NOT NULL on what is nested.
Result<ArrayPtr> Conform(const ArrayPtr& given, const TypePtr& type, const std::string& name,
                         bool truncate_nanoseconds);

/// The same for a caller's column, which may be encoded: its decoded size is charged to the current
/// batch budget before it is expanded.
Result<ArrayPtr> ConformInput(const ArrayPtr& given, const arrow::Field& field,
                              bool truncate_nanoseconds);

/// Gives a batch the Delta types of `schema`, by position, in slices of at most `max_bytes`.
Status ForEachConformedSlice(const Context& context, const arrow::RecordBatch& batch,
                             const SchemaPtr& schema, bool truncate_nanoseconds, int64_t max_bytes,
                             const std::function<Status(const BatchPtr&)>& consume);

Status NullRefused(const std::string& name);

}  // namespace ebro
