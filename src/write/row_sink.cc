#include "write/row_sink.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/array_size.h"
#include "base/batch_budget.h"
#include "base/null_array.h"
#include "protocol/properties.h"

namespace ebro {
namespace {

constexpr int kMostOpenFiles = 64;
constexpr int kMostOpenUploads = 16;  // Each holds a part in memory.

/// Columns that the data lacks take no memory, until partitioning copies them.
int64_t GetAllocatedBytes(const arrow::RecordBatch& batch) {
  int64_t size_bytes = 0;
  for (const auto& column : batch.column_data())
    size_bytes += IsSharedNullArray(*column) ? 0 : GetDecodedBytes(*column, 0, column->length);
  return size_bytes;
}

/// Calls `consume` for slices of at most `max_bytes`, as `pipeline` makes them if there is one.
Status ForEachTableSlice(const Context& context, const TableDefinition& table,
                         const arrow::RecordBatch& batch, const Pipeline* pipeline,
                         int64_t max_bytes, const std::function<Status(const BatchPtr&)>& consume) {
  const int64_t min_row_bytes =
      1 + (table.partition_columns.empty()
               ? 0
               : GetMinRowBytes(arrow::StructType(table.row_schema->fields())));
  BatchPtr slice;
  const auto make_slice = [&](int64_t offset, int64_t row_count) {
    slice = batch.Slice(offset, row_count);
    const int64_t given_bytes = GetAllocatedBytes(*slice);
    ARROW_RETURN_NOT_OK(CheckBatchBytes(given_bytes));
    return pipeline != nullptr ? pipeline->Run(context, *slice).Value(&slice) : Status::OK();
  };
  return BatchSizer(std::clamp<int64_t>(max_bytes / min_row_bytes, 1, kMostRowGroupRows / 4))
      .MakeAll(batch.num_rows(), max_bytes, make_slice, [&] {
        ARROW_RETURN_NOT_OK(context.CheckStop());
        return consume(slice);
      });
}

}  // namespace

arrow::RecordBatchVector RowSink::Waiting::Cut() const {
  arrow::RecordBatchVector batches;
  for (const Slice& slice : in_memory)
    batches.push_back(slice.batch->Slice(slice.offset, slice.length));
  return batches;
}

RowSink::RowSink(const Context& context, const Location& location, const DefinitionPtr& table,
                 std::string directory)
    : context_(context),
      directory_(std::move(directory)),
      staged_(std::make_shared<StagedFiles>(location, table)),
      table_(*table),
      spill_(context.options().spill_directory, 0),
      encoding_(context) {}

Status RowSink::Push(const arrow::RecordBatch& batch, const Pipeline* pipeline) {
  if (batch.num_rows() == 0) return Status::OK();
  if (!settings_) ARROW_RETURN_NOT_OK(FileSettings::For(table_, directory_).Value(&settings_));
  const auto add_slice = [&](const BatchPtr& rows) {
    const int64_t overhead_bytes = kArrayOverhead * rows->num_columns();
    if (table_.partition_columns.empty())
      return Add({}, {rows, 0, rows->num_rows()}, GetAllocatedBytes(*rows) + overhead_bytes);
    ungrouped_.push_back(rows);
    ungrouped_bytes_ += SizeOf(*rows) + overhead_bytes;
    return ungrouped_bytes_ >= context_.window_bytes() / 4 ? Distribute() : Status::OK();
  };
  // Casts copy, so a large batch goes through in slices.
  return ForEachTableSlice(context_, table_, batch, pipeline, RowGroupBytes() / 4, add_slice);
}

Result<std::shared_ptr<StagedFiles>> RowSink::Finish() {
  ARROW_RETURN_NOT_OK(Distribute());
  for (auto& [key, partition] : partitions_) {
    for (Waiting& waiting : partition.put_off)
      ARROW_RETURN_NOT_OK(Write(partition, std::move(waiting), /*close=*/false));
    if (partition.open || partition.waiting.rows > 0)
      ARROW_RETURN_NOT_OK(Write(partition, std::exchange(partition.waiting, {}), /*close=*/true));
  }
  ARROW_RETURN_NOT_OK(encoding_.Drain());
  return staged_;
}

int64_t RowSink::RowGroupBytes() const {
  const int64_t bytes = settings_ ? settings_->RowGroupBytes(context_) : 0;
  return staged_->location().is_remote() ? bytes * 2 / 3 : bytes;
}

/// Sends the ungrouped rows to their partitions.
Status RowSink::Distribute() {
  if (ungrouped_.empty()) return Status::OK();
  // A batch lives until the last partition is done with it, so all let go together.
  std::erase_if(grouped_, [](const auto& batch) { return batch.first.expired(); });
  int64_t held = ungrouped_bytes_;
  for (const auto& [batch, bytes] : grouped_) held += bytes;
  if (held > context_.window_bytes()) ARROW_RETURN_NOT_OK(EmptyMemory());

  ARROW_ASSIGN_OR_RAISE(
      const Grouped grouped,
      GroupByPartition(context_, std::exchange(ungrouped_, {}), table_.partition_columns));
  const int64_t bytes = SizeOf(*grouped.rows);
  grouped_.emplace_back(grouped.rows, bytes);
  ungrouped_bytes_ = 0;
  for (const Grouped::Run& run : grouped.runs) {
    for (int64_t done = 0, length = 0; done < run.length; done += length) {
      const auto measure = [&] {
        return GetDecodedBytes(*grouped.rows, run.offset + done, length);
      };
      length = run.length - done;
      int64_t run_bytes = measure();
      for (; run_bytes > RowGroupBytes() && length > 1; run_bytes = measure())
        length = std::max<int64_t>(1, length * RowGroupBytes() / run_bytes);
      ARROW_RETURN_NOT_OK(Add(run.key, {grouped.rows, run.offset + done, length}, run_bytes));
    }
  }
  return Status::OK();
}

/// Writes what is enough for a fair row group and spills the rest, which would make tiny files.
Status RowSink::EmptyMemory() {
  for (auto& [key, partition] : partitions_) {
    Waiting& waiting = partition.waiting;
    if (waiting.bytes >= RowGroupBytes() / 4) ARROW_RETURN_NOT_OK(Flush(partition));
    ARROW_RETURN_NOT_OK(Spill(waiting));
  }
  grouped_.clear();
  return Status::OK();
}

Status RowSink::Add(const PartitionKey& key, Waiting::Slice slice, int64_t bytes) {
  const auto [entry, is_new] = partitions_.try_emplace(key);
  Partition& partition = entry->second;
  if (is_new && settings_)
    partition.files = std::make_unique<FileRoller>(context_, *settings_, *staged_, key);
  Waiting& waiting = partition.waiting;
  if (waiting.rows > 0 && (waiting.bytes + bytes > RowGroupBytes() ||
                           waiting.rows + slice.length > kMostRowGroupRows)) {
    ARROW_RETURN_NOT_OK(Flush(partition));
  }
  waiting.rows += slice.length;
  waiting.bytes += bytes;
  waiting.in_memory.push_back(std::move(slice));
  return Status::OK();
}

Status RowSink::Spill(Waiting& waiting) {
  if (waiting.in_memory.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, arrow::ConcatenateRecordBatches(waiting.Cut()));
  waiting.in_memory.clear();
  waiting.bytes += kArrayOverhead * rows->num_columns();
  return spill_.Put(rows).Value(&waiting.spilled.emplace_back());
}

/// Makes a row group of the waiting rows. With too many files open that is a file of its own,
/// unless the table would rather have few files than a quick write.
Status RowSink::Flush(Partition& partition) {
  const int most = staged_->location().is_remote() ? kMostOpenUploads : kMostOpenFiles;
  const bool lacks_file = !partition.open && open_files_ == most;
  Waiting waiting = std::exchange(partition.waiting, {});
  if (lacks_file && BooleanProperty(table_.properties(), property::kOptimizeWrite))
    return Spill(partition.put_off.emplace_back(std::move(waiting)));
  return Write(partition, std::move(waiting), lacks_file);
}

/// Starts a job that writes one row group.
Status RowSink::Write(Partition& partition, Waiting waiting, bool close) {
  open_files_ += (close ? 0 : 1) - (std::exchange(partition.open, !close) ? 1 : 0);
  // On a slow link, the encoded rows and the parts of their upload wait in memory as well.
  const int64_t bytes = staged_->location().is_remote() ? waiting.bytes * 3 / 2 : waiting.bytes;
  auto write = [this, files = partition.files.get(), turn = partition.turns++,
                waiting = std::move(waiting), close]() -> Status {
    arrow::RecordBatchVector rows;
    for (const Spool::Ticket& ticket : waiting.spilled) {
      ARROW_ASSIGN_OR_RAISE(rows.emplace_back(), spill_.Get(ticket));
    }
    std::ranges::move(waiting.Cut(), std::back_inserter(rows));
    return files->Write(turn, std::move(rows), close);
  };
  // With nothing to overlap it with, handing it to another thread would only add a wait.
  if (close && encoding_.empty() && partitions_.size() == 1) return write();
  return encoding_.Submit(bytes, std::move(write));
}

Status ForEachBatch(const Context& context, arrow::RecordBatchReader& rows,
                    const std::function<Status(const arrow::RecordBatch&)>& take) {
  while (true) {
    ARROW_RETURN_NOT_OK(context.CheckStop());
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows.Next());
    if (!batch) return Status::OK();
    ARROW_RETURN_NOT_OK(Annotate(batch->Validate(), "the data"));
    ARROW_RETURN_NOT_OK(take(*batch));
  }
}

