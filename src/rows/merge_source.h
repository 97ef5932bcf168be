#pragma once

#include <arrow/record_batch.h>

#include "base/context.h"
#include "write/spool.h"

namespace ebro {

/// The rows of a merge's source, in Delta's types. A stream can be read only once, and a merge may
/// have to run again, so they are kept: in memory as far as the budget goes, and then on disk.
class MergeSource {
 public:
  static Result<std::unique_ptr<MergeSource>> Read(const Context& context,
                                                   arrow::RecordBatchReader& rows,
                                                   bool truncate_nanoseconds);

  /// Without rows so far. `schema` has Delta's types.
  MergeSource(const Context& context, SchemaPtr schema);

  /// The columns go by their positions.
  Status Add(const arrow::RecordBatch& batch, bool truncate_nanoseconds = false);

  const SchemaPtr& schema() const { return schema_; }
  int64_t rows() const { return rows_; }
  int64_t GetMeanRowBytes() const { return size_bytes_ / std::max<int64_t>(1, rows_); }

  /// The most that a part takes, with its hash table.
  int64_t part_bytes() const { return part_bytes_; }

  /// How many parts it has, of which each fits the budget. There is always one.
  size_t parts() const { return parts_.size(); }
  Result<BatchPtr> Load(size_t part) const;

 private:
  Status AddSlice(const BatchPtr& rows);

  const Context& context_;
  SchemaPtr schema_;
  MemoryReservation reservation_;  // By which the first part grows.
  int64_t part_bytes_;
  Spool spool_;
  std::vector<std::vector<Spool::Ticket>> parts_{1};
  int64_t room_ = part_bytes_;  // In the last part.
  int64_t rows_ = 0;
  int64_t size_bytes_ = 0;
};

}  // namespace ebro
