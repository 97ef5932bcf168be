#include "rows/spilled_partitions.h"

#include <arrow/record_batch.h>

namespace ebro {

Status SpilledPartitions::Add(BatchPtr rows, const RowList& partition_ids) {
  if (partition_ids.empty()) return Status::OK();
  buffered_bytes_ +=
      SizeOf(*rows) + (8 * rows->num_rows()) + (kArrayOverhead * rows->num_columns());
  buffered_batches_.push_back(std::move(rows));
  buffered_ids_.append_range(partition_ids);
  return buffered_bytes_ >= context_.window_bytes() / 4 ? Flush() : Status::OK();
}

Status SpilledPartitions::Flush() {
  if (buffered_batches_.empty()) return Status::OK();
  buffered_bytes_ = 0;
  ARROW_ASSIGN_OR_RAISE(const BatchPtr rows,
                        arrow::ConcatenateRecordBatches(std::exchange(buffered_batches_, {})));
  const auto [order, starts] = SortByGroup(std::exchange(buffered_ids_, {}), partition_count());
  for (size_t id = 0; id < partition_count(); ++id) {
    const auto group = std::span(order).subspan(starts[id], starts[id + 1] - starts[id]);
    if (group.empty()) continue;
    ARROW_ASSIGN_OR_RAISE(BatchPtr fragment, TakeRows(*rows, group));
    ARROW_ASSIGN_OR_RAISE(fragments_[id].emplace_back(), spool_.Put(std::move(fragment)));
  }
  return context_.CheckStop();
}

std::vector<SpilledPartitions::Block> SpilledPartitions::GetBlocks(size_t partition,
                                                                   int64_t max_bytes,
                                                                   int64_t extra_row_bytes) const {
  std::vector<Block> blocks;
  for (Block rest = fragments_[partition]; !rest.empty();
       rest = rest.subspan(blocks.back().size())) {
    size_t fragment_count = 0;
    for (int64_t size_bytes = 0; fragment_count < rest.size() && size_bytes < max_bytes;
         ++fragment_count)
      size_bytes += rest[fragment_count].bytes + (rest[fragment_count].row_count * extra_row_bytes);
    blocks.push_back(rest.first(fragment_count));
  }
  return blocks;
}

Result<BatchPtr> SpilledPartitions::Read(Block block) const {
  ARROW_RETURN_NOT_OK(context_.CheckStop());
  arrow::RecordBatchVector fragments;
  for (const Spool::Ticket& ticket : block) {
    ARROW_ASSIGN_OR_RAISE(fragments.emplace_back(), spool_.Get(ticket));
  }
  return arrow::ConcatenateRecordBatches(fragments);
}

}  // namespace ebro
