// Reads through libparquet, which cannot seek.

#include <map>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/array_size.h"
#include "base/batch_budget.h"
#include "datafile/chunk_pages.h"
#include "datafile/column_reader.h"

namespace ebro {
namespace {

class LibraryReader final : public ColumnReader {
 public:
  LibraryReader(FilePtr file, int row_group, const FileField& field)
      : file_(std::move(file)), row_group_(row_group), leaves_(LeavesOf(field)) {
    const auto& manifest = file_->library().manifest();
    for (const FileField* outer = manifest.GetParent(&field); outer != nullptr;
         outer = manifest.GetParent(outer)) {
      descent_.push_back(0);
    }
  }

  void Announce(RowRange range) override { pending_ranges_[range.end] = range.begin; }

  void Release(RowRange range) override {
    std::lock_guard lock(mutex_);
    auto entry = pending_ranges_.upper_bound(range.begin);
    while (entry != pending_ranges_.end() && entry->second < range.end) {
      const auto [end, begin] = *entry;
      entry = pending_ranges_.erase(entry);
      if (begin < range.begin) pending_ranges_[range.begin] = begin;
      if (end > range.end) pending_ranges_[end] = range.end;
    }
    DropBatches([&](RowRange rows) { return !IsPending(rows); });
  }

  Result<ArrayPtr> Read(const RowSelection& selection, StringLayout /*layout*/) override {
    arrow::ArrayVector slices;
    int64_t size_bytes = 0;
    std::unique_lock lock(mutex_);
    for (int64_t row = selection.range.begin; row < selection.range.end;) {
      ARROW_ASSIGN_OR_RAISE(const auto* batch, GetBatchAt(row));
      slices.push_back(batch->values->Slice(row - batch->rows.begin, selection.range.end - row));
      ARROW_RETURN_NOT_OK(CheckBatchBytes(size_bytes += GetDecodedBytes(*slices.back())));
      row = batch->rows.end;
    }
    lock.unlock();
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, Join(slices));
    const std::optional<RowList> rows = selection.List();
    return rows ? TakeRows(values, *rows) : values;
  }

  Status Locate(std::span<const RowSelection> selections, ByteRanges& ranges) override {
    if (selections.empty()) return Status::OK();
    const auto group = file_->footer().RowGroup(row_group_);
    for (const int leaf : leaves_) ranges.push_back(RangeOf(*group->ColumnChunk(leaf)));
    return Status::OK();
  }

  Result<double> BytesPerRow() override {
    const auto group = file_->footer().RowGroup(row_group_);
    double size_bytes = 0;
    for (const int leaf : leaves_) {
      const auto chunk = group->ColumnChunk(leaf);
      double chunk_bytes = static_cast<double>(chunk->total_uncompressed_size()) +
                           (8.0 * static_cast<double>(chunk->num_values()));
      if (chunk->type() == parquet::Type::BYTE_ARRAY) {
        // A few long dictionary entries that are rarely used make the estimate far too high.
        constexpr double kMaxValueBytes = 256;
        ARROW_ASSIGN_OR_RAISE(const double estimate, EstimateByteArrayBytes(*file_, *chunk));
        chunk_bytes = std::min(
            estimate, chunk_bytes + (kMaxValueBytes * static_cast<double>(chunk->num_values())));
      }
      size_bytes += chunk_bytes;
    }
    return size_bytes / static_cast<double>(group->num_rows());
  }

 private:
  struct DecodedBatch {
    RowRange rows;
    ArrayPtr values;
    int64_t excess_bytes;  // Beyond what the scan has planned for.
  };

  bool IsPending(RowRange rows) const {
    const auto entry = pending_ranges_.upper_bound(rows.begin);
    return entry != pending_ranges_.end() && entry->second < rows.end;
  }

  template <typename Predicate>
  void DropBatches(Predicate should_drop) {
    std::erase_if(batches_, [&](const auto& entry) {
      const bool drops = should_drop(entry.second.rows);
      if (drops) excess_bytes_ -= entry.second.excess_bytes;
      return drops;
    });
  }

  /// The result is valid until the next call.
  Result<const DecodedBatch*> GetBatchAt(int64_t row) {
    const auto cached = batches_.upper_bound(row);
    if (cached != batches_.end() && cached->second.rows.begin <= row) return &cached->second;
    ARROW_RETURN_NOT_OK(failure_);
    failure_ = CatchAs(ErrorCode::kCorruptTable, [&]() -> Status {
      if (!reader_ || row < position_) ARROW_RETURN_NOT_OK(Restart());
      while (position_ <= row) {
        // Other threads' rows are kept for them, unless they are much larger than was estimated.
        if (excess_bytes_ > std::max<int64_t>(0, file_->cache_capacity()))
          DropBatches([](RowRange) { return true; });
        ARROW_RETURN_NOT_OK(DecodeBatch(row));
      }
      return Status::OK();
    });
    ARROW_RETURN_NOT_OK(failure_);
    return &batches_.at(position_);
  }

  Status Restart() {
    // A batch's size is known only once it is decoded, so strings and lists come in small ones.
    constexpr double kBatchBytes = 1 << 20;
    constexpr double kMaxVariableRowCount = 1024;
    const bool has_fixed_rows = std::ranges::all_of(leaves_, [&](int leaf) {
      const parquet::ColumnDescriptor& column = *file_->footer().schema()->Column(leaf);
      return column.max_repetition_level() == 0 &&
             column.physical_type() != parquet::Type::BYTE_ARRAY;
    });
    ARROW_ASSIGN_OR_RAISE(row_bytes_, BytesPerRow());
    row_bytes_ = std::clamp<double>(row_bytes_, 1, INT32_MAX);
    const double row_count =
        std::min(kBatchBytes / row_bytes_, has_fixed_rows ? kBatchBytes : kMaxVariableRowCount);
    ARROW_ASSIGN_OR_RAISE(auto* library, file_->GetLibraryReader(static_cast<int64_t>(row_count)));
    DropBatches([](RowRange) { return true; });
    position_ = 0;
    return library->GetRecordBatchReader({row_group_}, leaves_).Value(&reader_);
  }

  Status DecodeBatch(int64_t requested_row) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, reader_->Next());
    if (!batch)
      return Error(ErrorCode::kCorruptTable, "a column has fewer rows than the footer says");
    const RowRange rows{position_, position_ + batch->num_rows()};
    position_ = rows.end;
    if (rows.end <= requested_row && !IsPending(rows)) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, Descend(batch->column(0), descent_));
    const int64_t excess_bytes =
        std::max<int64_t>(0, GetDecodedBytes(*values) - (2 * row_bytes_ * rows.size()));
    excess_bytes_ += excess_bytes;
    batches_[rows.end] = {rows, std::move(values), excess_bytes};
    return Status::OK();
  }

  FilePtr file_;
  int row_group_;
  std::vector<int> leaves_;
  ColumnPath descent_;  // The structs around the field come with it as their only child.

  InterruptibleMutex mutex_;
  std::map<int64_t, int64_t> pending_ranges_;  // From the end of each to its beginning.
  std::map<int64_t, DecodedBatch> batches_;    // By their end.
  int64_t excess_bytes_ = 0;
  std::unique_ptr<arrow::RecordBatchReader> reader_;
  double row_bytes_ = 1;
  int64_t position_ = 0;
  Status failure_;
};

}  // namespace

std::unique_ptr<ColumnReader> MakeLibraryReader(const FilePtr& file, int row_group,
                                                const FileField& field) {
  return std::make_unique<LibraryReader>(file, row_group, field);
}

}  // namespace ebro
