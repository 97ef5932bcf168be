#pragma once

#include "base/job_queue.h"
#include "datafile/column_reader.h"
#include "write/file_roller.h"

namespace ebro {

/// Fills new files with rows that the table has already, one partition after another. Row groups
/// are encoded in the background. Not thread-safe.
class FileFiller {
 public:
  FileFiller(const Context& context, FileSettings settings, StagedFiles& staged)
      : context_(context), settings_(std::move(settings)), staged_(staged), encoding_(context) {}

  const FileSettings& settings() const { return settings_; }

  /// Ends the current file, and goes on in the partition `key`, which `model` is in. The result has
  /// all of its files after `Finish`.
  Result<std::shared_ptr<const FileRoller>> Start(PartitionKey key, const DataFile& model);

  /// `rows` start with the table's columns. They wait until they fill a row group.
  Status Add(const arrow::RecordBatch& rows);

  /// Encodes some rows as one row group, under the current batch budget.
  using EncodeRows = std::function<Result<EncodedRowGroup>(RowRange)>;

  /// Adds `rows` as one row group, whose making holds about `bytes`. If they exceed `max_bytes`,
  /// they become several.
  Status Add(RowRange rows, int64_t bytes, int64_t max_bytes, EncodeRows encode);

  Status Finish();

 private:
  Status Flush(bool close);

  const Context& context_;
  const FileSettings settings_;
  StagedFiles& staged_;
  std::shared_ptr<FileRoller> roller_;
  int64_t turns_ = 0;
  arrow::RecordBatchVector waiting_;
  int64_t waiting_bytes_ = 0;
  int64_t waiting_rows_ = 0;
  JobQueue encoding_;  // Last, because its jobs use the rest.
};

}  // namespace ebro
