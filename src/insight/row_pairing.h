#pragma once

#include "base/progress.h"
#include "ebro/insight.h"
#include "sort/sorter.h"

namespace ebro {

/// Tells what became of old rows and where new ones came from, in bounded memory. Equal rows
/// cancel out. If one old and one new row are left with a key, that is an update.
class RowPairing {
 public:
  /// `keys` may lead into columns after `fields`, which are not compared. Without `has_both`, all
  /// the rows are old or all are new. The meter counts each row twice.
  RowPairing(const Context& context, arrow::FieldVector fields, std::vector<ColumnPath> keys,
             bool has_both, Meter& meter);

  Status Add(bool is_new, arrow::ArrayVector columns, int64_t rows);

  /// Gives the diff its rows and their counts.
  Status Finish(Diff& diff);

 private:
  enum Change : uint8_t { kInsert, kDelete, kBefore, kAfter };

  /// Rows that are all the same.
  struct Tally {
    BatchPtr batch;
    uint32_t row = 0;
    int64_t surplus = 0;  // Of new ones over old ones.
  };

  Result<SortKeys> KeysOf(const arrow::RecordBatch& rows) const;
  Status Walk(const BatchPtr& sorted);
  Status EndTally();
  Status EndKey(bool may_pair);
  Status Emit(const Tally& rows, Change change);
  Status Flush();

  const Context& context_;
  const arrow::FieldVector fields_;
  const std::vector<ColumnPath> keys_;
  const bool has_both_;
  Meter& meter_;
  Sorter sorter_;

  Tally tally_;
  std::vector<Tally> of_key_;
  std::string key_;
  bool is_key_ambiguous_ = false;

  BatchPtr source_;  // Of the picked rows.
  RowList picked_;
  RowList changes_;
  std::array<int64_t, 4> counts_{};
  std::shared_ptr<Spool> spool_;
  std::vector<Spool::Ticket> tickets_;
};

}  // namespace ebro
