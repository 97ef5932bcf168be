#pragma once

#include "base/batch_budget.h"
#include "scan/row_group_scan.h"

namespace ebro {

class MorselRows;

/// Rows of one row group that one task reads: the unit of a scan's parallelism and of its memory.
struct Morsel {
  /// Calls `process` for as many of the first rows as fit a batch, and removes them from the
  /// morsel. That is all of them unless `bytes()` is far too low. `process` may run again on fewer
  /// rows.
  Status ProcessNext(const Context& context, const std::function<Status(MorselRows)>& process);

  /// The plan's columns of those rows that pass its filter; null if none does.
  Result<BatchPtr> ReadNext(const Context& context);

  /// Calls `consume` for each batch that is left.
  Status ReadAll(const Context& context, const std::function<Status(const BatchPtr&)>& consume);

  bool empty() const { return range.size() == 0; }

  /// A guess.
  int64_t bytes() const { return row_group->BytesOf(range.size()); }

  std::shared_ptr<const RowGroupScan> row_group;
  RowRange range;
  BatchSizer sizer{};
};

/// Some rows of a morsel. A column is decoded when it is first needed, and only for these rows.
class MorselRows {
 public:
  /// Those that are not hidden. The plan's filter is not applied.
  MorselRows(const Context& context, const Morsel& morsel);

  int64_t size() const { return selection_.size(); }
  const OpenFile& file() const { return row_group_->file(); }

  /// Where each row is in its file.
  std::vector<int64_t> Positions() const { return row_group_->PositionsOf(selection_); }

  /// By the table's columns; null for one that is not loaded.
  const arrow::ArrayVector& columns() const { return columns_; }

  Status Load(const std::set<int>& wanted, StringLayout layout = StringLayout::kOffsets);

  /// Forgets all other columns.
  void KeepOnly(const std::set<int>& wanted);

  /// `rows` are ascending.
  Result<MorselRows> Take(RowList rows) const;

  /// Keeps only the first rows. No column may be loaded yet.
  void Truncate(int64_t count);

 private:
  MorselRows(const MorselRows& whole, RowSelection part);

  const Context* context_;
  const RowGroupScan* row_group_;
  RowSelection selection_;
  arrow::ArrayVector columns_;
};

}  // namespace ebro
