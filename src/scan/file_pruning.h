#pragma once

#include "expr/prune.h"
#include "protocol/file_batch.h"
#include "protocol/partition_values.h"
#include "protocol/table_definition.h"

namespace ebro {

/// A condition on partition columns that follows from one on another column.
struct Implied {
  Bound condition;
  /// If set, the condition is used only for files that have no bounds for this column.
  std::optional<ColumnPath> unless_bounded;
};

using Implication =
    std::function<Result<std::vector<Implied>>(const TableDefinition&, const Bound&)>;

/// The files in which `condition` may hold for some row, by partition values and statistics.
/// The batch needs statistics only if the condition reads a column that is not a partition column.
Result<FileBatch> PruneFiles(const TableDefinition& table, const FileBatch& files,
                             const Bound& condition, std::span<const Implied> implied = {});

/// The files of which partition values and statistics prove that every row meets `condition`.
Result<RowList> WhollyMatching(const TableDefinition& table, const FileBatch& files,
                               const Bound& condition);

/// What the statistics say of a column, as pruning takes them.
Result<Bounds> BoundsOfFiles(const TableDefinition& table, const FileBatch& files,
                             const ColumnPath& column);

/// The partition of each file, in Ebro's own spelling.
Result<std::vector<PartitionKey>> PartitionKeysOf(const TableDefinition& table,
                                                  const FileBatch& files);

/// 0 if the table is not partitioned.
Result<int64_t> CountPartitions(const TableDefinition& table, const FileList& files);

/// The `numRecords` of each file, as int64; null where it is not recorded.
Result<ArrayPtr> RecordCounts(const FileBatch& files);

/// One array for each column of the schema: the partition values of those asked for, else null.
Result<arrow::ArrayVector> PartitionColumns(const TableDefinition& table, const FileBatch& files,
                                            const std::set<int>& wanted);

/// The top-level columns that an expression reads.
std::set<int> TopLevelColumnsOf(const Bound& expr);

}  // namespace ebro
