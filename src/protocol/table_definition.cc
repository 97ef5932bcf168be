#include "protocol/table_definition.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <arrow/type.h>

#include "base/json_writer.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

Result<ColumnMapping> MappingOf(const Protocol& protocol, const Properties& properties) {
  const std::string mode = ChoiceProperty(properties, property::kColumnMapping);
  if (mode.empty() || mode == "none" || !Supports(protocol, "columnMapping")) {
    return ColumnMapping::kNone;
  }
  if (mode == "name") return ColumnMapping::kName;
  if (mode == "id") return ColumnMapping::kId;
  return Error(ErrorCode::kUnsupportedFeature, "the column mapping mode '{}' is unknown", mode);
}

/// `nested_ids` has the ids for the lists and maps of the nearest struct field, by their paths.
FieldPtr ToPhysical(const TableDefinition& table, const FieldPtr& field, const Json& id,
                    const Json& nested_ids, const std::string& path) {
  arrow::FieldVector children = ChildrenOf(*field->type());
  for (FieldPtr& child : children) {
    if (IsStruct(*field->type())) {
      const std::string name = table.PhysicalName(*child);
      child = ToPhysical(table, child, MetadataOf(*child, kColumnIdKey),
                         MetadataOf(*child, kNestedIdsKey), name)
                  ->WithName(name);
    } else {
      const std::string inner = path + "." + child->name();
      child = ToPhysical(table, child, nested_ids[inner], nested_ids, inner);
    }
  }
  FieldPtr physical = WithChildren(field, children)->RemoveMetadata();
  if (IsVariant(*field->type())) {
    const arrow::FieldVector& parts = VariantType()->fields();
    physical = physical->WithType(
        arrow::struct_({parts[0]->WithNullable(false), parts[1]->WithNullable(false)}));
  }
  const bool has_id = table.mapping != ColumnMapping::kNone && id.integer();
  return has_id ? WithMetadata(physical, "PARQUET:field_id", id.text()) : physical;
}

}  // namespace

Clustering ParseClustering(std::string_view configuration) {
  Clustering clustering;
  const Json json = Json::Parse(configuration).ValueOr(Json());
  // Spark writes a list of names for each column, and the protocol's example one name.
  for (const Json& column : json["clusteringColumns"].children())
    clustering.push_back(column.is_array() ? column.strings() : std::vector{column.text()});
  return clustering;
}

std::string SerializeClustering(const Clustering& clustering) {
  return JsonWriter().BeginObject().Field("clusteringColumns", clustering).EndObject().Finish();
}

Result<DefinitionPtr> TableDefinition::Make(Protocol protocol, Metadata metadata,
                                            Clustering clustering) {
  ARROW_RETURN_NOT_OK(CheckReadable(protocol));
  auto table = std::make_shared<TableDefinition>();
  ARROW_ASSIGN_OR_RAISE(table->schema, Annotate(ParseSchema(metadata.schema_json), "the schema"));
  arrow::FieldVector row_fields = table->schema->fields();
  std::ranges::transform(row_fields, row_fields.begin(), WithoutMetadata);
  table->row_schema = arrow::schema(std::move(row_fields));
  for (const std::string& name : metadata.partition_columns) {
    const auto column = FindField(table->schema->fields(), name);
    if (!column) {
      return Error(ErrorCode::kCorruptTable, "the partition column '{}' is not in the schema",
                   name);
    }
    table->partition_columns.push_back(*column);
  }
  ARROW_ASSIGN_OR_RAISE(table->mapping, MappingOf(protocol, metadata.properties));
  if (Supports(protocol, "clustering")) table->clustering = std::move(clustering);
  table->protocol = std::move(protocol);
  table->metadata = std::move(metadata);
  return table;
}

std::shared_ptr<TableDefinition> TableDefinition::WithColumns(
    const arrow::FieldVector& more) const {
  auto wider = std::make_shared<TableDefinition>(*this);
  for (SchemaPtr* columns : {&wider->schema, &wider->row_schema}) {
    arrow::FieldVector fields = (*columns)->fields();
    fields.insert(fields.end(), more.begin(), more.end());
    *columns = arrow::schema(std::move(fields));
  }
  return wider;
}

