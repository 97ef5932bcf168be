#include "log/checksum.h"

#include "log/listing.h"
#include "protocol/features.h"

namespace ebro {
namespace {

Result<Checksum> Read(const Location& table, int64_t version) {
  ARROW_ASSIGN_OR_RAISE(const std::string text, ReadLogFile(table, LogName(version, ".crc")));
  ARROW_ASSIGN_OR_RAISE(const Json json, Json::Parse(text));
  Checksum checksum;
  TableActions& actions = checksum.actions;
  ARROW_RETURN_NOT_OK(actions.Apply("protocol", json["protocol"]));
  ARROW_RETURN_NOT_OK(actions.Apply("metaData", json["metadata"]));
  for (const Json& action : json["setTransactions"].children())
    ARROW_RETURN_NOT_OK(actions.Apply("txn", action));
  for (const Json& action : json["domainMetadata"].children())
    ARROW_RETURN_NOT_OK(actions.Apply("domainMetadata", action));
  const auto files = json["numFiles"].integer();
  const auto bytes = json["tableSizeBytes"].integer();
  if (!files || !bytes || !actions.protocol || !actions.metadata)
    return Error(ErrorCode::kCorruptTable, "incomplete");
  checksum.totals = {*files, *bytes};
  checksum.transaction_id = json["txnId"].string();
  checksum.complete =
      json["setTransactions"].is_array() &&
      (json["domainMetadata"].is_array() || !Supports(*actions.protocol, "domainMetadata"));
  return checksum;
}

}  // namespace

std::optional<Checksum> ReadChecksum(const Location& table, int64_t version) {
  Result<Checksum> checksum = Read(table, version);
  return checksum.ok() ? std::optional(std::move(*checksum)) : std::nullopt;
}

Status WriteChecksum(const Location& table, int64_t version, const Checksum& checksum) {
  const TableActions& actions = checksum.actions;
  JsonWriter json;
  json.BeginObject()
      .FieldIfSet("txnId", checksum.transaction_id)
      .Field("tableSizeBytes", checksum.totals.bytes)
      .Field("numFiles", checksum.totals.files)
      .Field("numMetadata", 1)
      .Field("numProtocol", 1)
      .FieldIfSet("inCommitTimestampOpt", checksum.in_commit_timestamp_ms);
  json.Key("setTransactions").BeginArray();
  for (const auto& [app_id, transaction] : actions.transactions) WriteJson(transaction, json);
  json.EndArray().Key("domainMetadata").BeginArray();
  for (const auto& [name, domain] : actions.domains) WriteJson(domain, json);
  json.EndArray();
  if (actions.metadata) WriteJson(*actions.metadata, json.Key("metadata"));
  if (actions.protocol) WriteJson(*actions.protocol, json.Key("protocol"));
  return PutLogFile(table, LogName(version, ".crc"), json.EndObject().EndLine().Finish(),
                    Durability::kBestEffort);
}

}  // namespace ebro
