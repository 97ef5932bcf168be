#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/arrays.h"
#include "protocol/file_batch.h"
#include "protocol/table_definition.h"

namespace ebro {

/// A partition's values as the log records them, in the order of partitioning.
using PartitionKey = std::vector<std::optional<std::string>>;

/// One value of a partition column for each file, in the column's type.
Result<ArrayPtr> ParsePartitionValues(const TableDefinition& table, int column,
                                      const FileBatch& files);

/// Whether a string or binary is stored as a null partition value.
bool MeansNullPartition(std::string_view text);

/// A value as the log records it. Null and empty are both unset.
Result<std::optional<std::string>> FormatPartitionValue(const arrow::Array& values, int64_t row);

/// The directory for one column's value, such as "day=2026-01-01/".
std::string PartitionDirectory(std::string_view column, const std::optional<std::string>& value);

}  // namespace ebro
