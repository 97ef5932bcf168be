#include "upkeep/past_definition.h"

#include <arrow/type.h>

#include "features/hooks.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

std::array<std::string, 2> NamesOf(const arrow::Field& field) {
  return {field.name(),
          std::string(MetadataOf(field, kPhysicalNameKey).string().value_or(field.name()))};
}

Properties WithLaterBookkeeping(Properties past, const Properties& now) {
  for (const std::string_view key :
       {property::kInCommitTimestampsSince, property::kInCommitTimestampsSinceTime,
        property::kProtectedBefore}) {
    past.erase(std::string(key));
  }
  if (IntegerProperty(past, property::kMaxColumnId) < IntegerProperty(now, property::kMaxColumnId))
    past.erase(std::string(property::kMaxColumnId));
  for (const auto& [key, value] : now) {
    if (IsInternalProperty(key)) past.emplace(key, value);
  }
  return past;
}

/// Dropping row tracking takes the ids from every file, and forgets which were given out.
Status CheckRowIdsHold(const Context& context, const Snapshot& base, const Snapshot& past) {
  if (!Supports(past.table()->protocol, "rowTracking")) return Status::OK();
  const auto column = [](const Snapshot& it) {
    return TextProperty(it.table()->properties(), property::kRowIdColumn);
  };
  bool holds = Supports(base.table()->protocol, "rowTracking") &&
               (!column(past) || column(past) == column(base));
  if (holds && IsActive(*past.table(), "rowTracking") && !IsActive(*base.table(), "rowTracking")) {
    // While it is suspended, another writer may have begun to take them.
    ARROW_ASSIGN_OR_RAISE(const auto files, base.Files(context, Detail::kAll));
    holds = !BooleanProperty(base.table()->properties(), property::kRowTrackingSuspended) ||
            std::ranges::all_of(ListFiles(files->live),
                                [](auto& it) { return it.base_row_id.has_value(); });
  }
  if (holds) return Status::OK();
  return Error(ErrorCode::kUnsupportedFeature,
               "row tracking has been dropped since version {}, so its row ids may now be others'; "
               "clone that version instead",
               past.version());
}

}  // namespace

void IdentityRanges::Note(const Metadata& metadata) {
  const SchemaPtr schema = ParseSchema(metadata.schema_json).ValueOr(arrow::schema({}));
  for (const FieldPtr& field : schema->fields()) {
    const auto mark = MetadataOf(*field, kIdentityMarkKey).integer();
    if (!mark) continue;
    for (const std::string& name : NamesOf(*field)) {
      auto& [least, greatest] = ranges_.try_emplace(name, *mark, *mark).first->second;
      least = std::min(least, *mark);
      greatest = std::max(greatest, *mark);
    }
  }
}

std::string IdentityRanges::Raise(const TableDefinition& past) const {
  arrow::FieldVector fields = past.schema->fields();
  bool moved = false;
  for (FieldPtr& field : fields) {
    const auto step = MetadataOf(*field, "delta.identity.step").integer();
    for (const std::string& name : NamesOf(*field)) {
      const auto range = ranges_.find(name);
      if (!step || range == ranges_.end()) continue;
      const int64_t mark = step > 0 ? range->second.second : range->second.first;
      const auto old = MetadataOf(*field, kIdentityMarkKey).integer();
      if (old && (step > 0 ? mark <= old : mark >= old)) continue;
      field = WithMetadata(field, kIdentityMarkKey, std::to_string(mark));
      moved = true;
    }
  }
  return moved ? SerializeSchema(arrow::Schema(fields)) : past.metadata.schema_json;
}

Result<DefinitionPtr> RestoredDefinition(const Context& context, const Snapshot& base,
                                         const Snapshot& past, const IdentityRanges& since) {
  const TableDefinition& now = *base.table();
  const TableDefinition& then = *past.table();
  ARROW_RETURN_NOT_OK(CheckWritable(then));
  ARROW_RETURN_NOT_OK(CheckRowIdsHold(context, base, past));
  Properties requests;
  for (const std::string& name : FeaturesOf(then.protocol)) {
    if (name != "checkpointProtection")
      requests[std::string(property::kFeaturePrefix) + name] = "supported";
  }
  ARROW_ASSIGN_OR_RAISE(Protocol protocol,
                        RequiredProtocol(now.protocol, arrow::Schema({}), requests));
  Metadata metadata = then.metadata;
  metadata.schema_json = since.Raise(then);
  metadata.properties = WithLaterBookkeeping(then.properties(), now.properties());
  if (Supports(protocol, "clustering") && !metadata.partition_columns.empty()) {
    return Error(ErrorCode::kUnsupportedFeature,
                 "version {} is partitioned, and the table now clustered; drop that feature first",
                 past.version());
  }
  ARROW_ASSIGN_OR_RAISE(
      DefinitionPtr table,
      TableDefinition::Make(std::move(protocol), std::move(metadata), then.clustering));
  ARROW_RETURN_NOT_OK(CheckFeatures(nullptr, *table));
  return table;
}

bool Redefines(const TableActions& actions, const TableDefinition& table) {
  const auto without_marks = [](Metadata metadata) {
    if (const auto schema = ParseSchema(metadata.schema_json); schema.ok()) {
      arrow::FieldVector fields = (*schema)->fields();
      for (FieldPtr& field : fields) field = WithMetadata(field, kIdentityMarkKey, std::nullopt);
      metadata.schema_json = SerializeSchema(arrow::Schema(fields));
    }
    return metadata;
  };
  const auto clustering = actions.domains.find(kClusteringDomain);
  return (actions.protocol && actions.protocol != table.protocol) ||
         (actions.metadata && without_marks(*actions.metadata) != without_marks(table.metadata)) ||
         (clustering != actions.domains.end() &&
          ParseClustering(clustering->second.configuration) != table.clustering);
}

}  // namespace ebro
