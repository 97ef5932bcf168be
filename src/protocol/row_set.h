#pragma once

#include <string>

#include "base/arrays.h"

struct roaring64_bitmap_s;

namespace ebro {

/// Positions of rows in a data file, compressed.
class RowSet {
 public:
  RowSet();
  explicit RowSet(std::span<const int64_t> positions);
  RowSet(const RowSet& other);
  RowSet(RowSet&&) noexcept = default;
  RowSet& operator=(const RowSet& other) { return *this = RowSet(other); }
  RowSet& operator=(RowSet&&) noexcept = default;
  ~RowSet() = default;

  /// In RoaringBitmap's portable format.
  static Result<RowSet> Deserialize(std::string_view bytes);
  std::string Serialize() const;

  int64_t size() const;
  int64_t CountBetween(int64_t begin, int64_t end) const;
  bool Contains(int64_t position) const;
  bool Intersects(const RowSet& other) const;

  /// Its rows from `begin` up to `end`, counted from `begin`.
  RowList Between(int64_t begin, int64_t end) const;

  /// The other rows of a file that has `file_rows`.
  RowSet Complement(int64_t file_rows) const;

  void Include(const RowSet& other);
  void Exclude(const RowSet& other);

 private:
  explicit RowSet(roaring64_bitmap_s* bitmap);

  std::unique_ptr<roaring64_bitmap_s, void (*)(roaring64_bitmap_s*)> bitmap_;
};

}  // namespace ebro
