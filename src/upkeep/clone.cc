#include "upkeep/clone.h"

#include <algorithm>
#include <filesystem>

#include "base/progress.h"
#include "datafile/parquet_file.h"
#include "features/row_tracking.h"
#include "ops/schema_evolution.h"
#include "protocol/deletion_vector.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "txn/state_files.h"
#include "upkeep/file_swap.h"
#include "upkeep/loans.h"

namespace ebro {
namespace {

/// The source's definition, without what belongs to its history.
Result<DefinitionPtr> DefinitionOfClone(const Context& context, const TableDefinition& source) {
  ARROW_RETURN_NOT_OK(CheckWritable(source));
  Metadata metadata = source.metadata;
  metadata.id = context.NewUuid();
  metadata.name.reset();
  metadata.created_time_ms = context.clock().NowMs();
  // Under new names for the hidden columns, the row ids that files store do not meet the new ones.
  std::erase_if(metadata.properties, [](const auto& entry) {
    return IsInternalProperty(entry.first) && entry.first != property::kMaxColumnId;
  });
  std::vector<std::string> features = FeaturesOf(source.protocol);
  Protocol protocol =
      std::erase(features, "checkpointProtection") > 0 ? ProtocolOf(features) : source.protocol;
  ARROW_RETURN_NOT_OK(NameRowIdColumns(context, protocol, *source.schema, metadata.properties));
  return TableDefinition::Make(std::move(protocol), std::move(metadata), source.clustering);
}

/// The clone's first vacuum would delete what is there.
Status CheckEmpty(const Location& target) {
  std::string found;
  const auto note = [&](std::string_view path) {
    const bool counts = found.empty() && !path.starts_with('.') && !path.starts_with('_');
    if (counts && !path.ends_with('/')) found = path;
    return counts;
  };
  const Status status = target.store().ListTree(target.root(), note).status();
  if (found.empty()) return Is(status, ErrorCode::kUnsupportedFeature) ? Status::OK() : status;
  return Error(ErrorCode::kInvalidArgument, "{} already holds {}; choose an empty or a new path",
               target.name(), found);
}

Status ReferTo(const Context& context, const Location& source, const Location& target,
               std::vector<DataFile>& files) {
  if (!target.SharesScheme(source.name())) {
    return Error(ErrorCode::kInvalidArgument,
                 "a shallow clone must be in the store that its source is in; make a deep one");
  }
  const auto absolute = [&](std::string_view uri) {
    return source.Resolve(uri).Map(
        [&](const std::string& path) { return source.AbsoluteUriOf(path); });
  };
  for (DataFile& file : files) {
    ARROW_ASSIGN_OR_RAISE(file.path, absolute(file.path));
    std::optional<DeletionVector>& vector = file.deletion_vector;
    if (!vector) continue;
    ARROW_ASSIGN_OR_RAISE(const auto stored, UriOfVector(*vector));
    if (!stored) continue;
    vector->storage_type = "p";
    ARROW_ASSIGN_OR_RAISE(vector->path_or_inline, absolute(*stored));
  }
  return CheckPresent(context, target, files);
}

/// Unset if the source is ours only to read, which is a common reason to clone it.
Result<std::optional<std::string>> AskToBorrow(const Context& context, const Location& source,
                                               const Location& target,
                                               std::span<const DataFile> files) {
  const Result<std::string> record = RecordLoan(context, source, target, files, Loan::kPending);
  if (record.ok()) return *record;
  if (!Is(record.status(), ErrorCode::kAccessDenied)) return record.status();
  context.Warn("a vacuum of the source will not know of this clone: " + record.status().message());
  return std::nullopt;
}

bool IsWithin(const Location& source, const DataFile& file) {
  const std::filesystem::path path = source.RelativePathOf(file.path).value_or("/");
  return path.is_relative() && path == path.lexically_normal() &&
         !path.string().starts_with("..") && !path.string().starts_with(kLogDirectory);
}

/// A new name, so that two clones which race for one place share no file. It is in the same
/// directory, if that is plainly within the table.
std::string NameOfCopy(const Context& context, const Location& source, const DataFile& file) {
  const std::filesystem::path old = IsWithin(source, file) ? *source.RelativePathOf(file.path) : "";
  return old.parent_path() / fmt::format("part-{}.parquet", context.NewUuid());
}

Status CopyBytes(const Context& context, const ObjectReader& reader, ObjectWriter& writer,
                 Meter* meter) {
  constexpr int64_t kPieceBytes = 4 << 20;
  ByteBuffer buffer;
  for (int64_t done = 0; done < reader.size(); done += kPieceBytes) {
    const size_t size = std::min(kPieceBytes, reader.size() - done);
    ARROW_RETURN_NOT_OK(context.CheckStop());
    ARROW_RETURN_NOT_OK(reader.ReadAt(done, {buffer.Reset(size), size}));
    ARROW_RETURN_NOT_OK(writer.Append(AsText(buffer.bytes())));
    if (meter != nullptr) meter->Add(static_cast<int64_t>(size));
  }
  return writer.Close();
}

Status CopyFile(const Context& context, const Location& source, DataFile& file, StagedFiles& staged,
                Meter& meter) {
  ARROW_ASSIGN_OR_RAISE(const std::string path, source.Resolve(file.path));
  // A log can name any file of the store, and must not have it copied to where others can read it.
  if (!IsWithin(source, file)) ARROW_RETURN_NOT_OK(ParquetFile::Open(source, path, 0));
  ARROW_ASSIGN_OR_RAISE(const auto reader, source.store().Open(path, 0));
  const std::string name = NameOfCopy(context, source, file);
  ARROW_ASSIGN_OR_RAISE(const auto writer, staged.Create(name));
  file.path = EncodePath(name);
  file.size = reader->size();
  return CopyBytes(context, *reader, *writer, &meter);
}

/// Even a shallow clone needs its own, as a number can name only a file of the table itself.
Status CopyState(const Context& context, const Snapshot& source, const Location& target,
                 ChangeSet& changes) {
  const Location& from = source.location();
  for (const auto& [name, number] : StateFilesOf(source.actions())) {
    if (number == kNoStateFile) continue;
    ARROW_ASSIGN_OR_RAISE(const auto reader, from.store().Open(from.PathOf(StatePath(number)), 0));
    ARROW_ASSIGN_OR_RAISE(const auto writer, CreateStateFile(context, target, name, changes));
    ARROW_RETURN_NOT_OK(CopyBytes(context, *reader, *writer, nullptr));
  }
  return Status::OK();
}

Status CopyFiles(const Context& context, const Location& source, std::vector<DataFile>& files,
                 StagedFiles& staged) {
  Meter meter(context, "Copying", SumSizes(files));
  // Each copy holds a piece and a part of an upload.
  const size_t lanes = std::clamp<int64_t>(context.window_bytes() / (10 << 20), 1, 16);
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::optional<DeletionVectorFile> vectors;
  const auto store_vectors = [&] {
    const auto full = std::exchange(vectors, std::nullopt);
    return full ? staged.Put(full->path(), full->bytes()) : Status::OK();
  };
  const auto copy = [&](DataFile& file) -> Status {
    ARROW_RETURN_NOT_OK(CopyFile(context, source, file, staged, meter));
    if (!file.deletion_vector) return Status::OK();
    const int64_t rows = file.CountRecords().value_or(0);
    ARROW_ASSIGN_OR_RAISE(const RowSet masked, LoadMaskedRows(source, file.deletion_vector, rows));
    std::lock_guard lock(mutex);
    if (!vectors) vectors.emplace(context);
    file = vectors->Mask(file, rows, masked);
    return vectors->bytes().size() > 4 << 20 ? store_vectors() : Status::OK();
  };
  const Location& slower = source.is_remote() ? source : staged.location();
  ARROW_RETURN_NOT_OK(slower.ForRequests(context).ForEach(lanes, INT64_MAX, [&](size_t) {
    Status status;
    for (size_t i = 0; status.ok() && (i = next++) < files.size();) status = copy(files[i]);
    if (!status.ok()) next = files.size();
    return status;
  }));
  return store_vectors();
}

}  // namespace

Result<NewTableReport> RunClone(const Context& context, const Snapshot& source, TableLog& target,
                                bool shallow, bool dry_run) {
  NewTableReport report{.location = target.location().name(), .dry_run = dry_run};
  std::vector<DataFile> borrowed;
  std::optional<std::string> pending;
  const auto attempt = [&](const SnapshotPtr& existing) -> Result<Outcome> {
    if (existing) {
      return Error(ErrorCode::kTableExists, "there is a table at {}; choose another path",
                   report.location);
    }
    ARROW_RETURN_NOT_OK(CheckEmpty(target.location()));
    ARROW_ASSIGN_OR_RAISE(const DefinitionPtr table, DefinitionOfClone(context, *source.table()));
    if (Supports(table->protocol, kCatalogManaged) && target.location().managed() == nullptr) {
      return Error(ErrorCode::kUnsupportedFeature,
                   "a catalog-managed table cannot be cloned; write its rows to a new table");
    }
    ChangeSet changes{.operation = "CLONE",
                      .parameters = {{"source", source.location().name()},
                                     {"sourceVersion", std::to_string(source.version())},
                                     {"isShallow", shallow ? "true" : "false"}}};
    changes.actions.transactions = source.actions().transactions;
    changes.actions.domains = source.actions().domains;
    changes.actions.domains.erase(kRowTrackingDomain);
    Redefine(nullptr, *table, table->metadata, changes);

    ARROW_ASSIGN_OR_RAISE(const auto state, source.Files(context, Detail::kAll));
    std::vector<DataFile>& files = changes.adds = ListFiles(state->live);
    ARROW_RETURN_NOT_OK(CountRecords(context, source.location(), files));
    for (DataFile& file : files) {
      file.base_row_id = file.default_row_commit_version = std::nullopt;
      report.rows += file.CountRecords().value_or(0) - file.masked_rows();
    }
    if (shallow) {
      ARROW_RETURN_NOT_OK(ReferTo(context, source.location(), target.location(), files));
      if (!dry_run && !files.empty() && !pending) {
        borrowed = files;
        ARROW_ASSIGN_OR_RAISE(pending,
                              AskToBorrow(context, source.location(), target.location(), files));
      }
    } else if (!dry_run) {
      const auto& staged =
          changes.staged.emplace_back(std::make_shared<StagedFiles>(target.location(), table));
      ARROW_RETURN_NOT_OK(CopyFiles(context, source.location(), files, *staged));
    }
    if (!dry_run) ARROW_RETURN_NOT_OK(CopyState(context, source, target.location(), changes));
    report.files = std::ssize(files);
    report.bytes = SumSizes(files);
    report.bytes_copied = shallow ? 0 : report.bytes;
    report.schema_changes = DescribeSchemaChanges(nullptr, *table);
    return Outcome{std::move(changes)};
  };
  ARROW_RETURN_NOT_OK(
      AutoCommit(target).Run(context, {.dry_run = dry_run}, Patience::kToDeadline, attempt));
  // If this fails, the pending record serves as well, now that there is a clone.
  if (pending &&
      RecordLoan(context, source.location(), target.location(), borrowed, Loan::kMade).ok())
    std::ignore = source.location().store().Delete(*pending);
  return report;
}

}  // namespace ebro
