#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include <parquet/properties.h>
#include <parquet/schema.h>

#include "base/byte_buffer.h"
#include "base/context.h"
#include "datafile/codec.h"
#include "datafile/page_header.h"
#include "datafile/value_range.h"
#include "ebro/definition.h"

namespace ebro {

class ParquetFile;

/// How Ebro's files name their writer, before its version.
inline constexpr std::string_view kCreatedBy = "ebro version ";

/// How the files of one write are laid out. Immutable.
struct FileFormat {
  /// Follows the table's `delta.parquet.*` properties.
  static Result<std::shared_ptr<const FileFormat>> Make(SchemaPtr schema,
                                                        const Properties& properties);

  /// What libparquet writes the footer of a chunk in this codec by.
  static std::shared_ptr<parquet::WriterProperties> FooterProperties(Codec codec);

  SchemaPtr schema;
  std::vector<int> first_leaves;  // For each field.
  std::shared_ptr<parquet::SchemaDescriptor> parquet_schema;
  Codec codec = Codec::ZSTD;
  bool insists_on_codec = false;  // Otherwise a copied chunk keeps its own.
  PageType page_type = PageType::DATA_PAGE;
  bool allow_deltas = true;
};

struct EncodedPage {
  int64_t offset;  // From the chunk's first data page.
  int32_t size;
  int64_t first_row;
  int64_t nulls;
  ValueRange range;
};

/// The pages of a chunk, by their offsets in a file that has them.
struct StoredPages {
  std::shared_ptr<ParquetFile> file;
  int64_t start;
  int64_t data_start;
  int64_t end;
  Codec codec;
};

/// A column chunk that is ready to go to any place in a file.
struct EncodedChunk {
  ByteBuffer dictionary_page;
  ByteBuffer data_pages;
  std::optional<StoredPages> stored;  // In place of those two.
  std::vector<EncodedPage> pages;
  std::map<Encoding, int32_t> pages_by_encoding;
  int64_t levels = 0;
  int64_t nulls = 0;
  /// In the first leaf of a list, map or variant: how many of those are null, if that is known.
  std::optional<int64_t> outer_nulls;
  int64_t uncompressed_size = 0;
  ValueRange range;
  bool has_exact_text = true;  // Whether the bounds of strings are whole values.
};

struct EncodedRowGroup {
  int64_t rows = 0;
  std::vector<EncodedChunk> chunks;  // One for each leaf.
};

/// Encodes the values of one field of the format's schema, as a chunk for each of its leaves.
Result<std::vector<EncodedChunk>> EncodeColumn(const FileFormat& format, int field,
                                               const arrow::ChunkedArray& values);

using ColumnSource = std::function<Result<std::vector<EncodedChunk>>(int field)>;

/// Gets the chunks of each field, in parallel. `field_bytes` says how much work each is.
Result<EncodedRowGroup> AssembleRowGroup(const Context& context, const FileFormat& format,
                                         int64_t rows, const std::vector<int64_t>& field_bytes,
                                         const ColumnSource& source);

/// Encodes batches as one row group, with its columns in parallel. Columns and struct fields that
/// the format's schema lacks are left out.
Result<EncodedRowGroup> EncodeRowGroup(const Context& context, const FileFormat& format,
                                       arrow::RecordBatchVector batches);

/// How many Parquet leaf columns a type has.
int CountLeaves(const arrow::DataType& type);

}  // namespace ebro
