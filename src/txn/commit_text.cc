#include "txn/commit_text.h"

#include <algorithm>
#include <set>

#include "base/value_text.h"
#include "log/json_log.h"

namespace ebro {

Status CheckUserMetadata(const std::map<std::string, std::string>& metadata) {
  static const std::set<std::string_view> reserved = {"version",
                                                      "timestamp",
                                                      "inCommitTimestamp",
                                                      "operation",
                                                      "operationParameters",
                                                      "operationMetrics",
                                                      "readVersion",
                                                      "isolationLevel",
                                                      "isBlindAppend",
                                                      "engineInfo",
                                                      "txnId",
                                                      kActionCount,
                                                      "job",
                                                      "notebook",
                                                      "tags"};
  // Spark parses these as strings, and cannot read a commit in which they are anything else.
  static const std::set<std::string_view> textual = {"userMetadata", "userId", "userName",
                                                     "clusterId"};
  for (const auto& [key, text] : metadata) {
    if (reserved.contains(key)) {
      return Error(ErrorCode::kInvalidArgument,
                   "the commit metadata key '{}' has a meaning in Delta; choose another", key);
    }
    if (text.size() > kLongestLogLine)
      return BadArgument("the commit metadata '{}' takes more than {} MiB", key,
                         kLongestLogLine >> 20);
    const Result<Json> value = Json::Parse(text);
    if (value.status().IsOutOfMemory()) return value.status();
    if (!value.ok() || (textual.contains(key) && !value->string())) {
      return Error(ErrorCode::kInvalidArgument, "the commit metadata '{}' must be {}", key,
                   value.ok() ? "a string" : "valid JSON");
    }
  }
  return Status::OK();
}

Result<std::string> FormatCommit(const ChangeSet& changes, const ReadSet& reads,
                                 const Stamp& stamp) {
  JsonWriter json;
  json.BeginObject().Key("commitInfo").BeginObject();
  json.FieldIfSet("inCommitTimestamp", stamp.in_commit_timestamp_ms)
      .Field("timestamp", stamp.timestamp_ms)
      .Field("operation", changes.operation)
      .Field("operationParameters", changes.parameters);
  if (stamp.version > 0) json.Field("readVersion", stamp.version - 1);
  json.Field("isolationLevel", changes.data_change ? "Serializable" : "SnapshotIsolation");
  json.Field("isBlindAppend",
             !reads.reads_rows() && changes.removes.empty() && !changes.restates_files);
  json.Key("operationMetrics").BeginObject();
  for (const auto& [name, value] : changes.metrics) json.Field(name, std::to_string(value));
  json.EndObject().Field("engineInfo", "Ebro/" EBRO_VERSION).Field("txnId", stamp.transaction_id);
  if (!stamp.tags.empty()) json.Field("tags", stamp.tags);
  for (const auto& [key, text] : changes.user_metadata) {
    ARROW_ASSIGN_OR_RAISE(const Json value, Json::Parse(text));
    json.Key(key).Raw(value.Serialize());
  }
  JsonWriter table_actions;
  stamp.actions.WriteLines(table_actions);
  const std::string table_lines = table_actions.Finish();
  const std::vector<DataFile>& adds = stamp.adds ? *stamp.adds : changes.adds;
  json.Field(kActionCount, std::ranges::count(table_lines, '\n') + std::ssize(changes.removes) +
                               std::ssize(adds) + std::ssize(changes.change_files) +
                               changes.add_lines.files);
  json.EndObject().EndObject().EndLine();

  stamp.actions.WriteLines(json);
  if (json.size() > kLongestLogLine) {
    return Error(ErrorCode::kInvalidArgument,
                 "the commit's metadata and the table's definition take more than {} MiB",
                 kLongestLogLine >> 20);
  }
  for (const DataFile& file : changes.removes)
    WriteRemoveLine(file, changes.data_change, stamp.timestamp_ms, json);
  for (const DataFile& file : adds) WriteAddLine(file, changes.data_change, json);
  for (const DataFile& file : changes.change_files) WriteChangeFileLine(file, json);
  std::string text = json.Finish();
  size_t size = text.size();
  for (const std::string_view lines : changes.add_lines.texts) size += lines.size();
  text.reserve(size);
  for (const std::string_view lines : changes.add_lines.texts) text += lines;
  if (!IsValidUtf8(text))
    return Error(ErrorCode::kInvalidArgument,
                 "a name, property or other text for the log is not valid UTF-8");
  return text;
}

}  // namespace ebro
