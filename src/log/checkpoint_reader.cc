#include "log/checkpoint_reader.h"

#include <ranges>

#include <arrow/api.h>
#include <arrow/util/uri.h>
#include <parquet/statistics.h>

#include "datafile/chunk_pages.h"
#include "datafile/column_reader.h"
#include "datafile/file_mapping.h"
#include "log/json_log.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::field;
using OnAction = std::function<Status(std::string_view, const Json&)>;

/// Kinds of action, each with a field that it always has.
using Kinds = std::vector<std::pair<std::string, std::string>>;

bool IsJson(const ObjectInfo& part) { return part.name.ends_with(".json"); }

bool IsAllNull(const ParquetFile& file, int row_group, int leaf) {
  const auto chunk = file.footer().RowGroup(row_group)->ColumnChunk(leaf);
  const auto stats = chunk->encoded_statistics();
  return stats && stats->has_null_count && stats->null_count == chunk->num_values();
}

/// Some rows of one row group of a checkpoint.
class Rows {
 public:
  Rows(FilePtr file, int row_group, RowRange range, Prefetcher::Hold fetched)
      : file_(std::move(file)),
        row_group_(row_group),
        selection_{range},
        fetched_(std::move(fetched)) {}

  int64_t size() const { return selection_.size(); }

  /// Null if the checkpoint lacks the column, or its statistics show that it is all null.
  Result<ArrayPtr> Read(const std::vector<std::string>& names) const {
    arrow::FieldVector path;
    for (const std::string& name : names) path.push_back(field(name, arrow::null()));
    const FileField* found = FileMapping().Find(*file_, path);
    if (found == nullptr ||
        (found->is_leaf() && IsAllNull(*file_, row_group_, found->column_index)))
      return nullptr;
    const auto reader = MakeColumnReader(file_, row_group_, *found);
    reader->Announce(selection_.range);
    return reader->Read(selection_, StringLayout::kOffsets);
  }

  /// Keeps the rows that hold an action of a kind, and yields their key.
  Result<ArrayPtr> NarrowTo(const std::string& kind, const std::string& key) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr keys, Read({kind, key}));
    RowList rows = keys ? ValidRows(*keys) : RowList();
    if (rows.empty()) return nullptr;
    const int64_t first = rows.front();
    const int64_t count = rows.back() - first + 1;
    selection_.range = {selection_.range.begin + first, selection_.range.begin + first + count};
    if (count == std::ssize(rows)) return keys->Slice(first, count);
    for (uint32_t& row : rows) row -= first;
    return TakeRows(keys->Slice(first, count), selection_.rows.emplace(std::move(rows)));
  }

  /// Whether any row has a value at a path.
  Result<bool> Any(const std::vector<std::string>& names) const {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Read(names));
    return values && values->null_count() < values->length();
  }

  const ParquetFile& file() const { return *file_; }

 private:
  FilePtr file_;
  int row_group_;
  RowSelection selection_;
  Prefetcher::Hold fetched_;
};

/// Asks a remote store for what a row group holds of some kinds of action, apart from statistics
/// unless they are wanted.
Prefetcher::Hold FetchActions(const ParquetFile& file, int row_group, const Kinds& kinds,
                              Detail detail) {
  if (!file.is_remote()) return {};
  ByteRanges ranges;
  for (const auto& [kind, key] : kinds) {
    const FileField* action = FileMapping().Find(file, {field(kind, arrow::null())});
    const FileField* keys =
        FileMapping().Find(file, {field(kind, arrow::null()), field(key, arrow::null())});
    if (keys == nullptr || !keys->is_leaf() || IsAllNull(file, row_group, keys->column_index))
      continue;
    for (const FileField& member : action->children) {
      if (member.field->name().starts_with("stats") && detail < Detail::kStats) continue;
      for (const int leaf : LeavesOf(member))
        ranges.push_back(RangeOf(*file.footer().RowGroup(row_group)->ColumnChunk(leaf)));
    }
  }
  return file.Fetch(std::move(ranges));
}

Result<FilePtr> OpenPart(const Location& table, const ObjectInfo& part) {
  const std::string path = LogPath(table, part.name);
  if (!table.is_remote() || part.size <= 0 || part.size > ObjectCache::kLargestObject)
    return ParquetFile::Open(table, path, part.size);
  ARROW_ASSIGN_OR_RAISE(std::string bytes, ReadLogFile(table, part.name));
  return ParquetFile::InMemory(path, std::move(bytes));
}

