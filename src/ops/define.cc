#include "ops/define.h"

#include <algorithm>

#include <arrow/type.h>

#include "datafile/statistics.h"
#include "features/clustering.h"
#include "features/column_mapping.h"
#include "features/hooks.h"
#include "features/iceberg_compat.h"
#include "features/row_tracking.h"
#include "protocol/arrow_types.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"
#include "scan/change_feed.h"

namespace ebro {
namespace {

Status CheckColumns(const Context& context, const DefinitionPtr& table) {
  if (std::ssize(table->partition_columns) == table->schema->num_fields()) {
    return Error(ErrorCode::kInvalidArgument,
                 "a table needs a column that is not a partition column");
  }
  for (const char* reserved : {kChangeType, kCommitVersion, kCommitTimestamp}) {
    if (IsActive(*table, "changeDataFeed") && FindField(table->schema->fields(), reserved)) {
      return Error(ErrorCode::kInvalidArgument,
                   "the change data feed needs the name '{}' for itself; rename the column",
                   reserved);
    }
  }
  const auto is_computed = [](const arrow::Field& field) {
    return std::ranges::any_of(std::array{kGenerationKey, kDefaultKey, kIdentityStartKey},
                               [&](auto key) { return !MetadataOf(field, key).is_null(); });
  };
  for (const FieldPtr& column : table->schema->fields()) {
    if (!AnyField(column->type()->fields(), is_computed)) continue;
    return Error(ErrorCode::kInvalidArgument,
                 "a field within '{}' is generated or has a default, which only a column can",
                 column->name());
  }
  ARROW_RETURN_NOT_OK(StatisticsPlan::Make(*table));
  // Whatever stored SQL a write could not obey is refused now.
  Pipeline pipeline(table, arrow::schema(arrow::FieldVector()));
  IdentityMarks marks;
  return AddFeatureStages(context, pipeline, marks);
}

}  // namespace

Result<std::vector<std::string>> ResolvePartitioning(const arrow::Schema& schema,
                                                     const std::vector<std::string>& names) {
  std::vector<std::string> resolved;
  for (const std::string& name : names) {
    ARROW_ASSIGN_OR_RAISE(
        const int column,
        Annotate(RequireColumn(schema, name, ErrorCode::kInvalidArgument), "the partitioning"));
    const arrow::Field& field = *schema.field(column);
    if (is_nested(field.type()->id()) || field.type()->id() == arrow::Type::NA) {
      return Error(ErrorCode::kInvalidArgument, "'{}' is {}, which cannot be a partition column",
                   name, TypeName(*field.type()));
    }
    if (std::ranges::contains(resolved, field.name()))
      return Error(ErrorCode::kInvalidArgument, "partition_by names '{}' twice", name);
    resolved.push_back(field.name());
  }
  return resolved;
}

Result<DefinitionPtr> Settle(const Context& context, const TableDefinition* before, Draft draft,
                             OldFiles old_files) {
  Metadata& metadata = draft.metadata;
  ApplyIcebergDefaults(metadata.properties);
  // New files may give the same columns other physical names.
  if (!draft.cluster_by && before != nullptr && old_files == OldFiles::kGo)
    draft.cluster_by = before->ClusteringNames();
  if (draft.cluster_by && !draft.cluster_by->empty())
    metadata.properties[std::string(property::kFeaturePrefix) + "clustering"] = "supported";
  ARROW_RETURN_NOT_OK(AssignColumnMapping(context, old_files == OldFiles::kStay ? before : nullptr,
                                          draft.columns, metadata.properties));
  const arrow::Schema schema(draft.columns);
  ARROW_RETURN_NOT_OK(ToDeltaSchema(schema));  // For its checks of names and depth.
  const bool same_schema =
      before != nullptr && before->schema->Equals(schema, /*check_metadata=*/true);
  metadata.schema_json = same_schema ? before->metadata.schema_json : SerializeSchema(schema);
  ARROW_ASSIGN_OR_RAISE(metadata.partition_columns,
                        ResolvePartitioning(schema, metadata.partition_columns));
  ARROW_ASSIGN_OR_RAISE(Protocol protocol,
                        RequiredProtocol(before != nullptr ? before->protocol : Protocol(), schema,
                                         metadata.properties));
  ARROW_RETURN_NOT_OK(NameRowIdColumns(context, protocol, schema, metadata.properties));
  ARROW_ASSIGN_OR_RAISE(DefinitionPtr table,
                        TableDefinition::Make(std::move(protocol), std::move(metadata)));
  ARROW_RETURN_NOT_OK(CheckWritable(*table));
  ARROW_ASSIGN_OR_RAISE(table, WithClustering(table, before, draft.cluster_by));
  ARROW_RETURN_NOT_OK(CheckFeatures(before, *table));
  ARROW_RETURN_NOT_OK(CheckColumns(context, table));
  return table;
}

}  // namespace ebro
