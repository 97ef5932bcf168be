#pragma once

#include "datafile/column_reader.h"
#include "protocol/row_set.h"
#include "scan/scan_plan.h"

namespace ebro {

/// What the row groups of one file share. Immutable.
struct OpenFile {
  const ScanPlan& plan;
  DataFile action;
  FilePtr parquet;
  /// By the table's columns: one row for each that is the same throughout, and null for others.
  arrow::ArrayVector constants;
  /// The rows that are not read.
  RowSet hidden;
  /// The columns that the plan may ask for.
  std::set<int> columns;
  /// By the table's columns; null for one that is not wanted, or not read from the file.
  std::vector<const FileField*> fields;
};

/// Decodes the columns of one row group, in the table's types. Thread-safe.
class RowGroupScan {
 public:
  /// For reading some ranges of rows. Throws if the footer is damaged.
  RowGroupScan(std::shared_ptr<const OpenFile> file, int index, int64_t first_row,
               std::vector<RowRange> ranges);

  const OpenFile& file() const { return *file_; }
  int index() const { return index_; }

  /// The position in the file of the row group's first row.
  int64_t first_row() const { return first_row_; }

  /// For a remote file: about how many bytes `Prefetch` will hold. Must come before it.
  Result<int64_t> Locate();

  /// Asks for the bytes of the ranges. Late columns wait for `Fetch` while few rows need them.
  /// Does nothing if `size_bytes`, from `Locate`, is too much to hold: pages are then read singly.
  void Prefetch(const Context& context, int64_t size_bytes,
                std::shared_ptr<std::atomic<bool>> needs_late_columns);

  /// Cuts the ranges into pieces of a size to work on, and prepares for each to be read. Must come
  /// before all that follows, and does its work once.
  Result<std::vector<RowRange>> Cut(const Context& context);

  /// Asks a remote store at once for whatever reading some columns still needs.
  Status Fetch(std::span<const int> columns, const RowSelection& selection) const;

  /// Guesses at the memory that some rows take: of the plan's columns, or of one.
  int64_t BytesOf(int64_t rows) const;
  int64_t BytesOf(int64_t rows, int column) const;

  /// The rows of a piece that are not hidden.
  RowSelection Visible(RowRange range) const;

  /// Where some rows are in the file.
  std::vector<int64_t> PositionsOf(const RowSelection& selection) const;

  /// Fails with Arrow's `CapacityError` if the values do not fit the current batch budget.
  Result<ArrayPtr> Read(int column, const RowSelection& selection, StringLayout layout) const;

  /// For when a piece has been read.
  void Release(RowRange range) const;

 private:
  Result<ArrayPtr> ReadStored(int column, const RowSelection& selection, StringLayout layout) const;
  Result<ArrayPtr> WithDefaultIds(const arrow::Array& stored, bool is_id,
                                  const RowSelection& selection) const;

  std::shared_ptr<const OpenFile> file_;
  int index_;
  int64_t first_row_;
  ColumnReaders readers_;
  std::vector<double> column_bytes_;  // For each row.
  double row_bytes_ = 1;
  std::vector<RowRange> ranges_;
  std::vector<RowRange> pieces_;

  // Only for a remote file.
  ByteRanges early_bytes_;
  ByteRanges late_bytes_;
  std::shared_ptr<std::atomic<bool>> needs_late_columns_;  // Null once all is asked for.
  std::optional<MemoryReservation> reservation_;
  mutable std::mutex mutex_;
  mutable Prefetcher::Hold fetched_;
};

}  // namespace ebro
