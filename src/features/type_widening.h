#pragma once

#include <string>

#include "protocol/table_definition.h"

namespace ebro {

/// Whether the protocol lets a column of a table change from one type to the other.
bool CanWiden(const TableDefinition& table, const arrow::DataType& from, const arrow::DataType& to);

/// Notes a change in the metadata of the nearest struct field. `path` leads from that field into
/// its lists and maps, and is empty for the field itself.
FieldPtr RecordTypeChange(const FieldPtr& field, const std::string& path,
                          const arrow::DataType& from, const arrow::DataType& to);

}  // namespace ebro
