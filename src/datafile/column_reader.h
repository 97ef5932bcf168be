#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "datafile/parquet_file.h"
#include "datafile/value_sinks.h"

namespace ebro {

/// Rows of a row group, from `begin` up to `end`.
struct RowRange {
  int64_t size() const { return end - begin; }
  auto operator<=>(const RowRange&) const = default;

  int64_t begin = 0;
  int64_t end = 0;
};

struct RowSelection {
  /// All but some rows, which ascend.
  static RowSelection Without(RowRange range, RowList gaps);

  int64_t size() const { return rows ? std::ssize(*rows) : range.size() - std::ssize(gaps); }

  /// The selected rows, or nothing if that is all.
  std::optional<RowList> List() const;

  RowRange range;
  /// Ascending, and counted from the start of the range. Unset means all of it,
  std::optional<RowList> rows;
  /// but for these few. The runs between them are quicker to decode than a list.
  RowList gaps;
};

/// Reads one field of one row group. Thread-safe: ranges may be read at once and in any order.
class ColumnReader {
 public:
  virtual ~ColumnReader() = default;

  /// Every range is announced before the first is read, and its rows are released when done. That
  /// lets a reader that can only go forward keep what it passes on the way.
  virtual void Announce(RowRange /*range*/) {}
  virtual void Release(RowRange /*range*/) {}

  /// The values, in the field's type. With `kViews`, strings may come as views.
  virtual Result<ArrayPtr> Read(const RowSelection& selection, StringLayout layout) = 0;

  /// Adds the parts of the file that reading these rows needs. With none, what the calls below do.
  virtual Status Locate(std::span<const RowSelection> selections, ByteRanges& ranges) = 0;

  /// A guess at the memory that one row takes.
  virtual Result<double> BytesPerRow() = 0;

  /// The rows at which reading can start without waste, ascending. Empty if any will do.
  virtual Result<std::vector<int64_t>> PageStarts() { return std::vector<int64_t>(); }
};

/// `field` must not be inside a list or map. It is null wherever a struct around it is.
std::unique_ptr<ColumnReader> MakeColumnReader(const FilePtr& file, int row_group,
                                               const FileField& field);

/// Those of one row group. Columns that are not read have none.
using ColumnReaders = std::vector<std::unique_ptr<ColumnReader>>;

/// The `BytesPerRow` of each, within reason.
Result<std::vector<double>> RowBytesOf(const ColumnReaders& readers);

/// Cuts ranges into pieces of about `rows` rows, and announces them. A page that is cut is
/// decompressed twice, so a piece may be shorter or longer to spare those of the largest column.
Result<std::vector<RowRange>> CutIntoPieces(const ColumnReaders& readers,
                                            std::span<const double> row_bytes,
                                            std::span<const RowRange> ranges, int64_t rows);

/// The positions of the columns that a field is stored in.
std::vector<int> LeavesOf(const FileField& field);

/// Reads any field, through libparquet.
std::unique_ptr<ColumnReader> MakeLibraryReader(const FilePtr& file, int row_group,
                                                const FileField& field);

// Our own decoders, for a leaf and for any other field. Null where `ChunkReader::Make` is.
std::unique_ptr<ColumnReader> MakeFlatReader(const FilePtr& file, int row_group,
                                             const FileField& field);
std::unique_ptr<ColumnReader> MakeNestedReader(const FilePtr& file, int row_group,
                                               const FileField& field);

}  // namespace ebro
