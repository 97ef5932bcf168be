#include "catalog/unity_table.h"

#include <algorithm>

#include "base/json_writer.h"
#include "protocol/properties.h"

namespace ebro {
namespace {

using Method = UnityClient::Method;

/// The API has the log's types, with other spellings for the keys of arrays and maps.
void WriteType(const Json& type, JsonWriter& json) {
  static const std::map<std::string_view, std::string_view> spellings = {
      {"elementType", "element-type"},
      {"containsNull", "contains-null"},
      {"keyType", "key-type"},
      {"valueType", "value-type"},
      {"valueContainsNull", "value-contains-null"}};
  if (type.key() == "metadata" || (!type.is_object() && !type.is_array())) {
    json.Raw(type.Serialize());
    return;
  }
  type.is_array() ? json.BeginArray() : json.BeginObject();
  for (const Json& part : type.children()) {
    if (type.is_object())
      json.Key(spellings.contains(part.key()) ? spellings.at(part.key()) : part.key());
    WriteType(part, json);
  }
  type.is_array() ? json.EndArray() : json.EndObject();
}

Status WriteColumns(const Metadata& metadata, JsonWriter& json) {
  ARROW_ASSIGN_OR_RAISE(const Json schema, Json::Parse(metadata.schema_json));
  WriteType(schema, json.Key("columns"));
  return Status::OK();
}

void WriteProtocol(const Protocol& protocol, JsonWriter& json) {
  json.Key("protocol")
      .BeginObject()
      .Field("min-reader-version", protocol.min_reader_version)
      .Field("min-writer-version", protocol.min_writer_version)
      .Field("reader-features", protocol.reader_features)
      .Field("writer-features", protocol.writer_features)
      .EndObject();
}

/// The catalog knows only these two. `set` gets the ones that are set, as an object.
std::vector<std::string> SortDomains(const Proposal& proposal, std::optional<std::string>& set) {
  std::vector<std::string> removed;
  JsonWriter json;
  json.BeginObject();
  bool has_any = false;
  for (const auto& [name, configuration] : proposal.domains) {
    if (name != "delta.clustering" && name != "delta.rowTracking") continue;
    if (!configuration) {
      removed.push_back(name);
      continue;
    }
    const char* key = name == "delta.clustering" ? "clusteringColumns" : "rowIdHighWaterMark";
    json.Key(name)
        .BeginObject()
        .Key(key)
        .Raw(Json::Parse(*configuration).ValueOr(Json())[key].Serialize())
        .EndObject();
    has_any = true;
  }
  if (has_any) set = json.EndObject().Finish();
  return removed;
}

JsonWriter& BeginAction(JsonWriter& json, std::string_view name) {
  return json.BeginObject().Field("action", name);
}

/// The catalog's view of the definition must move with the log's, in the same request.
Result<std::string> UpdatesFor(const Proposal& proposal) {
  const StagedCommit& commit = proposal.commit;
  JsonWriter json;
  BeginAction(json.BeginArray(), "add-commit")
      .Key("commit")
      .BeginObject()
      .Field("version", commit.version)
      .Field("timestamp", commit.timestamp_ms)
      .Field("file-name", commit.file_name)
      .Field("file-size", commit.size)
      .Field("file-modification-timestamp", commit.timestamp_ms)
      .EndObject()
      .EndObject();
  if (proposal.protocol) {
    WriteProtocol(*proposal.protocol, BeginAction(json, "set-protocol"));
    json.EndObject();
  }
  if (const std::optional<Metadata>& metadata = proposal.metadata) {
    ARROW_RETURN_NOT_OK(WriteColumns(*metadata, BeginAction(json, "set-columns")));
    BeginAction(json.EndObject(), "set-partition-columns")
        .Field("partition-columns", metadata->partition_columns)
        .EndObject();
    BeginAction(json, "set-properties").Field("updates", metadata->properties).EndObject();
    if (metadata->description)
      BeginAction(json, "set-table-comment").Field("comment", metadata->description).EndObject();
  }
  if (!proposal.removed_properties.empty())
    BeginAction(json, "remove-properties")
        .Field("removals", proposal.removed_properties)
        .EndObject();
  std::optional<std::string> domains;
  if (const auto removed = SortDomains(proposal, domains); !removed.empty())
    BeginAction(json, "remove-domain-metadata").Field("domains", removed).EndObject();
  if (domains) BeginAction(json, "set-domain-metadata").Key("updates").Raw(*domains).EndObject();
  return json.EndArray().Finish();
}

}  // namespace

UnityTable::UnityTable(std::shared_ptr<UnityClient> client, std::string tables, std::string name,
                       std::string id, Json staging)
    : client_(std::move(client)),
      tables_(std::move(tables)),
      name_(std::move(name)),
      id_(std::move(id)),
      staging_(std::move(staging)),
      exists_(staging_.is_null()) {}

Result<Json> UnityTable::LoadOwn() {
  ARROW_ASSIGN_OR_RAISE(Json table, client_->Get(path()));
  if (table["metadata"]["table-uuid"].string() == id_) {
    exists_ = true;
    return table;
  }
  if (!exists_)
    return Error(ErrorCode::kTableExists,
                 "another writer has created the table meanwhile; run again");
  return Error(ErrorCode::kTableReplaced,
               "another table has taken this one's name since it was opened; open it again");
}

Result<RatifiedCommits> UnityTable::Load() {
  const Result<Json> table = LoadOwn();
  if (!exists_ && Is(table.status(), ErrorCode::kTableNotFound)) return RatifiedCommits();
  ARROW_RETURN_NOT_OK(table);
  const std::optional<int64_t> latest = (*table)["latest-table-version"].integer();
  if (!latest)
    return Error(ErrorCode::kCorruptTable, "the catalog does not know the latest version");
  RatifiedCommits ratified{*latest};
  for (const Json& commit : (*table)["commits"].children()) {
    ratified.commits.push_back(
        {commit["version"].integer().value_or(-1), commit["timestamp"].integer().value_or(0),
         commit["file-name"].text(), commit["file-size"].integer().value_or(0)});
  }
  for (const std::string& allowed : (*table)["allowed-maintenance-operations"].strings()) {
    if (allowed == "DATA_REORGANIZATION") ratified.permitted.insert(Upkeep::kRewriting);
    if (allowed == "DATA_CLEANUP") ratified.permitted.insert(Upkeep::kVacuum);
    if (allowed == "METADATA_CLEANUP") ratified.permitted.insert(Upkeep::kLogCleanUp);
  }
  return ratified;
}

Status UnityTable::Update(const std::string& updates) {
  JsonWriter json;
  json.BeginObject().Key("requirements").BeginArray().BeginObject();
  json.Field("type", std::string_view("assert-table-uuid"))
      .Field("uuid", id_)
      .EndObject()
      .EndArray();
  return client_->Call(Method::kPost, path(), json.Key("updates").Raw(updates).EndObject().Finish())
      .status();
}

Status UnityTable::Create(const Proposal& proposal) {
  if (!proposal.metadata || !proposal.protocol)
    return Error(ErrorCode::kInternal, "a first commit has no definition");
  const Metadata& metadata = *proposal.metadata;
  JsonWriter json;
  json.BeginObject()
      .Field("name", name_)
      .Field("location", staging_["location"].text())
      .Field("table-type", std::string_view("MANAGED"))
      .FieldIfSet("comment", metadata.description)
      .Field("partition-columns", metadata.partition_columns)
      .Field("properties", metadata.properties)
      .Field("last-commit-timestamp-ms", proposal.commit.timestamp_ms);
  ARROW_RETURN_NOT_OK(WriteColumns(metadata, json));
  WriteProtocol(*proposal.protocol, json);
  std::optional<std::string> domains;
  SortDomains(proposal, domains);
  if (domains) json.Key("domain-metadata").Raw(*domains);
  Status status = client_->Call(Method::kPost, tables_, json.EndObject().Finish()).status();
  if (status.ok()) exists_ = true;
  if (status.ok() || Is(status, ErrorCode::kOutcomeUnknown)) return status;
  // The refusal may be of a second try, after a first that worked.
  Status own = LoadOwn().status();
  if (Is(own, ErrorCode::kUnreachable)) return MakeError(ErrorCode::kOutcomeUnknown, own.message());
  return own.ok() || Is(own, ErrorCode::kTableExists) ? own : status;
}

Status UnityTable::Ratify(const Proposal& proposal) {
  if (proposal.commit.version == 0) return Create(proposal);
  ARROW_ASSIGN_OR_RAISE(const std::string updates, UpdatesFor(proposal));
  return Update(updates);
}

Status UnityTable::NotePublished(int64_t version) {
  JsonWriter json;
  BeginAction(json.BeginArray(), "set-latest-backfilled-version")
      .Field("latest-published-version", version);
  return Update(json.EndObject().EndArray().Finish());
}

Properties UnityTable::RequiredProperties() const {
  Properties properties = staging_["required-properties"].entries();
  for (const std::string& feature : staging_["required-protocol"]["writer-features"].strings())
    properties[std::string(property::kFeaturePrefix) + feature] = "supported";
  return properties;
}

Result<Credentials> UnityTable::Vend(std::string_view location) {
  static const std::map<std::string, std::string> options = {
      {"s3.access-key-id", "aws_access_key_id"},
      {"s3.secret-access-key", "aws_secret_access_key"},
      {"s3.session-token", "aws_session_token"},
      {"azure.sas-token", "azure_sas_token"},
      {"gcs.oauth-token", "google_bearer_token"}};
  Result<Json> answer =
      client_->Get(exists_ ? path() + "/credentials?operation=READ_WRITE"
                           : fmt::format("/delta/v1/staging-tables/{}/credentials", id_));
  if (exists_ && Is(answer.status(), ErrorCode::kAccessDenied))
    answer = client_->Get(path() + "/credentials?operation=READ");
  ARROW_RETURN_NOT_OK(answer);
  const Json* best = nullptr;
  for (const Json& offer : (*answer)["storage-credentials"].children()) {
    const std::string prefix = offer["prefix"].text();
    if ((std::string(location) + "/").starts_with(prefix) &&
        (best == nullptr || prefix.size() > (*best)["prefix"].text().size()))
      best = &offer;
  }
  if (best == nullptr)
    return Error(ErrorCode::kAccessDenied, "the catalog has no credentials for the table");
  Credentials credentials;
  for (const auto& [key, value] : (*best)["config"].entries()) {
    if (options.contains(key)) credentials.options[options.at(key)] = value;
  }
  if (const auto expires = (*best)["expiration-time-ms"].integer())
    credentials.expires =
        Timestamp(std::chrono::milliseconds(std::clamp<int64_t>(*expires, 0, INT64_MAX / 1000)));
  return credentials;
}

}  // namespace ebro