/// Opens Parquet files of the log to read some kinds of action, and cuts them into pieces of at
/// most `most_rows` rows.
Result<std::vector<Rows>> OpenParts(const Context& context, const Location& table,
                                    const std::vector<ObjectInfo>& parts, const Kinds& kinds,
                                    Detail detail, int64_t most_rows) {
  ARROW_ASSIGN_OR_RAISE(const auto files, table.ForRequests(context).Map<FilePtr>(
                                              parts.size(), INT64_MAX,
                                              [&](size_t i) { return OpenPart(table, parts[i]); }));
  std::vector<Rows> pieces;
  for (const FilePtr& file : files) {
    ARROW_RETURN_NOT_OK(file->Guarded([&] {
      for (int group = 0; group < file->footer().num_row_groups(); ++group) {
        const int64_t rows = file->footer().RowGroup(group)->num_rows();
        const Prefetcher::Hold fetched = FetchActions(*file, group, kinds, detail);
        for (int64_t begin = 0; begin < rows; begin += most_rows)
          pieces.emplace_back(file, group, RowRange{begin, std::min(rows, begin + most_rows)},
                              fetched);
      }
      return Status::OK();
    }));
  }
  return pieces;
}

/// Goes through JSON, so that one parser serves commits and checkpoints.
Status VisitRows(Rows rows, const std::string& kind, const std::string& key,
                 const OnAction& visit) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr keys, rows.NarrowTo(kind, key));
  if (!keys) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr actions, rows.Read({kind}));
  for (int64_t row = 0; row < actions->length(); ++row) {
    ARROW_ASSIGN_OR_RAISE(const Json action, Json::Parse(PlainText(*actions, row)));
    ARROW_RETURN_NOT_OK(visit(kind, action));
  }
  return Status::OK();
}

Status VisitCheckpoint(const Context& context, const Location& table, const Checkpoint& checkpoint,
                       const Kinds& kinds, const OnAction& visit) {
  if (IsJson(checkpoint.parts[0])) {
    return VisitActions(table, checkpoint.parts[0].name, [&](auto kind, auto line) -> Status {
      if (!std::ranges::contains(kinds, kind, &Kinds::value_type::first)) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(const Json action, ParseAction(kind, line));
      return visit(kind, action);
    });
  }
  ARROW_ASSIGN_OR_RAISE(const auto groups, OpenParts(context, table, checkpoint.parts, kinds,
                                                     Detail::kAll, INT32_MAX));
  for (const Rows& rows : groups) {
    for (const auto& kind : kinds) {
      ARROW_RETURN_NOT_OK(
          rows.file().Guarded([&] { return VisitRows(rows, kind.first, kind.second, visit); }));
    }
  }
  return Status::OK();
}

/// Fills in statistics that the checkpoint holds only as a struct.
Result<ArrayPtr> WithParsedStats(const Rows& rows, const ArrayPtr& stats) {
  if (stats->null_count() == 0) return stats;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr parsed, rows.Read({"add", "stats_parsed"}));
  if (!parsed) return stats;
  arrow::StringBuilder merged;
  for (int64_t row = 0; row < rows.size(); ++row) {
    const arrow::Array& source = stats->IsValid(row) ? *stats : *parsed;
    ARROW_RETURN_NOT_OK(source.IsValid(row) ? merged.Append(PlainText(source, row))
                                            : merged.AppendNull());
  }
  return merged.Finish();
}

Result<std::optional<FileBatch>> ReadBatch(Rows rows, const std::string& kind, Detail detail,
                                           bool partitioned) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr paths, rows.NarrowTo(kind, "path"));
  if (!paths) return std::nullopt;
  const TypePtr type = FileBatch::TypeAt(detail);
  arrow::ArrayVector columns;
  for (const FieldPtr& column : type->fields()) {
    // Nested columns are slow to read and mostly empty.
    bool present = column->name() != "partitionValues" || partitioned;
    if (column->name() == "deletionVector") {
      ARROW_ASSIGN_OR_RAISE(present, rows.Any({kind, "deletionVector", "storageType"}));
    }
    ArrayPtr values = columns.empty() ? paths : nullptr;
    if (!values && present) {
      ARROW_ASSIGN_OR_RAISE(values, rows.Read({kind, column->name()}));
    }
    if (!values) values = std::make_shared<arrow::NullArray>(rows.size());
    ARROW_ASSIGN_OR_RAISE(values, FileMapping().Conform(values, column->type(), column->type()));
    if (column->name() == "stats" && kind == "add") {
      ARROW_ASSIGN_OR_RAISE(values, WithParsedStats(rows, values));
    }
    columns.push_back(std::move(values));
  }
  return FileBatch(std::make_shared<arrow::StructArray>(type, rows.size(), columns));
}

Status AddJsonFiles(const Context& context, const Location& table, const ObjectInfo& part,
                    FileState& state) {
  if (!IsJson(part)) return Status::OK();
  const LogEntry entry{state.version, state.version, part};
  ARROW_ASSIGN_OR_RAISE(const auto runs,
                        ReadFileActions(context, table, {&entry, 1}, state.detail));
  for (const auto& [rows, is_add] : runs) {
    std::array<RowList, 2> removes_and_adds;
    for (uint32_t row = 0; row < is_add.size(); ++row)
      removes_and_adds[is_add[row] ? 1 : 0].push_back(row);
    ARROW_ASSIGN_OR_RAISE(FileBatch removes, rows.Take(removes_and_adds[0]));
    ARROW_ASSIGN_OR_RAISE(FileBatch adds, rows.Take(removes_and_adds[1]));
    state.live.push_back(std::move(adds));
    if (state.detail == Detail::kAll) state.tombstones.push_back(std::move(removes));
  }
  return Status::OK();
}

