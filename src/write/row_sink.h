#pragma once

#include <arrow/record_batch.h>

#include "base/job_queue.h"
#include "txn/staged_files.h"
#include "write/file_roller.h"
#include "write/pipeline.h"
#include "write/spool.h"

namespace ebro {

/// The path of every new row: partitioned, encoded and stored. Memory stays bounded however many
/// the rows and their partitions. Not thread-safe.
class RowSink {
 public:
  /// `directory` is empty or ends in a slash.
  RowSink(const Context& context, const Location& location, const DefinitionPtr& table,
          std::string directory = "");

  /// Takes rows of the table or, with a pipeline, what that makes of the batch.
  Status Push(const arrow::RecordBatch& batch, const Pipeline* pipeline = nullptr);

  /// The files are not sealed yet. Without this call they are deleted.
  Result<std::shared_ptr<StagedFiles>> Finish();

 private:
  /// Rows that wait for their row group to fill.
  struct Waiting {
    struct Slice {
      BatchPtr batch;  // Shared by many partitions, and cut only when needed.
      int64_t offset;
      int64_t length;
    };

    arrow::RecordBatchVector Cut() const;

    std::vector<Spool::Ticket> spilled;  // These came first.
    std::vector<Slice> in_memory;
    int64_t rows = 0;
    int64_t bytes = 0;
  };

  struct Partition {
    std::unique_ptr<FileRoller> files;
    Waiting waiting;
    std::vector<Waiting> put_off;  // Full row groups, spilled until a file is free.
    int64_t turns = 0;
    bool open = false;  // Whether its file may be.
  };

  int64_t RowGroupBytes() const;
  Status Distribute();
  Status EmptyMemory();
  Status Add(const PartitionKey& key, Waiting::Slice slice, int64_t bytes);
  Status Spill(Waiting& waiting);
  Status Flush(Partition& partition);
  Status Write(Partition& partition, Waiting waiting, bool close);

  const Context& context_;
  std::string directory_;
  std::shared_ptr<StagedFiles> staged_;
  const TableDefinition& table_;
  /// Made for the first row: without one, any schema will do.
  std::optional<FileSettings> settings_;
  Spool spill_;

  arrow::RecordBatchVector ungrouped_;
  int64_t ungrouped_bytes_ = 0;
  std::vector<std::pair<std::weak_ptr<arrow::RecordBatch>, int64_t>> grouped_;
  std::map<PartitionKey, Partition> partitions_;
  int open_files_ = 0;

  JobQueue encoding_;  // Last, because its jobs use the rest.
};

/// Calls `take` for each batch of a caller's stream, once it is known to be sound.
Status ForEachBatch(const Context& context, arrow::RecordBatchReader& rows,
                    const std::function<Status(const arrow::RecordBatch&)>& take);

/// Stores a stream's rows, as a pipeline makes them. The files are gone if this fails.
Result<std::shared_ptr<StagedFiles>> StageRows(const Context& context, const Location& location,
                                               const Pipeline& pipeline,
                                               arrow::RecordBatchReader& rows);

/// Runs rows through a pipeline without storing them, and yields how many there were.
Result<int64_t> TryRows(const Context& context, const Pipeline& pipeline,
                        arrow::RecordBatchReader& rows);

}  // namespace ebro
