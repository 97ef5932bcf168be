#include "features/clustering.h"

#include <algorithm>

#include <arrow/type.h>

#include "datafile/statistics.h"
#include "expr/ast.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

/// Spark clusters only by what the table's own settings give bounds for.
Status CheckStatistics(const TableDefinition& unclustered, const Clustering& clustering) {
  ARROW_ASSIGN_OR_RAISE(const StatisticsPlan plan, StatisticsPlan::Make(unclustered));
  for (const auto& names : clustering) {
    const auto column = std::ranges::find(plan.columns, names, &StatisticsPlan::Column::names);
    if (column != plan.columns.end() && HasBounds(*column->type)) continue;
    return Error(ErrorCode::kInvalidArgument,
                 "the table cannot be clustered by '{}', as the log has no bounds for it; it must "
                 "be a number, string, date or time, within {} or {}",
                 unclustered.NameOf(*unclustered.FindPhysical(names)), property::kIndexedColumns,
                 property::kStatsColumns);
  }
  return Status::OK();
}

}  // namespace

Result<std::vector<ColumnPath>> ResolveOrder(const TableDefinition& table,
                                             const std::vector<std::string>& names) {
  std::vector<ColumnPath> paths;
  for (const std::string& name : names) {
    ARROW_ASSIGN_OR_RAISE(ColumnPath path, ResolvePath(name, *table.schema));
    const TypePtr type = FieldsAlong(*table.schema, path).back()->type();
    const auto refuse = [&](std::string_view what) {
      return Error(ErrorCode::kInvalidArgument, "rows cannot be ordered by '{}', as it is {}", name,
                   what);
    };
    if (table.IsPartitionColumn(path[0])) return refuse("a partition column");
    if (is_nested(type->id()) || type->id() == arrow::Type::NA) return refuse(TypeName(*type));
    if (std::ranges::contains(paths, path)) return refuse("named twice");
    paths.push_back(std::move(path));
  }
  return paths;
}

Result<Clustering> ResolveClustering(const TableDefinition& table,
                                     const std::vector<std::string>& names) {
  constexpr size_t kMostColumns = 4;
  if (names.size() > kMostColumns)
    return Error(ErrorCode::kInvalidArgument, "a table is clustered by at most {} columns",
                 kMostColumns);
  ARROW_ASSIGN_OR_RAISE(const auto paths, Annotate(ResolveOrder(table, names), "the clustering"));
  Clustering clustering;
  for (const ColumnPath& path : paths) clustering.push_back(table.PhysicalNames(path));
  return clustering;
}

Result<DefinitionPtr> WithClustering(const DefinitionPtr& table, const TableDefinition* before,
                                     const std::optional<std::vector<std::string>>& names) {
  if (!Supports(table->protocol, "clustering")) return table;
  if (!table->partition_columns.empty()) {
    return Error(ErrorCode::kInvalidArgument,
                 "a table cannot be both partitioned and clustered; choose one, or optimize with "
                 "a Z-order within the partitions");
  }
  auto clustered = std::make_shared<TableDefinition>(*table);
  if (names) {
    ARROW_ASSIGN_OR_RAISE(clustered->clustering, ResolveClustering(*table, *names));
    ARROW_RETURN_NOT_OK(CheckStatistics(*table, clustered->clustering));
  } else if (before != nullptr) {
    clustered->clustering = before->clustering;
    for (const ColumnPath& path : before->ClusteringColumns()) {
      if (table->FindPhysical(before->PhysicalNames(path))) continue;
      return Error(ErrorCode::kInvalidArgument,
                   "the table is clustered by '{}'; cluster it by other columns first",
                   before->NameOf(path));
    }
  }
  return clustered;
}

}  // namespace ebro
