#pragma once

#include "base/lazy.h"
#include "datafile/chunk_pages.h"
#include "datafile/column_reader.h"

namespace ebro {

/// The rows wanted from one page, counted from its start.
struct PageRows {
  Picks picks() const { return {static_cast<size_t>(begin), static_cast<size_t>(end), list, gaps}; }

  int64_t begin;
  int64_t end;
  int64_t all;               // How many the page has.
  std::span<uint32_t> list;  // As in `Picks`.
  std::span<uint32_t> gaps;
};

/// Our decoder of one column chunk. It touches only the pages that hold wanted rows, and copies
/// only wanted values. Thread-safe.
class ChunkReader {
 public:
  /// Null if the chunk has a rare type or encoding, or its pages cannot be told by their rows.
  static std::unique_ptr<ChunkReader> Make(const FilePtr& file, int row_group,
                                           const FileField& leaf);

  ~ChunkReader();
  ChunkReader(const ChunkReader&) = delete;
  ChunkReader& operator=(const ChunkReader&) = delete;

  const parquet::ColumnDescriptor& column() const { return column_; }

  /// Takes in the levels of a page, and yields which of its values are wanted.
  using PickValues = std::function<Result<Picks>(const Page&, const PageRows&)>;

  /// The values that are not null.
  Result<std::unique_ptr<ValueSink>> Read(const RowSelection& selection, StringLayout layout,
                                          const PickValues& pick);

  // As in `ColumnReader`.
  Status Locate(std::span<const RowSelection> selections, ByteRanges& ranges);
  Result<double> BytesPerRow();
  Result<std::vector<int64_t>> PageStarts();

 private:
  ChunkReader(FilePtr file, std::unique_ptr<parquet::ColumnChunkMetaData> chunk, int64_t rows,
              const FileField& leaf);

  Result<const ChunkPages*> Pages();
  Result<Dictionary> LoadDictionary();
  Result<std::shared_ptr<const Dictionary>> GetDictionary();
  Result<double> SampleBytesPerRow();
  Status CheckPageHeader(const PageHeader& header, int64_t row_count) const;

  FilePtr file_;
  std::unique_ptr<parquet::ColumnChunkMetaData> chunk_;
  const parquet::ColumnDescriptor& column_;
  TypePtr type_;
  int64_t rows_;
  Lazy<ChunkPages> pages_;
  InterruptibleMutex dictionary_mutex_;
  std::shared_ptr<const Dictionary> cached_dictionary_;
  Lazy<double> string_bytes_;
};

}  // namespace ebro
