#include "rows/merge_source.h"

#include <algorithm>

#include <arrow/api.h>

#include "protocol/arrow_types.h"
#include "rows/key_index.h"
#include "write/conform.h"
#include "write/row_sink.h"

namespace ebro {

MergeSource::MergeSource(const Context& context, SchemaPtr schema)
    : context_(context),
      schema_(std::move(schema)),
      reservation_(context.memory_pool()),
      part_bytes_(context.window_bytes() / 2),
      spool_(context.options().spill_directory, part_bytes_) {}

Result<std::unique_ptr<MergeSource>> MergeSource::Read(const Context& context,
                                                       arrow::RecordBatchReader& rows,
                                                       bool truncate_nanoseconds) {
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr typed, ToDeltaSchema(*rows.schema()));
  auto source = std::make_unique<MergeSource>(context, typed);
  ARROW_RETURN_NOT_OK(ForEachBatch(context, rows, [&](const arrow::RecordBatch& batch) {
    if (!batch.schema()->Equals(*rows.schema()))
      return Error(ErrorCode::kSchemaMismatch, "a batch does not have its stream's schema");
    return source->Add(batch, truncate_nanoseconds);
  }));
  return source;
}

Status MergeSource::Add(const arrow::RecordBatch& batch, bool truncate_nanoseconds) {
  return ForEachConformedSlice(context_, batch, schema_, truncate_nanoseconds,
                               context_.window_bytes() / 8,
                               [this](const BatchPtr& rows) { return AddSlice(rows); });
}

Status MergeSource::AddSlice(const BatchPtr& rows) {
  constexpr int64_t kMaxPartBytes = 1 << 30;  // An array holds at most 2 GiB of strings.
  // The first part stays in memory, and another is there twice while it is concatenated.
  constexpr int64_t kCopyCount = 3;
  ARROW_RETURN_NOT_OK(context_.CheckStop());
  const int64_t row_bytes = SizeOf(*rows);
  const int64_t bytes = row_bytes + (rows->num_rows() * KeyIndex::kBytesPerRow) +
                        (kArrayOverhead * rows->num_columns());
  if (bytes > room_ && parts_.size() == 1 && part_bytes_ + bytes <= kMaxPartBytes &&
      reservation_.TryResize(reservation_.size_bytes() + (kCopyCount * bytes))) {
    part_bytes_ += bytes;
    room_ += bytes;
    spool_.AddCapacity(bytes);
  }
  size_bytes_ += row_bytes;
  if (bytes > room_ && !parts_.back().empty()) {
    parts_.emplace_back();
    room_ = part_bytes_;
  }
  room_ -= bytes;
  rows_ += rows->num_rows();
  return spool_.Put(rows).Value(&parts_.back().emplace_back());
}

Result<BatchPtr> MergeSource::Load(size_t part) const {
  if (parts_[part].empty()) return arrow::RecordBatch::MakeEmpty(schema_);
  std::vector<arrow::ArrayVector> pieces(schema_->num_fields());
  int64_t rows = 0;
  for (const Spool::Ticket& ticket : parts_[part]) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, spool_.Get(ticket));
    for (int i = 0; i < batch->num_columns(); ++i) pieces[i].push_back(batch->column(i));
    rows += batch->num_rows();
  }
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector columns,
                        context_.Map<ArrayPtr>(pieces.size(), rows * std::ssize(pieces),
                                               [&](size_t i) { return Join(pieces[i]); }));
  return arrow::RecordBatch::Make(schema_, rows, std::move(columns));
}

}  // namespace ebro
