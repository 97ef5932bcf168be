#include "write/file_filler.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/batch_budget.h"

namespace ebro {

Result<std::shared_ptr<const FileRoller>> FileFiller::Start(PartitionKey key,
                                                            const DataFile& model) {
  ARROW_RETURN_NOT_OK(Flush(/*close=*/true));
  // The values keep their spelling, which other readers may take otherwise than we do.
  const TableDefinition& table = *staged_.table();
  for (size_t i = 0; i < key.size(); ++i) {
    const auto logged = model.partition_values.find(
        table.PhysicalName(*table.schema->field(table.partition_columns[i])));
    if (key[i] && logged != model.partition_values.end()) key[i] = logged->second;
  }
  turns_ = 0;
  return roller_ = std::make_shared<FileRoller>(context_, settings_, staged_, std::move(key));
}

Status FileFiller::Add(const arrow::RecordBatch& rows) {
  const SchemaPtr& schema = staged_.table()->row_schema;
  const BatchPtr named = arrow::RecordBatch::Make(
      schema, rows.num_rows(),
      arrow::ArrayVector(rows.columns().begin(), rows.columns().begin() + schema->num_fields()));
  const int64_t most_bytes = settings_.RowGroupBytes(context_);
  const int64_t row_bytes = 1 + (SizeOf(*named) / std::max<int64_t>(1, rows.num_rows()));
  for (int64_t done = 0; done < rows.num_rows();) {
    const int64_t room =
        std::min((most_bytes - waiting_bytes_) / row_bytes, kMostRowGroupRows - waiting_rows_);
    const int64_t count = std::clamp<int64_t>(room, 1, rows.num_rows() - done);
    waiting_.push_back(count == rows.num_rows() ? named : named->Slice(done, count));
    waiting_bytes_ += (count * row_bytes) + (kArrayOverhead * schema->num_fields());
    waiting_rows_ += count;
    done += count;
    if (count >= room) ARROW_RETURN_NOT_OK(Flush(/*close=*/false));
  }
  return Status::OK();
}

Status FileFiller::Add(RowRange rows, int64_t bytes, int64_t max_bytes, EncodeRows encode) {
  const int64_t turn = turns_++;
  const auto is_written = std::make_shared<bool>(false);
  auto write_whole = [=, roller = roller_] {
    BatchBudget budget{max_bytes};
    Result<EncodedRowGroup> group = [&] {
      const BatchBudgetScope scope(&budget);
      return encode(rows);
    }();
    if (!group.ok()) return group.status().IsCapacityError() ? Status::OK() : group.status();
    *is_written = true;
    return roller->Write(turn, std::move(*group), /*close=*/false);
  };
  // This runs once all earlier turns are over, so its row groups need not wait in memory.
  auto write_parts = [=, this, roller = roller_, encode = std::move(encode)]() -> Status {
    if (*is_written) return Status::OK();
    EncodedRowGroup group;
    const auto encode_part = [&](int64_t offset, int64_t row_count) {
      return encode({rows.begin + offset, rows.begin + offset + row_count}).Value(&group);
    };
    ARROW_RETURN_NOT_OK(BatchSizer(std::min(kMostRowGroupRows, (rows.size() + 1) / 2))
                            .MakeAll(rows.size(), context_.window_bytes() / 2, encode_part, [&] {
                              ARROW_RETURN_NOT_OK(context_.CheckStop());
                              return roller->WriteInTurn(std::move(group));
                            }));
    return roller->Write(turn, EncodedRowGroup(), /*close=*/false);
  };
  return encoding_.Submit(bytes, std::move(write_whole), std::move(write_parts));
}

Status FileFiller::Flush(bool close) {
  if (!roller_) return Status::OK();
  waiting_rows_ = 0;
  return encoding_.Submit(
      std::exchange(waiting_bytes_, 0),
      [roller = roller_, turn = turns_++, rows = std::exchange(waiting_, {}), close]() mutable {
        return roller->Write(turn, std::move(rows), close);
      });
}

Status FileFiller::Finish() {
  ARROW_RETURN_NOT_OK(Flush(/*close=*/true));
  return encoding_.Drain();
}

}  // namespace ebro
