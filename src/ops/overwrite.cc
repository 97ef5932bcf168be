#include "ops/overwrite.h"

#include "ops/delete_update.h"
#include "protocol/partition_values.h"
#include "scan/scanner.h"

namespace ebro {
namespace {

Result<FileBatch> InPartitions(const TableDefinition& table, const FileBatch& files,
                               const std::set<PartitionKey>& partitions) {
  ARROW_ASSIGN_OR_RAISE(const auto keys, PartitionKeysOf(table, files));
  RowList chosen;
  for (uint32_t row = 0; row < files.size(); ++row) {
    if (partitions.contains(keys[row])) chosen.push_back(row);
  }
  return files.Take(chosen);
}

}  // namespace

Result<Outcome> RemoveReplacedRows(const Context& context, const Snapshot& base,
                                   const WritePlan& plan, const DefinitionPtr& table,
                                   const std::set<PartitionKey>& partitions) {
  if (plan.replace_where)
    return DeleteRows(context, base, table, *plan.replace_where, plan.dry_run);
  ARROW_ASSIGN_OR_RAISE(ScanPlan doomed,
                        ScanPlan::Make(context, base, base.table(), std::nullopt, Detail::kAll));
  if (plan.dynamic_partitions && !table->partition_columns.empty()) {
    for (FileBatch& files : doomed.files)
      ARROW_RETURN_NOT_OK(InPartitions(*table, files, partitions).Value(&files));
  }
  Outcome removal{.changes = {.removes = ListFiles(doomed.files)},
                  .reads = {.conditions = {AllOf({})}}};
  ARROW_ASSIGN_OR_RAISE(removal.report.rows_deleted, CountRows(context, std::move(doomed)));
  removal.changes.metrics = {{"numRemovedFiles", std::ssize(removal.changes.removes)},
                             {"numDeletedRows", removal.report.rows_deleted}};
  return removal;
}

}  // namespace ebro