Kinds FileKinds(Detail detail) {
  return detail == Detail::kAll ? Kinds{{"add", "path"}, {"remove", "path"}}
                                : Kinds{{"add", "path"}};
}

/// The pieces of all the Parquet files that may hold file actions.
Result<std::vector<Rows>> OpenFileActions(const Context& context, const Location& table,
                                          const Checkpoint& checkpoint, Detail detail,
                                          int64_t piece_rows) {
  ARROW_ASSIGN_OR_RAISE(auto parts, ReadSidecars(context, table, checkpoint));
  if (!IsJson(checkpoint.parts[0]))
    parts.insert(parts.begin(), checkpoint.parts.begin(), checkpoint.parts.end());
  return OpenParts(context, table, parts, FileKinds(detail), detail, piece_rows);
}

Status AddFiles(const Context& context, std::span<const Rows> pieces, bool partitioned,
                FileState& state) {
  for (const auto& kind : FileKinds(state.detail)) {
    ARROW_ASSIGN_OR_RAISE(
        auto batches,
        context.Map<std::optional<FileBatch>>(pieces.size(), INT64_MAX, [&](size_t i) {
          return pieces[i].file().Guarded(
              [&] { return ReadBatch(pieces[i], kind.first, state.detail, partitioned); });
        }));
    for (std::optional<FileBatch>& batch : batches) {
      if (batch) (kind.first == "add" ? state.live : state.tombstones).push_back(std::move(*batch));
    }
  }
  return Status::OK();
}

}  // namespace

Result<TableActions> ReadCheckpointActions(const Context& context, const Location& table,
                                           const Checkpoint& checkpoint) {
  const Kinds kinds = {{"protocol", "minReaderVersion"},
                       {"metaData", "id"},
                       {"txn", "appId"},
                       {"domainMetadata", "domain"}};
  TableActions actions;
  ARROW_RETURN_NOT_OK(
      VisitCheckpoint(context, table, checkpoint, kinds,
                      [&](auto kind, const Json& action) { return actions.Apply(kind, action); }));
  return actions;
}

Result<std::vector<ObjectInfo>> ReadSidecars(const Context& context, const Location& table,
                                             const Checkpoint& checkpoint) {
  std::vector<ObjectInfo> sidecars;
  ARROW_RETURN_NOT_OK(VisitCheckpoint(
      context, table, checkpoint, {{"sidecar", "path"}}, [&](auto, const Json& sidecar) {
        // Sidecars are always in this directory, whatever the path says.
        const std::string path = arrow::util::UriUnescape(sidecar["path"].text());
        sidecars.push_back(
            {fmt::format("{}/{}", kSidecarDirectory, path.substr(path.rfind('/') + 1)),
             sidecar["sizeInBytes"].integer().value_or(0)});
        return Status::OK();
      }));
  return sidecars;
}

Result<FileState> ReadCheckpointFiles(const Context& context, const Location& table,
                                      const Checkpoint& checkpoint, Detail detail,
                                      bool partitioned) {
  FileState state{.version = checkpoint.version, .detail = detail};
  ARROW_RETURN_NOT_OK(AddJsonFiles(context, table, checkpoint.parts[0], state));
  // libparquet, if it must read the partition values, starts each piece from its row group's start.
  const int64_t piece_rows = detail == Detail::kIdentity || !partitioned ? 1 << 16 : 1 << 18;
  ARROW_ASSIGN_OR_RAISE(const auto pieces,
                        OpenFileActions(context, table, checkpoint, detail, piece_rows));
  ARROW_RETURN_NOT_OK(AddFiles(context, pieces, partitioned, state));
  return state;
}

Status StreamCheckpointFiles(const Context& context, const Location& table,
                             const Checkpoint& checkpoint, bool partitioned,
                             const TakeFiles& take) {
  ARROW_ASSIGN_OR_RAISE(auto pieces, OpenFileActions(context, table, checkpoint, Detail::kAll,
                                                     partitioned ? 1 << 17 : 1 << 14));
  for (; !pieces.empty(); pieces.pop_back()) {
    FileState part;
    ARROW_RETURN_NOT_OK(AddFiles(context, std::span(pieces).last(1), partitioned, part));
    ARROW_RETURN_NOT_OK(take(part));
  }
  FileState rest{.version = checkpoint.version};
  ARROW_RETURN_NOT_OK(AddJsonFiles(context, table, checkpoint.parts[0], rest));
  return take(rest);
}

}  // namespace ebro
