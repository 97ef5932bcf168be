#include "stream/sliced_transform.h"

#include <deque>

#include <arrow/api.h>

#include "base/array_size.h"
#include "protocol/arrow_types.h"
#include "protocol/field_index.h"
#include "protocol/schema.h"
#include "sort/ordered_bytes.h"
#include "sort/sorter.h"
#include "write/conform.h"
#include "write/row_sink.h"

namespace ebro {
namespace {

using RowReader = FollowOptions::Rows;

/// What a transform has made of each slice. It is spilled, as a later slice may have more columns
/// or wider types, and one stream must have one schema.
class TransformOutput {
 public:
  TransformOutput(const Context& context, const SinkOptions& sink)
      : context_(context),
        truncates_nanoseconds_(sink.plan.truncate_nanoseconds || sink.upsert.truncate_nanoseconds),
        spool_(context.options().spill_directory, 0) {}

  /// Null until a slice has been added.
  const SchemaPtr& schema() const { return schema_; }

  Status AddSlice(arrow::RecordBatchReader& rows) {
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, ToDeltaSchema(*rows.schema()));
    ARROW_ASSIGN_OR_RAISE(
        schema_, Annotate(arrow::UnifySchemas({schema_ ? schema_ : schema, schema},
                                              arrow::Field::MergeOptions::Permissive()),
                          "the transform returned different types for parts of one batch"));
    ++slice_count_;
    return ForEachBatch(context_, rows, [&](const arrow::RecordBatch& batch) {
      return ForEachConformedSlice(context_, batch, schema, truncates_nanoseconds_,
                                   context_.window_bytes() / 16,
                                   [&](const BatchPtr& part) { return Store(part, schema); });
    });
  }

  Result<bool> HasKeyInTwoSlices(const std::vector<std::string>& key_names) const {
    std::vector<int> keys;
    for (const std::string& name : key_names) {
      ARROW_ASSIGN_OR_RAISE(keys.emplace_back(),
                            RequireColumn(*schema_, name, ErrorCode::kInvalidArgument));
    }
    // Its rows are an encoded key and a slice index.
    Sorter sorter(context_, [](const arrow::RecordBatch& rows) -> Result<SortKeys> {
      return SortKeys::Of(std::static_pointer_cast<KeyArray>(rows.column(0)));
    });
    for (const StoredBatch& stored : batches_) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, Load(stored));
      ARROW_ASSIGN_OR_RAISE(const BatchPtr key_columns, rows->SelectColumns(keys));
      const int64_t row_count = rows->num_rows();
      ARROW_ASSIGN_OR_RAISE(
          const ArrayPtr slice_indexes,
          arrow::MakeArrayFromScalar(arrow::Int64Scalar(stored.slice_index), row_count));
      ARROW_RETURN_NOT_OK(sorter.Push(
          *BatchOf({OrderedBytes(key_columns->columns(), row_count), slice_indexes}, row_count)));
    }
    bool is_repeated = false;
    std::optional<std::string> previous_key;
    int64_t previous_slice = 0;
    ARROW_RETURN_NOT_OK(sorter.Finish([&](const BatchPtr& sorted) {
      const auto row_keys = std::static_pointer_cast<KeyArray>(sorted->column(0));
      const auto* slices = sorted->column_data()[1]->GetValues<int64_t>(1);
      for (int64_t row = 0; row < sorted->num_rows(); ++row) {
        is_repeated |= row_keys->GetView(row) == previous_key && slices[row] != previous_slice;
        previous_key = row_keys->GetView(row);
        previous_slice = slices[row];
      }
      return Status::OK();
    }));
    return is_repeated;
  }

  /// Null at the end.
  Result<BatchPtr> ReadNext() {
    if (batches_.empty()) return nullptr;
    const StoredBatch stored = std::move(batches_.front());
    batches_.pop_front();
    return Load(stored);
  }

 private:
  struct StoredBatch {
    Spool::Ticket ticket;
    SchemaPtr schema;  // Names its first columns.
    int64_t slice_index;
  };

  Result<BatchPtr> Load(const StoredBatch& stored) const {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, spool_.Get(stored.ticket));
    const FieldIndex stored_fields(stored.schema->fields());
    arrow::ArrayVector columns;
    for (const FieldPtr& field : schema_->fields()) {
      const std::optional<int> index = stored_fields.Find(field->name());
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                            Conform(index ? rows->column(*index)
                                          : std::make_shared<arrow::NullArray>(rows->num_rows()),
                                    field->type(), field->name(), /*truncate_nanoseconds=*/false));
    }
    return arrow::RecordBatch::Make(schema_, rows->num_rows(), std::move(columns));
  }

  Status Store(BatchPtr rows, const SchemaPtr& schema) {
    ARROW_ASSIGN_OR_RAISE(Spool::Ticket ticket, spool_.Put(std::move(rows)));
    batches_.push_back({std::move(ticket), schema, slice_count_});
    return Status::OK();
  }

  const Context context_;
  const bool truncates_nanoseconds_;
  Spool spool_;
  SchemaPtr schema_;
  std::deque<StoredBatch> batches_;
  int64_t slice_count_ = 0;
};

}  // namespace

Result<std::optional<RowReader>> TransformInSlices(const Context& context,
                                                   arrow::RecordBatchReader& rows,
                                                   const BatchTransform& transform,
                                                   const SinkOptions& sink) {
  const auto output = std::make_shared<TransformOutput>(context, sink);
  ARROW_ASSIGN_OR_RAISE(BatchPtr next, rows.Next());
  bool is_first = true;
  do {
    arrow::RecordBatchVector slice;
    for (int64_t size_bytes = 0; next && size_bytes < context.window_bytes() / 2;) {
      size_bytes += SizeOf(*next) + (kArrayOverhead * next->num_columns());
      slice.push_back(std::move(next));
      ARROW_ASSIGN_OR_RAISE(next, rows.Next());
    }
    ARROW_ASSIGN_OR_RAISE(RowReader made,
                          arrow::RecordBatchReader::Make(std::move(slice), rows.schema()));
    ARROW_ASSIGN_OR_RAISE(made, transform(std::move(made)));
    if (std::exchange(is_first, false) && !next) return made;
    if (made) ARROW_RETURN_NOT_OK(output->AddSlice(*made));
  } while (next);
  if (!output->schema()) return RowReader();
  if (!sink.upsert.keys.empty() && sink.upsert.sequence_by.empty()) {
    ARROW_ASSIGN_OR_RAISE(const bool is_ambiguous, output->HasKeyInTwoSlices(sink.upsert.keys));
    if (is_ambiguous) return std::nullopt;
  }
  return arrow::RecordBatchReader::MakeFromIterator(
      arrow::MakeFunctionIterator([output] { return output->ReadNext(); }), output->schema());
}

}  // namespace ebro
