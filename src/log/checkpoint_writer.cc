#include "log/checkpoint_writer.h"

#include <deque>

#include <absl/strings/str_split.h>
#include <arrow/api.h>

#include "base/job_queue.h"
#include "base/json_columns.h"
#include "datafile/file_writer.h"
#include "datafile/statistics.h"
#include "log/json_log.h"
#include "log/replay.h"
#include "protocol/features.h"
#include "protocol/partition_values.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::boolean, arrow::field, arrow::int32, arrow::int64, arrow::struct_, arrow::utf8;

constexpr std::string_view kV2Start = R"({"checkpointMetadata":)";

std::string FirstLineOfV2(int64_t version) {
  return fmt::format("{}{{\"version\":{}}}}}\n", kV2Start, version);
}

arrow::FieldVector TableActionFields() {
  const TypePtr names = ListOf(utf8(), true);
  const TypePtr strings = MapOf(utf8(), utf8(), true);
  return {
      field("txn", struct_({field("appId", utf8()), field("version", int64()),
                            field("lastUpdated", int64())})),
      field(
          "metaData",
          struct_({field("id", utf8()), field("name", utf8()), field("description", utf8()),
                   field("format", struct_({field("provider", utf8()), field("options", strings)})),
                   field("schemaString", utf8()), field("partitionColumns", names),
                   field("configuration", strings), field("createdTime", int64())})),
      field("protocol",
            struct_({field("minReaderVersion", int32()), field("minWriterVersion", int32()),
                     field("readerFeatures", names), field("writerFeatures", names)})),
      field("domainMetadata", struct_({field("domain", utf8()), field("configuration", utf8()),
                                       field("removed", boolean())})),
  };
}

/// The members of a struct, added one by one.
struct Members {
  void Add(std::string name, ArrayPtr values) {
    names.push_back(std::move(name));
    columns.push_back(std::move(values));
  }
  Result<ArrayPtr> Finish() const {
    ARROW_ASSIGN_OR_RAISE(auto rows, arrow::StructArray::Make(columns, names));
    return rows;
  }

  std::vector<std::string> names;
  arrow::ArrayVector columns;
};

/// What `add` and `remove` have in common. Their partition values may never be null.
Result<Members> CommonMembers(const FileBatch& files, std::initializer_list<const char*> more) {
  Members members;
  members.Add("path", files.column("path"));
  const auto partition_values = files.column("partitionValues")->data()->Copy();
  partition_values->buffers[0] = nullptr;
  partition_values->null_count = 0;
  members.Add("partitionValues", arrow::MakeArray(partition_values));
  ARROW_ASSIGN_OR_RAISE(ArrayPtr unchanged,
                        arrow::MakeArrayFromScalar(arrow::BooleanScalar(false), files.size()));
  members.Add("dataChange", std::move(unchanged));
  for (const char* name : {"size", "deletionVector", "baseRowId", "defaultRowCommitVersion"})
    members.Add(name, files.column(name));
  for (const char* name : more) members.Add(name, files.column(name));
  return members;
}

Status AddParsedMembers(const TableDefinition& table, const FileBatch& files, Members& members) {
  Members partition;
  for (const int column : table.partition_columns) {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, ParsePartitionValues(table, column, files));
    partition.Add(table.PhysicalName(*table.schema->field(column)), std::move(values));
  }
  if (!partition.names.empty()) {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, partition.Finish());
    members.Add("partitionValues_parsed", std::move(values));
  }
  ARROW_ASSIGN_OR_RAISE(const StatisticsPlan plan, StatisticsPlan::Make(table));
  ARROW_ASSIGN_OR_RAISE(ArrayPtr stats,
                        ParseJsonObjects(*files.column("stats"), plan.StructType()));
  members.Add("stats_parsed", std::move(stats));
  return Status::OK();
}

