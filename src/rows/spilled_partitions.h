#pragma once

#include "base/context.h"
#include "write/spool.h"

namespace ebro {

/// Distributes rows over partitions in a spill file, and keeps their order. Not thread-safe.
class SpilledPartitions {
 public:
  SpilledPartitions(const Context& context, size_t partition_count)
      : context_(context),
        spool_(context.options().spill_directory, 0),
        fragments_(partition_count) {}

  size_t partition_count() const { return fragments_.size(); }

  Status Add(BatchPtr rows, const RowList& partition_ids);

  /// Must follow the last `Add`.
  Status Flush();

  /// The rows of one partition that are read together.
  using Block = std::span<const Spool::Ticket>;

  /// Cuts a partition into blocks of about `max_bytes`, with `extra_row_bytes` for each row.
  std::vector<Block> GetBlocks(size_t partition, int64_t max_bytes,
                               int64_t extra_row_bytes = 0) const;

  /// Thread-safe.
  Result<BatchPtr> Read(Block block) const;

 private:
  const Context& context_;
  Spool spool_;
  std::vector<std::vector<Spool::Ticket>> fragments_;
  arrow::RecordBatchVector buffered_batches_;
  RowList buffered_ids_;
  int64_t buffered_bytes_ = 0;
};

}  // namespace ebro
