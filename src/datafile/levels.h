#pragma once

#include "datafile/chunk_reader.h"

namespace ebro {

/// The repetition and definition levels of some rows of a page. They are looked at as bitmaps, 64
/// entries at a time. One object serves for many pages in turn.
class Levels {
 public:
  explicit Levels(const parquet::ColumnDescriptor& column);

  /// Keeps the entries of some rows, which must have no gaps, and yields which values they have.
  Result<Picks> Load(const Page& page, const PageRows& rows);

  size_t words() const { return (size_ + 63) / 64; }

  /// A bit for each entry whose level is at least that. Those past the last entry are zero.
  const uint64_t* Defined(int level) { return AtLeast(definition_, level); }
  const uint64_t* Repeated(int level) { return AtLeast(repetition_, level); }

 private:
  struct Sequence {
    int most;
    ByteBuffer levels;
    std::vector<ByteBuffer> bitmaps;  // By level. Empty until asked for.
  };

  const uint64_t* AtLeast(Sequence& sequence, int level);
  void Resize(size_t size);
  Status FindRows(const PageRows& rows);
  Picks KeepRange(uint32_t begin, uint32_t end);
  Picks KeepListed(std::span<const uint32_t> rows);

  Sequence repetition_;
  Sequence definition_;
  size_t size_ = 0;
  ByteBuffer row_starts_;  // Only for a repeated column, and a part of a page.
  ByteBuffer entries_;
};

}  // namespace ebro