Result<ArrayPtr> AddRows(const TableDefinition& table, const FileBatch& files) {
  ARROW_ASSIGN_OR_RAISE(Members members,
                        CommonMembers(files, {"modificationTime", "tags", "clusteringProvider"}));
  if (BooleanProperty(table.properties(), property::kStatsAsJson, true))
    members.Add("stats", files.column("stats"));
  if (BooleanProperty(table.properties(), property::kStatsAsStruct))
    ARROW_RETURN_NOT_OK(AddParsedMembers(table, files, members));
  return members.Finish();
}

Result<ArrayPtr> RemoveRows(const FileBatch& tombstones, int64_t expired_before_ms) {
  const ArrayPtr times = tombstones.column("deletionTimestamp");
  RowList recent = ValidRows(*times);
  std::erase_if(recent, [&](uint32_t row) {
    return As<arrow::Int64Array>(*times).Value(row) < expired_before_ms;
  });
  ARROW_ASSIGN_OR_RAISE(const FileBatch kept, tombstones.Take(recent));
  ARROW_ASSIGN_OR_RAISE(const Members members,
                        CommonMembers(kept, {"deletionTimestamp", "extendedFileMetadata"}));
  return members.Finish();
}

/// The table actions that have not expired, one to a line.
std::string TableActionLines(const Snapshot& snapshot, int64_t now_ms) {
  TableActions actions = snapshot.actions();
  if (const auto retention =
          DurationProperty(snapshot.table()->properties(), property::kTransactionRetention)) {
    std::erase_if(actions.transactions, [&](const auto& entry) {
      return entry.second.last_updated_ms.value_or(now_ms) < now_ms - *retention;
    });
  }
  JsonWriter lines;
  actions.WriteLines(lines);
  return lines.Finish();
}

Result<std::shared_ptr<arrow::StructArray>> TableActionRows(std::string_view lines,
                                                            const arrow::FieldVector& fields) {
  ARROW_ASSIGN_OR_RAISE(JsonColumns columns, JsonColumns::Make(struct_(fields)));
  for (const std::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    ARROW_RETURN_NOT_OK(columns.AppendLeniently(line));
  }
  return columns.Finish();
}

/// Takes rows, each of one kind of action, in parts. The last part is the file's first.
class CheckpointFile {
 public:
  CheckpointFile(const Context& context, std::shared_ptr<const FileFormat> format)
      : context_(context), format_(std::move(format)) {}

  int64_t rows() const { return rows_; }

  /// `columns` are the schema's from `first` on, and the others are null.
  Status Append(int first, const arrow::ArrayVector& columns) {
    const int64_t length = columns[0]->length();
    if (length == 0) return Status::OK();
    arrow::ArrayVector all(format_->schema->num_fields());
    std::ranges::copy(columns, all.begin() + first);
    for (int i = 0; i < std::ssize(all); ++i) {
      if (!all[i])
        ARROW_RETURN_NOT_OK(
            arrow::MakeArrayOfNull(format_->schema->field(i)->type(), length).Value(&all[i]));
    }
    pending_.insert(pending_.begin() + batches_of_part_++,
                    arrow::RecordBatch::Make(format_->schema, length, std::move(all)));
    rows_ += length;
    return Status::OK();
  }

  /// Once there are rows enough, they become a row group while the caller prepares the next part.
  Status EndPart() {
    constexpr int64_t kLeastRows = 4096;
    batches_of_part_ = 0;
    if (rows_ - encoded_rows_ < kLeastRows) return Status::OK();
    encoded_rows_ = rows_;
    auto encode = [this, group = &groups_.emplace_front(), rows = std::exchange(pending_, {})] {
      return EncodeRowGroup(context_, *format_, rows).Value(group);
    };
    ARROW_RETURN_NOT_OK(encoding_.Drain());
    return encoding_.Submit(0, std::move(encode));
  }

  Result<std::string> Finish() {
    if (!pending_.empty())
      ARROW_RETURN_NOT_OK(
          EncodeRowGroup(context_, *format_, pending_).Value(&groups_.emplace_front()));
    ARROW_RETURN_NOT_OK(encoding_.Drain());
    std::string bytes;
    FileWriter writer(format_, [&](std::string_view more) {
      bytes += more;
      return Status::OK();
    });
    for (; !groups_.empty(); groups_.pop_front())
      ARROW_RETURN_NOT_OK(writer.Append(groups_.front()));
    ARROW_RETURN_NOT_OK(writer.Finish());
    return bytes;
  }

