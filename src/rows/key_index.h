#pragma once

#include "base/cells.h"

namespace ebro {

/// Finds the rows of a source by their keys. Null is a key like any other. Immutable.
class KeyIndex {
 public:
  static constexpr uint32_t kNone = UINT32_MAX;

  /// About what the index and a join on it take for each row.
  static constexpr int64_t kBytesPerRow = 48;

  /// Assigns rows to hash partitions: equal keys get the same one.
  static Result<RowList> GetPartitionIds(const arrow::ArrayVector& keys, int64_t row_count,
                                         uint32_t partition_count);

  /// Of some `rows` of the columns. Without a column, all have the same key.
  static Result<KeyIndex> Make(const arrow::ArrayVector& keys, const RowList& rows);

  struct Hits {
    RowList rows;     // Those that were looked for and found, ascending.
    RowList sources;  // For each, the first row of the source with its key.
  };

  /// `keys` have the types of the index's own.
  Result<Hits> Find(const arrow::ArrayVector& keys, int64_t rows) const;

  /// The first row of each key.
  const RowList& distinct() const { return distinct_; }

  /// Another row with the same key, or `kNone` once all have been given.
  uint32_t Next(uint32_t row) const { return next_[row]; }

 private:
  struct Slot {
    uint32_t tag = 0;
    uint32_t row = kNone;
  };

  KeyIndex() = default;

  size_t SlotOf(uint64_t hash, const std::vector<Cells>& keys, int64_t row) const;
  size_t BitOf(uint64_t hash) const { return (hash >> 24) & ((filter_.size() * 64) - 1); }

  std::vector<Cells> keys_;
  std::vector<Slot> slots_;
  /// A bit for each key. It is small enough to stay in the cache, and settles most misses.
  std::vector<uint64_t> filter_;
  RowList next_;
  RowList distinct_;
};

}  // namespace ebro
