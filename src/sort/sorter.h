#pragma once

#include <arrow/record_batch.h>

#include "base/job_queue.h"
#include "sort/ordered_bytes.h"
#include "write/spool.h"

namespace ebro {

/// What rows are sorted by: `heads` alone, or `bytes` with the `HeadOf` each.
struct SortKeys {
  static SortKeys Of(std::shared_ptr<KeyArray> bytes);

  std::vector<uint64_t> heads;
  std::shared_ptr<KeyArray> bytes;
};

/// Sorts any number of rows within the memory budget. Small runs are sorted on the engine's
/// threads, put aside, and merged. Not thread-safe.
class Sorter {
 public:
  /// Called on many threads.
  using MakeKeys = std::function<Result<SortKeys>(const arrow::RecordBatch&)>;

  /// Gets batches that have the pushed columns, then the heads, and then the bytes if any.
  using Emit = std::function<Status(const BatchPtr&)>;

  /// `expected_rows` is 0 if it is not known.
  Sorter(const Context& context, MakeKeys make_keys, int64_t expected_rows = 0);

  Status Push(const arrow::RecordBatch& rows);

  /// Emits all the rows, in order.
  Status Finish(const Emit& emit);

 private:
  using Key = std::pair<uint64_t, std::string_view>;

  struct Block {
    Key first() const { return {first_head, first_bytes}; }

    uint64_t first_head;
    std::string first_bytes;
    Spool::Ticket rows;
  };

  using Run = std::vector<Block>;

  static Key KeyAt(const arrow::RecordBatch& rows, int64_t row);

  Result<BatchPtr> Sort(arrow::RecordBatchVector batches, bool has_keys) const;
  Status SortLater(arrow::RecordBatchVector batches, int64_t bytes, bool has_keys, Emit then);
  Status EndRun();
  Status Store(const BatchPtr& sorted, Run& run);
  Status Merge(std::span<Run> runs, const Emit& emit);

  const Context& context_;
  const MakeKeys make_keys_;
  const int64_t expected_rows_;
  int64_t run_bytes_;
  int64_t block_bytes_;
  Spool spool_;
  arrow::RecordBatchVector waiting_;
  int64_t waiting_bytes_ = 0;
  std::vector<Run> runs_;
  JobQueue sorting_;  // Last, because its jobs use the rest.
};

}  // namespace ebro
