#include "insight/row_pairing.h"

#include <arrow/api.h>

#include "features/change_data.h"
#include "scan/change_feed.h"

namespace ebro {
namespace {

class SpooledRows final : public arrow::RecordBatchReader {
 public:
  SpooledRows(SchemaPtr schema, std::shared_ptr<Spool> spool, std::vector<Spool::Ticket> tickets)
      : schema_(std::move(schema)), spool_(std::move(spool)), tickets_(std::move(tickets)) {}

  SchemaPtr schema() const override { return schema_; }

  Status ReadNext(BatchPtr* batch) override {
    *batch = nullptr;
    if (next_ == tickets_.size()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, CatchAs(ErrorCode::kInternal, [&] {
                            return spool_->Get(tickets_[next_]);
                          }));
    tickets_[next_++] = {};
    *batch = arrow::RecordBatch::Make(schema_, rows->num_rows(), rows->columns());
    return Status::OK();
  }

 private:
  SchemaPtr schema_;
  std::shared_ptr<Spool> spool_;
  std::vector<Spool::Ticket> tickets_;
  size_t next_ = 0;
};

}  // namespace

RowPairing::RowPairing(const Context& context, arrow::FieldVector fields,
                       std::vector<ColumnPath> keys, bool has_both, Meter& meter)
    : context_(context),
      fields_(std::move(fields)),
      keys_(std::move(keys)),
      has_both_(has_both),
      meter_(meter),
      sorter_(context, std::bind_front(&RowPairing::KeysOf, this)),
      spool_(std::make_shared<Spool>(context.options().spill_directory, context.window_bytes())) {}

/// By the key and then by the whole row, so that equal rows meet within their key.
Result<SortKeys> RowPairing::KeysOf(const arrow::RecordBatch& rows) const {
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector columns, ValuesAt(rows, keys_));
  columns.insert(columns.end(), rows.columns().begin(),
                 rows.columns().begin() + std::ssize(fields_));
  return SortKeys::Of(OrderedBytes(columns, rows.num_rows()));
}

Status RowPairing::Add(bool is_new, arrow::ArrayVector columns, int64_t rows) {
  meter_.Add(has_both_ ? rows : 2 * rows);
  if (!has_both_) {
    const BatchPtr batch = BatchOf(std::move(columns), rows);
    for (uint32_t row = 0; row < rows; ++row)
      ARROW_RETURN_NOT_OK(Emit({batch, row}, is_new ? kInsert : kDelete));
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                        arrow::MakeArrayFromScalar(arrow::Int8Scalar(is_new ? 1 : -1), rows));
  return sorter_.Push(*BatchOf(std::move(columns), rows));
}

Status RowPairing::Walk(const BatchPtr& sorted) {
  const auto whole = [](const BatchPtr& batch, int64_t row) {
    return As<KeyArray>(*batch->columns().back()).GetView(row);
  };
  const auto& signs = As<arrow::Int8Array>(*sorted->columns()[sorted->num_columns() - 3]);
  ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector key_columns, ValuesAt(*sorted, keys_));
  const auto keys = OrderedBytes(key_columns, sorted->num_rows());
  for (uint32_t row = 0; row < sorted->num_rows(); ++row) {
    if (!tally_.batch || whole(tally_.batch, tally_.row) != whole(sorted, row)) {
      ARROW_RETURN_NOT_OK(EndTally());
      if (keys->GetView(row) != key_) {
        ARROW_RETURN_NOT_OK(EndKey(!std::exchange(is_key_ambiguous_, false)));
        key_ = keys->GetView(row);
      }
      if (tally_.batch != sorted) tally_.batch = sorted;
      tally_.row = row;
    }
    tally_.surplus += signs.Value(row);
  }
  meter_.Add(sorted->num_rows());
  return Status::OK();
}

Status RowPairing::EndTally() {
  if (tally_.surplus == 0) return Status::OK();
  of_key_.push_back(tally_);
  tally_.surplus = 0;
  is_key_ambiguous_ = is_key_ambiguous_ || keys_.empty() || of_key_.size() > 2;
  return is_key_ambiguous_ ? EndKey(/*may_pair=*/false) : Status::OK();
}

Status RowPairing::EndKey(bool may_pair) {
  if (may_pair && of_key_.size() == 2 && of_key_[0].surplus * of_key_[1].surplus == -1) {
    const size_t old = of_key_[0].surplus < 0 ? 0 : 1;
    ARROW_RETURN_NOT_OK(Emit(of_key_[old], kBefore));
    ARROW_RETURN_NOT_OK(Emit(of_key_[1 - old], kAfter));
  } else {
    for (const Tally& rows : of_key_) {
      for (int64_t count = std::abs(rows.surplus); count > 0; --count)
        ARROW_RETURN_NOT_OK(Emit(rows, rows.surplus > 0 ? kInsert : kDelete));
    }
  }
  of_key_.clear();
  return Status::OK();
}

Status RowPairing::Emit(const Tally& rows, Change change) {
  if (rows.batch != source_ || std::ssize(picked_) == source_->num_rows()) {
    ARROW_RETURN_NOT_OK(Flush());
    source_ = rows.batch;
  }
  picked_.push_back(rows.row);
  changes_.push_back(change);
  ++counts_[change];
  return Status::OK();
}

Status RowPairing::Flush() {
  if (picked_.empty()) return Status::OK();
  arrow::ArrayVector columns(source_->columns().begin(),
                             source_->columns().begin() + std::ssize(fields_));
  for (ArrayPtr& values : columns) ARROW_RETURN_NOT_OK(TakeRows(values, picked_).Value(&values));
  arrow::StringBuilder names;
  ARROW_RETURN_NOT_OK(names.AppendValues({change_type::kInsert, change_type::kDelete,
                                          change_type::kBeforeUpdate, change_type::kAfterUpdate}));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr by_change, names.Finish());
  ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), TakeRows(by_change, changes_));
  const int64_t rows = std::ssize(std::exchange(picked_, {}));
  changes_.clear();
  ARROW_RETURN_NOT_OK(context_.CheckStop());
  return spool_->Put(BatchOf(std::move(columns), rows)).Value(&tickets_.emplace_back());
}

Status RowPairing::Finish(Diff& diff) {
  ARROW_RETURN_NOT_OK(sorter_.Finish(std::bind_front(&RowPairing::Walk, this)));
  ARROW_RETURN_NOT_OK(EndTally());
  ARROW_RETURN_NOT_OK(EndKey(!is_key_ambiguous_));
  ARROW_RETURN_NOT_OK(Flush());
  diff.rows_inserted = counts_[kInsert];
  diff.rows_updated = counts_[kAfter];
  diff.rows_deleted = counts_[kDelete];
  arrow::FieldVector fields = fields_;
  fields.push_back(arrow::field(kChangeType, arrow::utf8()));
  diff.rows =
      std::make_shared<SpooledRows>(arrow::schema(std::move(fields)), spool_, std::move(tickets_));
  return Status::OK();
}

}  // namespace ebro
