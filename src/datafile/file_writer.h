#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include <parquet/metadata.h>
#include <parquet/page_index.h>

#include "datafile/row_group_encoder.h"

namespace ebro {

/// Lays encoded row groups out as a Parquet file with a page index. Not thread-safe.
class FileWriter {
 public:
  using Output = std::function<Status(std::string_view)>;

  FileWriter(std::shared_ptr<const FileFormat> format, Output output);

  int64_t size() const { return size_; }

  /// About how much memory the footer and the page index hold until `Finish`.
  int64_t metadata_bytes() const { return metadata_bytes_; }

  Status Append(const EncodedRowGroup& group);

  /// Writes the indexes and the footer.
  Status Finish();

 private:
  Status Write(Bytes bytes);
  Status Copy(const ParquetFile& file, int64_t begin, int64_t end);
  Status Flush();
  Status AppendChunk(const EncodedChunk& chunk, int leaf,
                     parquet::ColumnChunkMetaDataBuilder& metadata);

  std::shared_ptr<const FileFormat> format_;
  Output output_;
  std::shared_ptr<parquet::WriterProperties> properties_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> index_;
  ByteBuffer pending_;  // Small pieces are gathered, to save calls.
  int64_t size_ = 0;
  int64_t metadata_bytes_ = 0;
  int16_t row_groups_ = 0;
};

}  // namespace ebro
