#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>

#include "base/byte_buffer.h"
#include "base/lazy.h"
#include "datafile/footer.h"
#include "datafile/prefetcher.h"
#include "ebro/store.h"
#include "storage/location.h"

namespace ebro {

/// A column of a file, or a field within one.
using FileField = parquet::arrow::SchemaField;

/// An open Parquet file with its footer. Thread-safe.
///
/// libparquet reports damage by throwing, here and in everything that reads from such a file.
/// Callers wrap a whole piece of work in `Guarded`.
class ParquetFile {
 public:
  /// `path` is in the table's store.
  static Result<std::shared_ptr<ParquetFile>> Open(const Location& table, const std::string& path,
                                                   int64_t size_hint);

  static Result<std::shared_ptr<ParquetFile>> Over(
      const std::string& path, std::shared_ptr<arrow::io::RandomAccessFile> source);
  static Result<std::shared_ptr<ParquetFile>> InMemory(const std::string& path, std::string bytes);

  /// Runs work on this file, and names the file in its failure.
  template <typename Work>
  std::invoke_result_t<Work> Guarded(Work work) const {
    auto result = CatchAs(ErrorCode::kCorruptTable, work);
    return result.ok() ? std::move(result) : Blame(arrow::ToStatus(result));
  }

  /// Names the file in a failure to read it.
  Status Blame(const Status& failure) const;

  int64_t size() const { return size_; }
  int64_t rows() const { return footer_->rows; }
  /// Whether Spark wrote dates before October 1582 in the Julian calendar, as it did before 3.0.
  bool has_julian_dates() const { return footer_->has_julian_dates; }
  /// Whether its writer is known to start each indexed page at a row. Some have not.
  bool keeps_rows_whole() const;

  const parquet::FileMetaData& footer() const { return *footer_->metadata; }

  /// The Arrow schema that the writer had in memory, in base64; empty if it left none.
  const std::string& writer_schema() const { return footer_->writer_schema; }
  /// The top-level columns, in the Arrow types that their Parquet types mean.
  const std::vector<FileField>& columns() const { return library_->manifest().schema_fields; }
  /// The Arrow field of each column.
  const arrow::FieldVector& fields() const { return fields_; }
  parquet::arrow::FileReader& library() const { return *library_; }

  /// The same, with batches of at most `max_row_count` rows.
  Result<parquet::arrow::FileReader*> GetLibraryReader(int64_t max_row_count) const;

  /// How many more bytes this file's readers may keep between reads, to spare decoding them again.
  std::atomic<int64_t>& cache_capacity() const { return cache_capacity_; }

  /// Replaces the content of `into`, and yields it.
  Result<Bytes> Read(int64_t offset, int64_t length, ByteBuffer& into) const;

  /// Whether a read takes a round trip, unless its bytes have been fetched.
  bool is_remote() const { return prefetcher_ != nullptr; }

  /// Only if the file is remote.
  Prefetcher::Hold Fetch(ByteRanges ranges) const { return prefetcher_->Fetch(std::move(ranges)); }

  /// Each is null if the chunk has no such index.
  Result<std::unique_ptr<parquet::OffsetIndex>> ReadOffsetIndex(
      const parquet::ColumnChunkMetaData& chunk) const;
  Result<std::unique_ptr<parquet::ColumnIndex>> ReadColumnIndex(
      const parquet::ColumnChunkMetaData& chunk, int leaf) const;

 private:
  ParquetFile() = default;
  Status Attach(const Location& table, int64_t size_hint);
  Status Load();
  Result<std::unique_ptr<parquet::arrow::FileReader>> MakeLibraryReader(
      int64_t batch_row_count) const;
  Result<Bytes> ReadIndex(parquet::IndexLocation location, ByteBuffer& into) const;

  std::string path_;
  int64_t size_ = 0;
  bool is_small_ = false;
  std::shared_ptr<arrow::io::RandomAccessFile> source_;
  std::shared_ptr<Prefetcher> prefetcher_;
  Prefetcher::Hold tail_;
  mutable Lazy<Prefetcher::Hold> indexes_;
  std::shared_ptr<const Footer> footer_;
  std::unique_ptr<parquet::arrow::FileReader> library_;
  mutable std::array<Lazy<std::unique_ptr<parquet::arrow::FileReader>>, 4> small_batch_readers_;
  mutable std::atomic<int64_t> cache_capacity_ = 256 << 20;
  arrow::FieldVector fields_;
};

using FilePtr = std::shared_ptr<ParquetFile>;

}  // namespace ebro
