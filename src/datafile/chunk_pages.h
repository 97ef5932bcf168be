#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "datafile/codec.h"
#include "datafile/page_header.h"
#include "datafile/parquet_file.h"

// Finding and loading the pages of a column chunk, each of which starts at a row.
namespace ebro {

struct PageLocation {
  int64_t offset;
  int64_t size;  // With its header.
  int64_t first_row;
  int64_t end_row;
};

struct ChunkPages {
  /// Whether `Find` can do without reading the chunk.
  static bool UsesIndex(const parquet::ColumnChunkMetaData& chunk, int64_t rows);

  /// From the offset index, or else from the pages' headers, unless the column repeats.
  static Result<ChunkPages> Find(const ParquetFile& file, const parquet::ColumnChunkMetaData& chunk,
                                 int64_t rows);

  std::optional<PageLocation> dictionary;
  std::vector<PageLocation> data;  // These cover every row, in order.
};

inline bool UsesDictionary(Encoding encoding) {
  return encoding == Encoding::RLE_DICTIONARY || encoding == Encoding::PLAIN_DICTIONARY;
}

/// Where a chunk's first page starts.
int64_t StartOf(const parquet::ColumnChunkMetaData& chunk);

/// How much `ReadPageHeader` reads at first, which is nearly always enough.
inline constexpr int64_t kUsualHeaderBytes = 256;

/// The bytes that reading all of a chunk touches.
ByteRange RangeOf(const parquet::ColumnChunkMetaData& chunk);

/// The header at `offset`, and the size of its whole page.
Result<std::pair<PageHeader, int64_t>> ReadPageHeader(const ParquetFile& file, int64_t offset);

/// The decoded bytes of a chunk of byte arrays, as if its dictionary's entries were equally common.
Result<double> EstimateByteArrayBytes(const ParquetFile& file,
                                      const parquet::ColumnChunkMetaData& chunk);

/// A page in memory. One object can serve for many pages in turn.
struct Page {
  PageHeader header;
  Bytes repetition_levels;
  Bytes definition_levels;
  Bytes values;

  ByteBuffer stored;
  ByteBuffer content;  // After decompression.
};

/// Reads and decompresses pages, as many as `BlocksAtOnce` at most.
Status LoadPages(const ParquetFile& file, std::span<const PageLocation> locations, Codec codec,
                 const parquet::ColumnDescriptor& column, std::span<Page> pages);

}  // namespace ebro
