#pragma once

#include "base/arrays.h"
#include "ebro/row_changes.h"

// What the SQL of a merge tells of the source's columns, before it can be bound.
namespace ebro {

/// The part of the source's schema that the table may grow by. As in Spark, a new column must be
/// one that the source has, so that a misspelt name stays an error.
arrow::FieldVector AssignedFields(const MergePlan& plan, const arrow::Schema& source,
                                  const arrow::Schema& table);

/// The table's schema, and each of its columns again under the name of any source column that the
/// merge compares or assigns to it. Text files are parsed by this, so that "007" stays what it is.
SchemaPtr WithSourceNames(const MergePlan& plan, const arrow::Schema& table);

}  // namespace ebro