Result<std::shared_ptr<StagedFiles>> StageRows(const Context& context, const Location& location,
                                               const Pipeline& pipeline,
                                               arrow::RecordBatchReader& rows) {
  ARROW_RETURN_NOT_OK(pipeline.CheckSchema());
  RowSink sink(context, location, pipeline.table());
  ARROW_RETURN_NOT_OK(
      ForEachBatch(context, rows, [&](const auto& batch) { return sink.Push(batch, &pipeline); }));
  return sink.Finish();
}

Result<int64_t> TryRows(const Context& context, const Pipeline& pipeline,
                        arrow::RecordBatchReader& rows) {
  int64_t count = 0;
  ARROW_RETURN_NOT_OK(pipeline.CheckSchema());
  ARROW_RETURN_NOT_OK(ForEachBatch(context, rows, [&](const arrow::RecordBatch& batch) {
    if (count == 0 && batch.num_rows() > 0)
      ARROW_RETURN_NOT_OK(FileSettings::For(*pipeline.table(), ""));
    count += batch.num_rows();
    return ForEachTableSlice(context, *pipeline.table(), batch, &pipeline,
                             context.window_bytes() / 8,
                             [](const BatchPtr&) { return Status::OK(); });
  }));
  return count;
}

}  // namespace ebro
