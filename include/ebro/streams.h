#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ebro/export.h"
#include "ebro/table.h"

// Reading a table's new rows, writing batches exactly once, and the two joined.
namespace EBRO_EXPORT ebro {

class EBRO_HIDDEN Batcher;
class EBRO_HIDDEN BatchWriter;

/// A place in a table's stream of rows: the next file to read.
struct SourceOffset {
  static Result<SourceOffset> Parse(std::string_view json);
  std::string ToJson() const;

  bool operator==(const SourceOffset&) const = default;

  std::string table_id;
  int64_t version = 0;
  /// How many files have been read, of those that the commit added.
  int64_t index = 0;
  /// The files are all those of the version instead.
  bool in_snapshot = false;
};

struct SourceOptions {
  /// Unset: the rows that the table has, and then the new ones. Otherwise only the commits from a
  /// version or a time on; `Latest` means those that are yet to come.
  std::optional<AsOf> start;
  /// Yield the change data feed. The rows that the table has at first are its inserts.
  bool change_feed = false;
  /// Pass over the whole of a commit that deletes or updates rows, its new rows included.
  /// Otherwise, without the feed, such a commit is the error `kDataChanged`.
  bool skip_change_commits = false;
  /// Go on after a column is dropped, renamed or given another type, which is otherwise the error
  /// `kSchemaChanged`.
  bool allow_schema_changes = false;
  std::optional<std::vector<std::string>> columns;
  std::optional<Filter> filter;
  /// Limits on a batch. It has at least one file, and all of a commit that changes rows.
  int64_t max_files = 1000;
  int64_t max_bytes = 256 << 20;  ///< Of the files, as they are stored.
};

struct SourceBatch {
  /// In the columns that the table had when they were written.
  std::shared_ptr<arrow::RecordBatchReader> rows;
  /// 0 if there was nothing new.
  int64_t files = 0;
  SourceOffset next;
  /// Whether `next` was the end of the table.
  bool is_caught_up = false;
};

/// Cuts a table's rows into batches, in the order of its commits. Compaction does not show.
/// Thread-safe. The caller keeps the offset:
///
///   ARROW_ASSIGN_OR_RAISE(ebro::SourceOffset offset, source.Start());
///   ARROW_ASSIGN_OR_RAISE(ebro::SourceBatch batch, source.Read(offset));
///   offset = batch.next;  // Once the rows are dealt with.
class DeltaSource {
 public:
  static Result<DeltaSource> Open(const std::string& path, SourceOptions options = {},
                                  const Connection& connection = {}, const StopToken& stop = {});

  const DeltaTable& table() const { return table_; }

  /// Where the options say to start, as of now.
  Result<SourceOffset> Start(const StopToken& stop = {}) const;

  /// The next batch. With nothing new, that costs one request. Fails with `kTableReplaced` if the
  /// offset is another table's, and with `kDataVacuumed` if commits or files are gone.
  Result<SourceBatch> Read(const SourceOffset& from, const StopToken& stop = {}) const;

 private:
  DeltaSource(DeltaTable table, std::shared_ptr<Batcher> batcher)
      : table_(std::move(table)), batcher_(std::move(batcher)) {}

  DeltaTable table_;
  std::shared_ptr<Batcher> batcher_;
};

struct SinkOptions {
  /// Tells the job from others that write to the table. It is the id of its application
  /// transaction.
  std::string name = "job";
  /// Appends or overwrites, and defines a table that does not exist yet.
  WritePlan plan;
  /// With keys, batches are upserts; with a sequence as well, change events.
  ChangesPlan upsert;
};

/// The last batch that a job has committed.
struct SinkCheckpoint {
  int64_t batch_id = 0;
  std::string json = "null";  ///< The caller's own.
};

/// Commits each batch together with a checkpoint, and only once. Thread-safe.
class DeltaSink {
 public:
  /// The table need not exist.
  static Result<DeltaSink> Open(const std::string& path, SinkOptions options = {},
                                const Connection& connection = {});

  const std::string& location() const { return table_.location(); }

  /// Unset if the table does not exist yet.
  Result<std::optional<Description>> Describe(const StopToken& stop = {}) const;

  /// Where to resume; unset for a new job. This and `Write` fail with `kRestoredElsewhere` if
  /// another engine has restored the table since the last batch.
  Result<std::optional<SinkCheckpoint>> LastCheckpoint(const StopToken& stop = {}) const;

  /// Batch ids must rise, and one that does not is skipped as a replay. Fails with `kConflict` if
  /// the job's place has moved since this sink last saw it: then resume from `LastCheckpoint`.
  /// Without data, only the checkpoint moves.
  Result<WriteReport> Write(const std::optional<Data>& data, const SinkCheckpoint& checkpoint,
                            const StopToken& stop = {}) const;

 private:
  DeltaSink(DeltaTable table, std::shared_ptr<BatchWriter> writer)
      : table_(std::move(table)), writer_(std::move(writer)) {}

  DeltaTable table_;
  std::shared_ptr<BatchWriter> writer_;
};

struct FollowOptions {
  using Rows = std::shared_ptr<arrow::RecordBatchReader>;

  SourceOptions source;
  SinkOptions sink;
  /// For the source. It is for the target too, or instead, unless that is on disk or in another
  /// cloud than the source.
  Connection connection;
  std::optional<Connection> target_connection;

  /// Makes the rows to write of a batch; null means none. It may see a batch more than once, and
  /// sees one that decodes to more than about 64 MB in slices.
  std::function<Result<Rows>(Rows, const DeltaSink& target)> transform;
  /// Is asked after each batch whether to go on, and may sleep first if the job has caught up. By
  /// default, the job ends when it has.
  std::function<Result<bool>(bool is_caught_up)> go_on;
};

struct FollowReport {
  int64_t batches = 0;
  int64_t rows_inserted = 0;
  int64_t rows_updated = 0;
  int64_t rows_deleted = 0;
  /// The last version of the source that the target has in full; -1 for none.
  int64_t source_version = -1;
};

/// Writes each of a source's rows to a target exactly once, however often the job is killed and
/// however many copies of it run. Its place is its checkpoint in the target.
Result<FollowReport> Follow(const std::string& source_path, const std::string& target_path,
                            const FollowOptions& options = {}, const StopToken& stop = {});

}  // namespace EBRO_EXPORT ebro
