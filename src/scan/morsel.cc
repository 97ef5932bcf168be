#include "scan/morsel.h"

#include <algorithm>
#include <numeric>

#include <arrow/api.h>
#include <arrow/compute/cast.h>

#include "base/array_size.h"
#include "base/value_text.h"
#include "scan/file_pruning.h"

namespace ebro {
namespace {

Result<ArrayPtr> ToViews(const ArrayPtr& values, const TypePtr& type) {
  if (values->type_id() == arrow::Type::STRING && !IsValidUtf8(As<arrow::StringArray>(*values))) {
    return Error(ErrorCode::kCorruptTable, "a string is not valid UTF-8");
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr views, arrow::compute::Cast(*values, type));
  // If every string is inline, Arrow 23 leaves a null data buffer, on which its own export crashes.
  if (auto& buffers = views->data()->buffers; buffers.size() == 3 && !buffers[2])
    buffers.pop_back();
  return views;
}

/// Null if no row is left.
Result<BatchPtr> ReadBatch(MorselRows rows) {
  const ScanPlan& plan = rows.file().plan;
  const std::set<int> wanted(plan.columns.begin(), plan.columns.end());
  if (!plan.residual) {
    rows.Truncate(plan.limit);
  } else if (rows.size() > 0) {
    ARROW_RETURN_NOT_OK(rows.Load(TopLevelColumnsOf(*plan.residual)));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr mask,
                          Evaluate(*plan.residual, rows.columns(), rows.size()));
    if (As<arrow::BooleanArray>(*mask).true_count() < rows.size()) {
      RowList passed = TrueRows(*mask);
      passed.resize(std::min(std::ssize(passed), plan.limit));
      rows.KeepOnly(wanted);
      ARROW_ASSIGN_OR_RAISE(rows, rows.Take(std::move(passed)));
    }
  }
  if (rows.size() == 0) return nullptr;
  ARROW_RETURN_NOT_OK(rows.Load(wanted, plan.layout));

  SchemaPtr schema = plan.OutputSchema();
  arrow::ArrayVector output;
  for (const int column : plan.columns) {
    const TypePtr& type = schema->field(static_cast<int>(output.size()))->type();
    ArrayPtr& values = output.emplace_back(rows.columns()[column]);
    if (values->type_id() == type->id()) continue;
    ARROW_ASSIGN_OR_RAISE(values,
                          rows.file().parquet->Guarded([&] { return ToViews(values, type); }));
  }
  return arrow::RecordBatch::Make(std::move(schema), rows.size(), std::move(output));
}

}  // namespace

Status Morsel::ProcessNext(const Context& context,
                           const std::function<Status(MorselRows)>& process) {
  // A caller that picks rows may decode a column more than once.
  const int64_t tolerance = row_group->file().plan.picking_columns ? 4 : 2;
  const int64_t max_bytes =
      (tolerance * bytes()) + (context.window_bytes() / 4 / context.executor().threads());
  ARROW_ASSIGN_OR_RAISE(
      const int64_t row_count, sizer.MakeNext(range.size(), max_bytes, [&](int64_t count) {
        return process(MorselRows(context, {row_group, {range.begin, range.begin + count}}));
      }));
  row_group->Release({range.begin, range.begin + row_count});
  range.begin += row_count;
  return Status::OK();
}

Result<BatchPtr> Morsel::ReadNext(const Context& context) {
  BatchPtr batch;
  ARROW_RETURN_NOT_OK(ProcessNext(
      context, [&](MorselRows rows) { return ReadBatch(std::move(rows)).Value(&batch); }));
  return batch;
}

Status Morsel::ReadAll(const Context& context,
                       const std::function<Status(const BatchPtr&)>& consume) {
  while (!empty()) {
    ARROW_RETURN_NOT_OK(context.CheckStop());
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, ReadNext(context));
    if (batch) ARROW_RETURN_NOT_OK(consume(batch));
  }
  return Status::OK();
}

MorselRows::MorselRows(const Context& context, const Morsel& morsel)
    : context_(&context),
      row_group_(morsel.row_group.get()),
      selection_(row_group_->Visible(morsel.range)),
      columns_(file().fields.size()) {}

MorselRows::MorselRows(const MorselRows& whole, RowSelection part)
    : context_(whole.context_),
      row_group_(whole.row_group_),
      selection_(std::move(part)),
      columns_(whole.columns_) {}

Status MorselRows::Load(const std::set<int>& wanted, StringLayout layout) {
  std::vector<int> missing;
  std::ranges::copy_if(wanted, std::back_inserter(missing), [&](int it) { return !columns_[it]; });
  ARROW_RETURN_NOT_OK(row_group_->Fetch(missing, selection_));
  return context_->ForEach(
      missing.size(), row_group_->BytesOf(selection_.range.size()), [&](size_t i) {
        ArrayPtr& values = columns_[missing[i]];
        ARROW_RETURN_NOT_OK(row_group_->Read(missing[i], selection_, layout).Value(&values));
        // Views share their pages, which their decoder has checked.
        return ChargeBatchBytes(is_binary_view_like(values->type_id())
                                    ? values->length() * arrow::BinaryViewType::kSize
                                    : GetDecodedBytes(*values));
      });
}

void MorselRows::KeepOnly(const std::set<int>& wanted) {
  for (int column = 0; column < std::ssize(columns_); ++column) {
    if (!wanted.contains(column)) columns_[column] = nullptr;
  }
}

Result<MorselRows> MorselRows::Take(RowList rows) const {
  if (std::ssize(rows) == size()) return auto(*this);
  MorselRows part(*this, {selection_.range});
  for (ArrayPtr& values : part.columns_) {
    if (values) ARROW_RETURN_NOT_OK(TakeRows(values, rows).Value(&values));
  }
  if (selection_.rows) {
    for (uint32_t& row : rows) row = (*selection_.rows)[row];
  } else if (const RowList& gaps = selection_.gaps; !gaps.empty()) {
    uint32_t passed = 0;
    for (uint32_t& row : rows) {
      while (passed < gaps.size() && gaps[passed] <= row + passed) ++passed;
      row += passed;
    }
  }
  part.selection_.rows = std::move(rows);
  return part;
}

void MorselRows::Truncate(int64_t count) {
  if (size() <= count) return;
  selection_ = {selection_.range, selection_.List()};
  if (selection_.rows) selection_.rows->resize(count);
  selection_.range.end =
      selection_.range.begin + (selection_.rows ? selection_.rows->back() + 1 : count);
}

}  // namespace ebro