bool TableDefinition::IsPartitionColumn(int column) const {
  return std::ranges::contains(partition_columns, column);
}

SchemaPtr TableDefinition::PhysicalSchema() const {
  return arrow::schema(
      ToPhysical(*this, arrow::field("", arrow::struct_(schema->fields())), {}, {}, "")
          ->type()
          ->fields());
}

SchemaPtr TableDefinition::FileSchema() const {
  const bool materializes = IsActive(*this, "materializePartitionColumns") ||
                            IsActive(*this, "icebergCompatV1") ||
                            IsActive(*this, "icebergCompatV2") ||
                            BooleanProperty(properties(), property::kPartitionsInFiles);
  if (!materializes) return DataSchema();
  arrow::FieldVector fields = DataSchema()->fields();
  const SchemaPtr physical = PhysicalSchema();
  for (const int column : partition_columns) fields.push_back(physical->field(column));
  return arrow::schema(std::move(fields));
}

SchemaPtr TableDefinition::DataSchema() const {
  const SchemaPtr physical = PhysicalSchema();
  const auto is_void = [](const FieldPtr& field) { return field->type()->id() == arrow::Type::NA; };
  arrow::FieldVector fields;
  for (int i = 0; i < schema->num_fields(); ++i) {
    if (IsPartitionColumn(i) || is_void(schema->field(i))) continue;
    fields.push_back(MapFields(physical->field(i), [&](const FieldPtr& field) {
      if (!IsStruct(*field->type())) return field;
      arrow::FieldVector kept = field->type()->fields();
      std::erase_if(kept, is_void);
      return field->WithType(arrow::struct_(kept));
    }));
  }
  return arrow::schema(std::move(fields));
}

std::vector<std::string> TableDefinition::PhysicalNames(const ColumnPath& path) const {
  std::vector<std::string> names;
  for (const FieldPtr& field : FieldsAlong(*schema, path)) names.push_back(PhysicalName(*field));
  return names;
}

std::optional<ColumnPath> TableDefinition::FindPhysical(
    const std::vector<std::string>& names) const {
  ColumnPath path;
  arrow::FieldVector fields = schema->fields();
  for (const std::string& name : names) {
    const auto found = std::ranges::find(fields, name, [&](auto& it) { return PhysicalName(*it); });
    if (found == fields.end()) return std::nullopt;
    path.push_back(static_cast<int>(found - fields.begin()));
    const TypePtr type = (*found)->type();
    fields = IsStruct(*type) ? type->fields() : arrow::FieldVector();
  }
  return path.empty() ? std::nullopt : std::optional(path);
}

std::string TableDefinition::NameOf(const ColumnPath& path) const {
  std::string dotted;
  for (const FieldPtr& field : FieldsAlong(*schema, path)) {
    const std::string& name = field->name();
    const bool is_plain =
        std::ranges::all_of(name, [](char it) { return absl::ascii_isalnum(it) || it == '_'; });
    dotted += dotted.empty() ? "" : ".";
    dotted += is_plain ? name : "`" + absl::StrReplaceAll(name, {{"`", "``"}}) + "`";
  }
  return dotted;
}

std::vector<ColumnPath> TableDefinition::ClusteringColumns() const {
  std::vector<ColumnPath> columns;
  for (const auto& names : clustering) {
    if (auto path = FindPhysical(names)) columns.push_back(std::move(*path));
  }
  return columns;
}

std::vector<std::string> TableDefinition::ClusteringNames() const {
  std::vector<std::string> names;
  for (const ColumnPath& path : ClusteringColumns()) names.push_back(NameOf(path));
  return names;
}

FieldIndex TableDefinition::ByPhysicalName(const arrow::FieldVector& fields) const {
  return FieldIndex(fields, std::bind_front(&TableDefinition::PhysicalName, this));
}

std::set<std::string> TableDefinition::PhysicalPartitioning() const {
  std::set<std::string> names;
  for (const int column : partition_columns) names.insert(PhysicalName(*schema->field(column)));
  return names;
}

std::string TableDefinition::PhysicalName(const arrow::Field& field) const {
  if (mapping == ColumnMapping::kNone) return field.name();
  return MetadataOf(field, kPhysicalNameKey).string().value_or(field.name());
}

}  // namespace ebro
