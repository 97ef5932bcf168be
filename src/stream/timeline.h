#pragma once

#include "rows/merge_source.h"
#include "sort/sorter.h"
#include "stream/deleted_keys.h"

namespace ebro {

/// Where an entry of a timeline comes from. As bits, they add up for one key and sequence.
enum Origin : uint8_t {
  kUpsert = 1,
  kDelete = 2,
  kStoredRow = 4,
  kStoredDelete = 8,
  kStoredEnd = 16,  // A stored row's `_valid_to`.
};

/// An event is its columns that the table has, in the table's types, and then its sequence.
struct EventLayout {
  /// The error for one row of some keys and a sequence, in that order.
  Status Contradiction(const arrow::ArrayVector& values, int64_t row) const;

  arrow::FieldVector columns;
  arrow::FieldVector sequence;
  std::vector<int> keys;  // Among `columns`.
  /// The type of `_valid_from` and `_valid_to`; null unless the table keeps a history.
  TypePtr moment_type;
};

/// Puts the events of each key in order with what is stored of it, in bounded memory, and works out
/// the rows that the table should have.
class Timeline {
 public:
  /// The layout must outlive it. `rows` gets the layout's columns, for a history `_valid_from` and
  /// `_valid_to`, and last an `Origin`. `deleted` gets the deletes that it lacks.
  Timeline(const Context& context, const EventLayout& layout, MergeSource& rows,
           DeletedKeys& deleted);

  /// Comes first. If these are all the events, they stay as they are and only their keys are
  /// sorted.
  Status AddEvents(arrow::ArrayVector events, const RowList& deletes, bool are_all);

  /// `values` are the keys and then the sequence.
  Status AddStored(const arrow::ArrayVector& values, Origin origin);

  Status Finish();

 private:
  /// What becomes of the rows of one batch.
  struct Picks {
    RowList rows;
    std::vector<int8_t> origins;
    std::vector<std::optional<uint32_t>> ends;
    RowList new_deletes;
    std::array<RowList, 2> repeats;  // Pairs that must be the same.
  };

  // An entry of the sort is the keys, the sequence, an `Origin`, and then the event's other columns
  // or its position among `events_`.
  int64_t origin_column() const { return std::ssize(layout_.keys) + std::ssize(layout_.sequence); }
  arrow::ArrayVector KeysAndSequenceOf(const arrow::RecordBatch& entries) const;

  /// The layout's columns for some entries.
  Result<arrow::ArrayVector> ColumnsAt(const arrow::RecordBatch& entries,
                                       const RowList& rows) const;

  Status Push(arrow::ArrayVector values, std::vector<int8_t> origins,
              const arrow::ArrayVector& rest);
  Status Walk(const BatchPtr& sorted);
  Status EndMoment(const arrow::RecordBatch& entries, uint32_t row, std::optional<uint32_t> next,
                   Picks& picks);
  Status CheckRepeats(const arrow::RecordBatch& entries, const Picks& picks) const;
  Status Emit(const arrow::RecordBatch& entries, Picks picks);

  const Context& context_;
  const EventLayout& layout_;
  MergeSource& rows_;
  DeletedKeys& deleted_;
  std::vector<int> others_;  // The columns that are not keys.
  arrow::ArrayVector events_;
  Sorter sorter_;

  // A moment is the entries of one key and sequence. The last one so far may go on in the next
  // batch.
  BatchPtr moment_;  // The entry that stands for it.
  int origins_ = 0;
};

}  // namespace ebro
