#include "scan/row_group_scan.h"

#include <algorithm>

#include <arrow/api.h>

#include "datafile/file_mapping.h"

namespace ebro {
namespace {

constexpr int64_t kMostPieceBytes = 16 << 20;
constexpr int64_t kMostPieceRows = 1 << 18;

int64_t TotalOf(const ByteRanges& ranges) {
  int64_t bytes = 0;
  for (const ByteRange range : ranges)
    bytes += std::clamp<int64_t>(range.end - range.begin, 0, INT32_MAX);
  return bytes;
}

}  // namespace

RowGroupScan::RowGroupScan(std::shared_ptr<const OpenFile> file, int index, int64_t first_row,
                           std::vector<RowRange> ranges)
    : file_(std::move(file)),
      index_(index),
      first_row_(first_row),
      readers_(file_->fields.size()),
      column_bytes_(readers_.size()),
      ranges_(std::move(ranges)) {
  for (const int column : file_->columns) {
    if (const FileField* field = file_->fields[column])
      readers_[column] = MakeColumnReader(file_->parquet, index, *field);
  }
}

Result<int64_t> RowGroupScan::Locate() {
  const ScanPlan& plan = file_->plan;
  if (!plan.residual && plan.limit < ranges_[0].end - file_->hidden.size())
    ranges_[0].end = std::max<int64_t>(1, plan.limit + file_->hidden.size());
  std::vector<RowSelection> selections;
  for (const RowRange range : ranges_) selections.push_back({range});
  const std::set<int> late = plan.LateColumns();
  for (const int column : file_->columns) {
    if (!readers_[column]) continue;
    ARROW_RETURN_NOT_OK(
        readers_[column]->Locate(selections, late.contains(column) ? late_bytes_ : early_bytes_));
    if (late.contains(column)) ARROW_RETURN_NOT_OK(readers_[column]->Locate({}, early_bytes_));
  }
  return std::min(file_->parquet->size(), TotalOf(early_bytes_) + TotalOf(late_bytes_));
}

void RowGroupScan::Prefetch(const Context& context, int64_t size_bytes,
                            std::shared_ptr<std::atomic<bool>> needs_late_columns) {
  if (size_bytes > context.window_bytes() &&
      !reservation_.emplace(context.memory_pool()).TryResize(size_bytes))
    return;
  constexpr int64_t kNotWorthSaving = 4 << 20;
  if (*needs_late_columns || TotalOf(late_bytes_) <= kNotWorthSaving) {
    early_bytes_.insert(early_bytes_.end(), late_bytes_.begin(), late_bytes_.end());
  } else {
    needs_late_columns_ = std::move(needs_late_columns);
  }
  fetched_ = file_->parquet->Fetch(std::exchange(early_bytes_, {}));
}

Status RowGroupScan::Fetch(std::span<const int> columns, const RowSelection& selection) const {
  if (!needs_late_columns_ || selection.size() == 0) return Status::OK();
  const std::set<int> late = file_->plan.LateColumns();
  ByteRanges ranges;
  for (const int column : columns) {
    if (!readers_[column] || !late.contains(column)) continue;
    ARROW_RETURN_NOT_OK(
        file_->parquet->Guarded([&] { return readers_[column]->Locate({&selection, 1}, ranges); }));
  }
  if (ranges.empty()) return Status::OK();
  // If this piece needs most of its share, the others and the next row groups likely do too.
  if (selection.size() > 1 && TotalOf(ranges) * std::ssize(pieces_) * 2 > TotalOf(late_bytes_)) {
    *needs_late_columns_ = true;
    ranges.insert(ranges.end(), late_bytes_.begin(), late_bytes_.end());
  }
  const Prefetcher::Hold more = file_->parquet->Fetch(std::move(ranges));
  std::lock_guard lock(mutex_);
  fetched_.insert(fetched_.end(), more.begin(), more.end());
  return Status::OK();
}

Result<std::vector<RowRange>> RowGroupScan::Cut(const Context& context) {
  if (!pieces_.empty()) return auto(pieces_);
  constexpr double kConstantBytes = 16;
  ARROW_ASSIGN_OR_RAISE(const std::vector<double> stored_bytes, RowBytesOf(readers_));
  for (const int column : file_->columns)
    row_bytes_ += column_bytes_[column] = readers_[column] ? stored_bytes[column] : kConstantBytes;
  if (const auto& extra = file_->plan.extra_row_bytes)
    row_bytes_ +=
        extra(file_->action, {first_row_ + ranges_.front().begin, first_row_ + ranges_.back().end});
  const auto budget = static_cast<double>(std::min(kMostPieceBytes, context.window_bytes() / 4));
  const auto rows =
      static_cast<int64_t>(std::clamp<double>(budget / row_bytes_, 1, kMostPieceRows));
  ARROW_ASSIGN_OR_RAISE(pieces_, CutIntoPieces(readers_, stored_bytes, ranges_, rows));
  return auto(pieces_);
}

int64_t RowGroupScan::BytesOf(int64_t rows) const {
  return static_cast<int64_t>(row_bytes_ * static_cast<double>(rows));
}

int64_t RowGroupScan::BytesOf(int64_t rows, int column) const {
  return static_cast<int64_t>(column_bytes_[column] * static_cast<double>(rows));
}

RowSelection RowGroupScan::Visible(RowRange range) const {
  const RowRange in_file{first_row_ + range.begin, first_row_ + range.end};
  if (file_->hidden.CountBetween(in_file.begin, in_file.end) == range.size())
    return {range, RowList()};
  return RowSelection::Without(range, file_->hidden.Between(in_file.begin, in_file.end));
}

std::vector<int64_t> RowGroupScan::PositionsOf(const RowSelection& selection) const {
  const int64_t first = first_row_ + selection.range.begin;
  const std::optional<RowList> rows = selection.List();
  std::vector<int64_t> positions(selection.size());
  for (int64_t i = 0; i < selection.size(); ++i) positions[i] = first + (rows ? (*rows)[i] : i);
  return positions;
}

Result<ArrayPtr> RowGroupScan::ReadStored(int column, const RowSelection& selection,
                                          StringLayout layout) const {
  const TableDefinition& table = *file_->plan.table;
  const TypePtr& type = table.row_schema->field(column)->type();
  if (selection.size() == 0) return arrow::MakeEmptyArray(type);
  if (file_->constants[column]) return Repeat(file_->constants[column], 0, selection.size());
  if (!readers_[column]) return arrow::MakeArrayOfNull(type, selection.size());
  const bool same_type = file_->fields[column]->field->type()->Equals(type);
  ARROW_ASSIGN_OR_RAISE(
      const ArrayPtr values,
      readers_[column]->Read(selection, same_type ? layout : StringLayout::kOffsets));
  return FileMapping(table, *file_->parquet)
      .Conform(values, table.schema->field(column)->type(), type);
}

/// A row that has no id or commit version stored takes its file's. A file that is not committed
/// has neither yet.
Result<ArrayPtr> RowGroupScan::WithDefaultIds(const arrow::Array& stored, bool is_id,
                                              const RowSelection& selection) const {
  const auto base = is_id ? file_->action.base_row_id : file_->action.default_row_commit_version;
  if (!base || stored.null_count() == 0) return arrow::MakeArray(stored.data());
  std::vector<int64_t> values =
      is_id ? PositionsOf(selection) : std::vector<int64_t>(stored.length());
  for (int64_t row = 0; row < stored.length(); ++row)
    values[row] = As<arrow::Int64Array>(stored)[row].value_or(*base + values[row]);
  return std::make_shared<arrow::Int64Array>(stored.length(),
                                             arrow::Buffer::FromVector(std::move(values)));
}

Result<ArrayPtr> RowGroupScan::Read(int column, const RowSelection& selection,
                                    StringLayout layout) const {
  const TableDefinition& table = *file_->plan.table;
  if (!file_->columns.contains(column))
    return Error(ErrorCode::kInternal, "the scan was not planned for column {}", column);
  Result<ArrayPtr> values =
      CatchAs(ErrorCode::kCorruptTable, [&] { return ReadStored(column, selection, layout); });
  if (!values.ok() && !values.status().IsCapacityError()) {
    const std::string where = fmt::format("column '{}'", table.schema->field(column)->name());
    return file_->parquet->Blame(values.status().detail() ? Annotate(values.status(), where)
                                                          : values.status());
  }
  if (!values.ok() || column < table.row_id_column.value_or(INT32_MAX)) return values;
  return WithDefaultIds(**values, column == table.row_id_column, selection);
}

void RowGroupScan::Release(RowRange range) const {
  for (const auto& reader : readers_) {
    if (reader) reader->Release(range);
  }
}

}  // namespace ebro
