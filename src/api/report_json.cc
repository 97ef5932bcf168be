#include <fmt/format.h>

#include "base/json_writer.h"
#include "ebro/report_text.h"

namespace ebro {
namespace {

/// Writes a list of objects, whose members `write` gives.
template <typename Item, typename Write>
void WriteList(JsonWriter& json, std::string_view key, const std::vector<Item>& items,
               Write write) {
  json.Key(key).BeginArray();
  for (const Item& item : items) {
    json.BeginObject();
    write(item);
    json.EndObject();
  }
  json.EndArray();
}

void WriteCounts(JsonWriter& json, std::string_view key, const Explanation::Counts& counts) {
  json.Key(key)
      .BeginObject()
      .Field("partitions", counts.partitions)
      .Field("files", counts.files)
      .Field("row_groups", counts.row_groups)
      .Field("pages", counts.pages)
      .EndObject();
}

std::string Finish(JsonWriter& json, bool dry_run) {
  return json.Field("dry_run", dry_run).EndObject().Finish();
}

}  // namespace

std::string ToJson(const OptimizeReport& report) {
  JsonWriter json;
  json.BeginObject()
      .Field("version", report.version)
      .Field("files_removed", report.files_removed)
      .Field("files_added", report.files_added)
      .Field("bytes_removed", report.bytes_removed)
      .Field("bytes_added", report.bytes_added)
      .Field("rows_purged", report.rows_purged)
      .Field("partitions", report.partitions);
  return Finish(json, report.dry_run);
}

std::string ToJson(const VacuumReport& report) {
  JsonWriter json;
  json.BeginObject()
      .Field("version", report.version)
      .Field("files_deleted", report.files.size())
      .Field("bytes_freed", report.bytes_freed)
      .Field("directories_removed", report.directories_removed)
      .Field("files", report.files);
  return Finish(json, report.dry_run);
}

std::string ToJson(const CleanLogReport& report) {
  JsonWriter json;
  json.BeginObject()
      .Field("earliest_version", report.earliest_version)
      .Field("files_deleted", report.files_deleted)
      .Field("bytes_freed", report.bytes_freed);
  return Finish(json, report.dry_run);
}

std::string ToJson(const CompactLogReport& report) {
  JsonWriter json;
  json.BeginObject()
      .Field("first_version", report.first_version)
      .Field("last_version", report.last_version)
      .Field("actions", report.actions);
  return Finish(json, report.dry_run);
}

std::string ToJson(const DropFeatureReport& report) {
  const Protocol& protocol = report.protocol;
  JsonWriter json;
  json.BeginObject()
      .Field("version", report.version)
      .Field("feature", report.feature)
      .Field("files_rewritten", report.files_rewritten);
  json.Key("protocol")
      .BeginObject()
      .Field("min_reader_version", protocol.min_reader_version)
      .Field("min_writer_version", protocol.min_writer_version)
      .Field("reader_features", protocol.reader_features)
      .Field("writer_features", protocol.writer_features)
      .EndObject();
  return Finish(json, report.dry_run);
}

std::string ToJson(const RestoreReport& report) {
  JsonWriter json;
  json.BeginObject()
      .Field("version", report.version)
      .Field("rows_inserted", report.rows_inserted)
      .Field("rows_deleted", report.rows_deleted)
      .Field("files_added", report.files_added)
      .Field("files_removed", report.files_removed)
      .Field("files_masked", report.files_masked)
      .Field("schema_changes", report.schema_changes)
      .Field("app_transactions", report.app_transactions);
  WriteList(json, "discarded", report.discarded, [&](const HistoryEntry& entry) {
    json.Field("version", entry.version)
        .Field("timestamp", entry.timestamp_ms)
        .Field("operation", entry.operation);
  });
  return Finish(json, report.dry_run);
}

std::string ToJson(const NewTableReport& report) {
  JsonWriter json;
  json.BeginObject()
      .Field("location", report.location)
      .Field("files", report.files)
      .Field("rows", report.rows)
      .Field("bytes", report.bytes)
      .Field("bytes_copied", report.bytes_copied)
      .Field("schema_changes", report.schema_changes);
  return Finish(json, report.dry_run);
}

std::string ToJson(const Diff& report) {
  JsonWriter json;
  json.BeginObject()
      .Field("from_version", report.from_version)
      .Field("to_version", report.to_version)
      .Field("schema_changes", report.schema_changes);
  json.Key("property_changes").BeginObject();
  for (const auto& [key, change] : report.property_changes)
    json.Key(key)
        .BeginObject()
        .Field("before", change.before)
        .Field("after", change.after)
        .EndObject();
  json.EndObject()
      .Field("rows_inserted", report.rows_inserted)
      .Field("rows_updated", report.rows_updated)
      .Field("rows_deleted", report.rows_deleted)
      .Field("files_read", report.files_read);
  return json.EndObject().Finish();
}

std::string ToJson(const Explanation& report) {
  JsonWriter json;
  json.BeginObject().Field("version", report.version).Field("rows_to_test", report.rows_to_test);
  WriteCounts(json, "considered", report.considered);
  WriteCounts(json, "skipped", report.skipped);
  WriteList(json, "parts", report.parts, [&](const Explanation::Part& part) {
    WriteCounts(json.Field("condition", part.condition), "skipped", part.skipped);
    json.Field("can_skip", part.can_skip)
        .Field("files_matching", part.files_matching)
        .Field("files_without_statistics", part.files_without_statistics)
        .Field("files_overlapping", part.files_overlapping)
        .Field("why", part.why);
  });
  return json.EndObject().Finish();
}

std::string ToJson(const Health& report) {
  JsonWriter json;
  json.BeginObject()
      .Field("version", report.version)
      .Field("partitions", report.partitions)
      .Field("files", report.files)
      .Field("bytes", report.bytes)
      .Field("rows", report.rows)
      .Field("masked_rows", report.masked_rows)
      .Field("commits", report.commits)
      .Field("commits_since_checkpoint", report.commits_since_checkpoint)
      .Field("reclaimable_bytes", report.reclaimable_bytes);
  json.Key("overlap").BeginObject();
  for (const auto& [column, depth] : report.overlap)
    json.Key(column).Raw(fmt::format("{:.2f}", depth));
  json.EndObject();
  WriteList(json, "file_sizes", report.file_sizes, [&](const Health::SizeClass& it) {
    json.Field("below", it.below).Field("files", it.files);
  });
  WriteList(json, "readers", report.readers, [&](const Health::Reader& it) {
    json.Field("name", it.name).Field("lacks", it.lacks);
  });
  WriteList(json, "findings", report.findings, [&](const Health::Finding& it) {
    json.Field("problem", it.problem).Field("command", it.command);
  });
  return json.EndObject().Finish();
}

std::string ToJson(const FollowReport& report) {
  JsonWriter json;
  json.BeginObject()
      .Field("batches", report.batches)
      .Field("rows_inserted", report.rows_inserted)
      .Field("rows_updated", report.rows_updated)
      .Field("rows_deleted", report.rows_deleted)
      .Field("source_version", report.source_version);
  return json.EndObject().Finish();
}

std::string ToJson(const Verification& report) {
  JsonWriter json;
  json.BeginObject()
      .Field("ok", report.ok())
      .Field("version", report.version)
      .Field("files_checked", report.files_checked)
      .Field("files_lost", report.files_lost)
      .Field("rows_lost", report.rows_lost);
  WriteList(json, "problems", report.problems, [&](const Verification::Problem& it) {
    json.Field("kind", it.kind)
        .Field("file", it.file)
        .Field("detail", it.detail)
        .Field("repaired", it.repaired);
  });
  return json.EndObject().Finish();
}

}  // namespace ebro