 private:
  const Context& context_;
  std::shared_ptr<const FileFormat> format_;
  arrow::RecordBatchVector pending_;
  int64_t batches_of_part_ = 0;
  int64_t rows_ = 0;
  int64_t encoded_rows_ = 0;
  std::deque<EncodedRowGroup> groups_;
  JobQueue encoding_{context_};  // Last, because its jobs use the rest.
};

Result<SchemaPtr> CheckpointSchema(const TableDefinition& table, arrow::FieldVector fields) {
  ARROW_ASSIGN_OR_RAISE(const FileBatch none, ToFileBatch({}));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr adds, AddRows(table, none));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr removes, RemoveRows(none, 0));
  fields.insert(fields.begin(), {field("add", adds->type()), field("remove", removes->type())});
  return arrow::schema(std::move(fields));
}

struct Encoded {
  std::string bytes;
  int64_t rows = 0;
  int64_t live_files = 0;
};

/// The file actions that `source` gives, as Parquet, after the table actions if there are any.
Result<Encoded> EncodeFrom(const Context& context, const TableDefinition& table,
                           std::string_view table_actions, int64_t now_ms,
                           const std::function<Status(const TakeFiles&)>& source) {
  arrow::FieldVector fields = TableActionFields();
  if (table_actions.starts_with(kV2Start))
    fields.push_back(field("checkpointMetadata", struct_({field("version", int64())})));
  ARROW_ASSIGN_OR_RAISE(
      SchemaPtr schema,
      CheckpointSchema(table, table_actions.empty() ? arrow::FieldVector() : fields));
  ARROW_ASSIGN_OR_RAISE(auto format, FileFormat::Make(std::move(schema), table.properties()));
  CheckpointFile file(context, std::move(format));
  Encoded encoded;
  ARROW_RETURN_NOT_OK(source([&](const FileState& files) -> Status {
    ARROW_RETURN_NOT_OK(file.EndPart());
    encoded.live_files += CountFiles(files.live);
    for (const FileBatch& batch : files.live) {
      ARROW_ASSIGN_OR_RAISE(ArrayPtr rows, AddRows(table, batch));
      ARROW_RETURN_NOT_OK(file.Append(0, {std::move(rows)}));
    }
    for (const FileBatch& batch : files.tombstones) {
      ARROW_ASSIGN_OR_RAISE(ArrayPtr rows,
                            RemoveRows(batch, now_ms - FileRetentionMs(table.properties())));
      ARROW_RETURN_NOT_OK(file.Append(1, {std::move(rows)}));
    }
    return Status::OK();
  }));
  // The table actions come first, so that a reader who wants only them stops early.
  ARROW_RETURN_NOT_OK(file.EndPart());
  ARROW_ASSIGN_OR_RAISE(const auto table_rows, TableActionRows(table_actions, fields));
  ARROW_RETURN_NOT_OK(file.Append(2, table_rows->fields()));
  ARROW_ASSIGN_OR_RAISE(encoded.bytes, file.Finish());
  encoded.rows = file.rows();
  return encoded;
}

bool HasManyFiles(const Snapshot& snapshot) {
  constexpr int64_t kMany = 50'000;
  constexpr int64_t kBytesInACommit = 500;
  constexpr int64_t kBytesInACheckpoint = 100;
  const LogSegment& segment = snapshot.segment();
  int64_t files = 0;
  for (const LogEntry& entry : segment.entries) files += entry.file.size / kBytesInACommit;
  const Checkpoint checkpoint = segment.checkpoint.value_or(Checkpoint());
  for (const ObjectInfo& part : checkpoint.parts) files += part.size / kBytesInACheckpoint;
  return std::max(files, snapshot.totals().value_or(FileTotals()).files) > kMany;
}

