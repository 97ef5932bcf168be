#include "ops/write_definition.h"

#include <algorithm>

#include <absl/strings/match.h>
#include <arrow/type.h>
#include <fmt/ranges.h>

#include "features/clustering.h"
#include "features/iceberg_compat.h"
#include "ops/define.h"
#include "ops/schema_evolution.h"
#include "protocol/arrow_types.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

Status CheckSameLayout(const TableDefinition& table, const WritePlan& plan) {
  if (plan.cluster_by) {
    ARROW_ASSIGN_OR_RAISE(const Clustering asked, ResolveClustering(table, *plan.cluster_by));
    if (asked != table.clustering) {
      return Error(ErrorCode::kInvalidArgument,
                   "the table is clustered by [{}], not [{}]; leave cluster_by out, or alter it",
                   fmt::join(table.ClusteringNames(), ", "), fmt::join(*plan.cluster_by, ", "));
    }
  }
  if (!plan.partition_by) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto asked, ResolvePartitioning(*table.schema, *plan.partition_by));
  ARROW_ASSIGN_OR_RAISE(const auto actual,
                        ResolvePartitioning(*table.schema, table.metadata.partition_columns));
  if (asked == actual) return Status::OK();
  return Error(ErrorCode::kInvalidArgument,
               "the table is partitioned by [{}], not [{}]; leave partition_by out, or overwrite "
               "with the schema mode 'overwrite'",
               fmt::join(actual, ", "), fmt::join(asked, ", "));
}

Status CheckSameSettings(const TableDefinition& table, const WritePlan& plan) {
  constexpr std::string_view kAdvice = "a write does not change that; alter or replace the table";
  if (plan.description && plan.description != table.metadata.description) {
    return Error(ErrorCode::kInvalidArgument, "the table has another description, and {}", kAdvice);
  }
  Properties asked = plan.table_properties;
  std::erase_if(asked, [&](const auto& entry) {
    return TextProperty(table.properties(), entry.first) == entry.second;
  });
  if (asked.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(asked, NormalizeProperties(asked));
  ARROW_ASSIGN_OR_RAISE(const Protocol needed,
                        RequiredProtocol(table.protocol, arrow::Schema({}), asked));
  for (const auto& [key, value] : asked) {
    const auto actual = TextProperty(table.properties(), key);
    if (actual && key.starts_with("delta.") && !key.starts_with(property::kConstraintPrefix) &&
        absl::EqualsIgnoreCase(*actual, value))
      continue;
    return Error(ErrorCode::kInvalidArgument, "the table's property {} is {}, not '{}', and {}",
                 key, actual ? "'" + *actual + "'" : "unset", value, kAdvice);
  }
  if (needed == table.protocol) return Status::OK();
  return Error(ErrorCode::kInvalidArgument,
               "the properties ask for a protocol that the table lacks, and {}", kAdvice);
}

/// A new table, or one in the place of `before`.
Result<DefinitionPtr> DefineAnew(const Context& context, const TableDefinition* before,
                                 const arrow::Schema& data, const WritePlan& plan) {
  Draft draft{{.id = context.NewUuid(),
               .description = plan.description,
               .partition_columns = plan.partition_by.value_or(std::vector<std::string>()),
               .created_time_ms = context.clock().NowMs()},
              data.fields(),
              plan.cluster_by.value_or(std::vector<std::string>())};
  Properties& properties = draft.metadata.properties;
  ARROW_ASSIGN_OR_RAISE(properties, NormalizeProperties(plan.table_properties));
  const bool is_managed = before != nullptr && Supports(before->protocol, kCatalogManaged);
  if (is_managed) draft.metadata.id = before->metadata.id;
  for (const auto& [key, value] : before != nullptr ? before->properties() : Properties()) {
    const bool is_for_catalog = key.starts_with("io.unitycatalog.") ||
                                key == property::kInCommitTimestamps ||
                                key == property::kStatsAsJson || key == property::kStatsAsStruct;
    const bool carried = key == property::kDeletionVectors || key == property::kCheckpointPolicy ||
                         key == property::kRowTracking;
    if (carried || (is_managed && is_for_catalog) || IsInternalProperty(key))
      properties.emplace(key, value);
  }
  ApplyIcebergDefaults(properties);
  if (!properties.contains(std::string(property::kColumnMapping)))
    properties.erase(std::string(property::kMaxColumnId));
  return Settle(context, before, std::move(draft), OldFiles::kGo);
}

}  // namespace

Result<DefinitionPtr> DefineForWrite(const Context& context, const DefinitionPtr& before,
                                     const arrow::Schema& data, const WritePlan& plan) {
  if (before) ARROW_RETURN_NOT_OK(CheckWritable(*before));
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr incoming, ToDeltaSchema(data));
  if (!before || plan.mode == WriteMode::kReplace)
    return DefineAnew(context, before.get(), *incoming, plan);
  ARROW_RETURN_NOT_OK(CheckSameSettings(*before, plan));
  Draft draft = Draft::Of(*before);
  if (plan.mode == WriteMode::kOverwriteWithSchema) {
    draft.columns = incoming->fields();
    std::ranges::transform(draft.columns, draft.columns.begin(), WithNullableFields);
    draft.metadata.partition_columns = plan.partition_by.value_or(std::vector<std::string>());
    draft.cluster_by = plan.cluster_by;
    return Settle(context, before.get(), std::move(draft), OldFiles::kGo);
  }
  ARROW_RETURN_NOT_OK(CheckSameLayout(*before, plan));
  if (!plan.merge_schema) return before;
  arrow::FieldVector additions = incoming->fields();
  std::ranges::transform(additions, additions.begin(), WithNullableFields);
  ARROW_ASSIGN_OR_RAISE(draft.columns, MergeColumns(context, *before, additions));
  if (before->schema->Equals(arrow::Schema(draft.columns))) return before;
  return Settle(context, before.get(), std::move(draft), OldFiles::kStay);
}

}  // namespace ebro
