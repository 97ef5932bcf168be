#include "protocol/actions.h"

#include <algorithm>
#include <limits>

#include <simdjson.h>

#include "base/json_room.h"

namespace ebro {
namespace {

Status Missing(std::string_view kind, std::string_view field) {
  return Error(ErrorCode::kCorruptTable, "a {} action lacks {}", kind, field);
}

Result<Protocol> ParseProtocol(const Json& json) {
  const auto reader = json["minReaderVersion"].integer();
  const auto writer = json["minWriterVersion"].integer();
  if (!reader || !writer) return Missing("protocol", "its versions");
  const auto narrow = [](int64_t version) {
    return static_cast<int>(std::clamp<int64_t>(version, 0, std::numeric_limits<int>::max()));
  };
  return Protocol{narrow(*reader), narrow(*writer), json["readerFeatures"].strings(),
                  json["writerFeatures"].strings()};
}

Result<Metadata> ParseMetadata(const Json& json) {
  const auto id = json["id"].string();
  if (!id) return Missing("metaData", "its id");
  if (const auto format = json["format"]["provider"].string(); format && format != "parquet") {
    return Error(ErrorCode::kUnsupportedFeature, "the data format '{}' is not Parquet", *format);
  }
  // Some writers commit a first metaData without a schema, and a complete one later.
  return Metadata{.id = *id,
                  .name = json["name"].string(),
                  .description = json["description"].string(),
                  .schema_json = json["schemaString"].string().value_or(""),
                  .partition_columns = json["partitionColumns"].strings(),
                  .properties = json["configuration"].entries(),
                  .created_time_ms = json["createdTime"].integer()};
}

template <typename Action>
void WriteLine(std::string_view kind, const Action& action, JsonWriter& json) {
  WriteJson(action, json.BeginObject().Key(kind));
  json.EndObject().EndLine();
}

/// Writes what `add` and `remove` have in common, and ends the line.
void FinishFileLine(const DataFile& file, bool data_change, JsonWriter& json) {
  json.Field("partitionValues", file.partition_values)
      .Field("size", file.size)
      .Field("dataChange", data_change)
      .FieldIfSet("stats", file.stats);
  if (!file.tags.empty()) json.Field("tags", file.tags);
  if (const auto& vector = file.deletion_vector) {
    json.Key("deletionVector")
        .BeginObject()
        .Field("storageType", vector->storage_type)
        .Field("pathOrInlineDv", vector->path_or_inline)
        .FieldIfSet("offset", vector->offset)
        .Field("sizeInBytes", vector->size_in_bytes)
        .Field("cardinality", vector->cardinality)
        .EndObject();
  }
  json.FieldIfSet("baseRowId", file.base_row_id)
      .FieldIfSet("defaultRowCommitVersion", file.default_row_commit_version)
      .EndObject()
      .EndObject()
      .EndLine();
}

}  // namespace

Status TableActions::Apply(std::string_view kind, const Json& action) {
  if (action.is_null()) return Status::OK();
  if (kind == "protocol") {
    ARROW_ASSIGN_OR_RAISE(protocol, ParseProtocol(action));
  } else if (kind == "metaData") {
    ARROW_ASSIGN_OR_RAISE(metadata, ParseMetadata(action));
  } else if (kind == "txn") {
    const auto app_id = action["appId"].string();
    const auto version = action["version"].integer();
    if (!app_id || !version) return Missing(kind, "its appId or version");
    transactions[*app_id] = {*app_id, *version, action["lastUpdated"].integer()};
  } else if (kind == "domainMetadata") {
    const auto domain = action["domain"].string();
    if (!domain) return Missing(kind, "its domain");
    domains[*domain] = {*domain, action["configuration"].string().value_or(""),
                        action["removed"].boolean().value_or(false)};
  }
  return Status::OK();
}

void TableActions::Apply(const TableActions& later) {
  if (later.protocol) protocol = later.protocol;
  if (later.metadata) metadata = later.metadata;
  for (const auto& [app_id, transaction] : later.transactions) transactions[app_id] = transaction;
  for (const auto& [name, domain] : later.domains) domains[name] = domain;
}

void TableActions::WriteLines(JsonWriter& json) const {
  if (protocol) WriteLine("protocol", *protocol, json);
  if (metadata) WriteLine("metaData", *metadata, json);
  for (const auto& [app_id, transaction] : transactions) WriteLine("txn", transaction, json);
  for (const auto& [name, domain] : domains) WriteLine("domainMetadata", domain, json);
}

std::string DeletionVector::UniqueId() const {
  const std::string id = storage_type + path_or_inline;
  return offset ? fmt::format("{}@{}", id, *offset) : id;
}

Result<DataFile> DataFile::Parse(const Json& action) {
  const auto path = action["path"].string();
  if (!path) return Missing("file", "its path");
  DataFile file{.path = *path,
                .size = action["size"].integer().value_or(0),
                .modification_time_ms = action["modificationTime"].integer().value_or(0),
                .stats = action["stats"].string(),
                .base_row_id = action["baseRowId"].integer(),
                .default_row_commit_version = action["defaultRowCommitVersion"].integer(),
                .clustering_provider = action["clusteringProvider"].string(),
                .deletion_time_ms = action["deletionTimestamp"].integer()};
  for (const Json& entry : action["partitionValues"].children())
    file.partition_values[entry.key()] = entry.string();
  for (const Json& entry : action["tags"].children()) file.tags[entry.key()] = entry.string();
  const Json& vector = action["deletionVector"];
  if (const std::string type = vector["storageType"].string().value_or(""); !type.empty()) {
    file.deletion_vector = {type, vector["pathOrInlineDv"].string().value_or(""),
                            vector["offset"].integer(), vector["sizeInBytes"].integer().value_or(0),
                            vector["cardinality"].integer().value_or(0)};
  }
  return file;
}

std::optional<int64_t> DataFile::CountRecords() const {
  const simdjson::padded_string text(stats.value_or("{}"));
  int64_t count = 0;
  thread_local simdjson::ondemand::parser parser;
  MakeRoom(parser, text.size());
  auto document = parser.iterate(text);
  const auto error = document["numRecords"].get(count);
  return error == simdjson::SUCCESS ? std::optional(count) : std::nullopt;
}

void DataFile::SetStatistic(std::string_view key, std::string_view json) {
  JsonWriter changed;
  changed.BeginObject().Key(key).Raw(json);
  if (const Json old = Json::Parse(stats.value_or("{}")).ValueOr(Json()); old.is_object()) {
    for (const Json& entry : old.children()) {
      if (entry.key() != key) changed.Key(entry.key()).Raw(entry.Serialize());
    }
  }
  stats = changed.EndObject().Finish();
}

void WriteJson(const Protocol& protocol, JsonWriter& json) {
  json.BeginObject()
      .Field("minReaderVersion", protocol.min_reader_version)
      .Field("minWriterVersion", protocol.min_writer_version);
  if (protocol.min_reader_version >= 3) json.Field("readerFeatures", protocol.reader_features);
  if (protocol.min_writer_version >= 7) json.Field("writerFeatures", protocol.writer_features);
  json.EndObject();
}

void WriteJson(const Metadata& metadata, JsonWriter& json) {
  json.BeginObject()
      .Field("id", metadata.id)
      .FieldIfSet("name", metadata.name)
      .FieldIfSet("description", metadata.description)
      .Key("format")
      .Raw(R"({"provider":"parquet","options":{}})")
      .Field("schemaString", metadata.schema_json)
      .Field("partitionColumns", metadata.partition_columns)
      .Field("configuration", metadata.properties)
      .FieldIfSet("createdTime", metadata.created_time_ms)
      .EndObject();
}

void WriteJson(const SetTransaction& transaction, JsonWriter& json) {
  json.BeginObject()
      .Field("appId", transaction.app_id)
      .Field("version", transaction.version)
      .FieldIfSet("lastUpdated", transaction.last_updated_ms)
      .EndObject();
}

void WriteJson(const DomainMetadata& domain, JsonWriter& json) {
  json.BeginObject()
      .Field("domain", domain.domain)
      .Field("configuration", domain.configuration)
      .Field("removed", domain.removed)
      .EndObject();
}

void WriteChangeFileLine(const DataFile& file, JsonWriter& json) {
  json.BeginObject().Key("cdc").BeginObject().Field("path", file.path);
  FinishFileLine({.partition_values = file.partition_values, .size = file.size},
                 /*data_change=*/false, json);
}

void WriteAddLine(const DataFile& file, bool data_change, JsonWriter& json) {
  json.BeginObject()
      .Key("add")
      .BeginObject()
      .Field("path", file.path)
      .Field("modificationTime", file.modification_time_ms)
      .FieldIfSet("clusteringProvider", file.clustering_provider);
  FinishFileLine(file, data_change, json);
}

void WriteRemoveLine(const DataFile& file, bool data_change, int64_t timestamp_ms,
                     JsonWriter& json) {
  json.BeginObject()
      .Key("remove")
      .BeginObject()
      .Field("path", file.path)
      .Field("deletionTimestamp", timestamp_ms)
      .Field("extendedFileMetadata", true);
  FinishFileLine(file, data_change, json);
}

}  // namespace ebro
