#pragma once

#include <string>
#include <vector>

#include "base/context.h"
#include "protocol/table_definition.h"

namespace ebro {

/// The table's columns, with the columns and nested fields that only `incoming` has added at the
/// end, void given a type, and types widened if the table enables that.
Result<arrow::FieldVector> MergeColumns(const Context& context, const TableDefinition& table,
                                        const arrow::FieldVector& incoming);

/// Fails if widening a top-level column, or something in it, would change what is stored or
/// computed: the values of its partitions, or the results of stored SQL.
Status CheckMayWiden(const Context& context, const TableDefinition& table, int column);

/// One line for each difference, such as "add s.x int". `before` is null for a new table.
std::vector<std::string> DescribeSchemaChanges(const TableDefinition* before,
                                               const TableDefinition& after);

}  // namespace ebro