/// A few files are loaded, and then serve the next checkpoint too. Many only pass through.
Result<Encoded> EncodeActions(const Context& context, const Snapshot& snapshot,
                              std::string_view table_actions, int64_t now_ms) {
  const TableDefinition& table = *snapshot.table();
  if (HasManyFiles(snapshot)) {
    Result<Encoded> encoded =
        EncodeFrom(context, table, table_actions, now_ms, [&](const TakeFiles& take) {
          return StreamFiles(context, snapshot.location(), snapshot.segment(),
                             !table.partition_columns.empty(), take);
        });
    // Loading knows ways round a log file that is damaged or gone.
    if (!IsDamagedOrMissing(encoded.status())) return encoded;
  }
  ARROW_ASSIGN_OR_RAISE(const auto files, snapshot.Files(context, Detail::kAll));
  return EncodeFrom(context, table, table_actions, now_ms,
                    [&](const TakeFiles& take) { return take(*files); });
}

/// Stores file actions as a sidecar, and yields the line of a V2 checkpoint that refers to it.
Result<std::string> StoreSidecar(const Context& context, const Snapshot& snapshot,
                                 const Encoded& sidecar, int64_t now_ms) {
  if (sidecar.rows == 0) return "";
  const std::string name = context.NewUuid() + ".parquet";
  const Location& table = snapshot.location();
  ARROW_RETURN_NOT_OK(PutLogFile(table, fmt::format("{}/{}", kSidecarDirectory, name),
                                 sidecar.bytes, Durability::kSyncedWithParents));
  JsonWriter json;
  json.BeginObject()
      .Key("sidecar")
      .BeginObject()
      .Field("path", name)
      .Field("sizeInBytes", sidecar.bytes.size())
      .Field("modificationTime", now_ms);
  return json.EndObject().EndObject().EndLine().Finish();
}

}  // namespace

Status WriteClassicCheckpoint(const Context& context, const Snapshot& snapshot) {
  const int64_t now_ms = context.clock().NowMs();
  ARROW_ASSIGN_OR_RAISE(
      const Encoded checkpoint,
      EncodeActions(context, snapshot,
                    FirstLineOfV2(snapshot.version()) + TableActionLines(snapshot, now_ms),
                    now_ms));
  return PutLogFile(snapshot.location(), LogName(snapshot.version(), kClassicSuffix),
                    checkpoint.bytes, Durability::kSynced);
}

Status WriteCheckpoint(const Context& context, const Snapshot& snapshot) {
  const TableDefinition& table = *snapshot.table();
  const Location& location = snapshot.location();
  const int64_t now_ms = context.clock().NowMs();
  const bool is_v2 = IsActive(table, "v2Checkpoint");
  const std::string table_actions = TableActionLines(snapshot, now_ms);
  ARROW_ASSIGN_OR_RAISE(
      Encoded checkpoint,
      EncodeActions(context, snapshot, is_v2 ? "" : std::string_view(table_actions), now_ms));
  std::string suffix(kClassicSuffix);
  if (is_v2) {
    ARROW_ASSIGN_OR_RAISE(const std::string references,
                          StoreSidecar(context, snapshot, checkpoint, now_ms));
    checkpoint.bytes = FirstLineOfV2(snapshot.version()) + references + table_actions;
    checkpoint.rows += std::ranges::count(checkpoint.bytes, '\n');
    suffix = fmt::format(".checkpoint.{}.json", context.NewUuid());
  }
  // Synced, because a log clean-up will rely on it.
  const std::string name = LogName(snapshot.version(), suffix);
  const Status stored =
      location.store().PutIfAbsent(LogPath(location, name), checkpoint.bytes, Durability::kSynced);
  if (!stored.ok()) return Is(stored, ErrorCode::kFileExists) ? Status::OK() : stored;
  if (location.cache() != nullptr) location.cache()->Keep(name, checkpoint.bytes);
  JsonWriter hint;
  hint.BeginObject()
      .Field("version", snapshot.version())
      .Field("size", checkpoint.rows)
      .Field("numOfAddFiles", checkpoint.live_files);
  return location.Eventually([location, text = hint.EndObject().Finish()] {
    return location.store().Put(LogPath(location, kCheckpointHint), text);
  });
}

}  // namespace ebro
