#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <parquet/schema.h>

#include "base/byte_buffer.h"
#include "base/pages.h"
#include "datafile/page_header.h"
#include "datafile/picks.h"

// Decoding the values of pages straight into Arrow's buffers.
namespace ebro {

/// A chunk's dictionary page. Immutable.
struct Dictionary {
  /// Takes over `content`.
  static Result<Dictionary> Decode(const parquet::ColumnDescriptor& column, size_t size,
                                   ByteBuffer& content);

  struct Entry {
    uint32_t offset;
    uint32_t length;
  };

  size_t size = 0;
  BufferPtr plain;
  std::vector<Entry> entries;  // Byte arrays only.
  uint32_t longest = 0;
};

/// Collects the non-null values of one column, page by page.
class ValueSink {
 public:
  virtual ~ValueSink() = default;

  /// `encoded` lies in `content`, which the sink may take over.
  virtual Status Append(Encoding encoding, Bytes encoded, const Picks& picks,
                        ByteBuffer& content) = 0;

  /// The indices must be in range.
  virtual Status Append(const Dictionary& dictionary, std::span<const uint32_t> indices) = 0;

  /// Spreads the values over the rows whose bit is set.
  virtual ArrayPtr Finish(BufferPtr validity, int64_t nulls) = 0;
};

enum class StringLayout : uint8_t { kOffsets, kViews };

/// What a sink will hold. An estimate reserves address space, and never touches memory.
struct Expected {
  void Reserve(ByteBuffer& buffer, size_t slot_bytes) const {
    uint8_t* data = buffer.Reserve((slots + 1) * slot_bytes);
    if (has_exact_slots) MapAhead(data, slots * slot_bytes);
  }

  int64_t slots = 0;
  int64_t string_bytes = 0;  // Always an estimate.
  bool has_exact_slots = false;
};

/// Whether a sink can yield `type`, which is what libparquet makes of the column.
bool IsDecodable(const parquet::ColumnDescriptor& column, const arrow::DataType& type);

std::unique_ptr<ValueSink> MakeValueSink(const parquet::ColumnDescriptor& column, TypePtr type,
                                         StringLayout layout, Expected expected);

/// Bytes in one value of a fixed size.
int WidthOf(const parquet::ColumnDescriptor& column);

Status UnsupportedEncoding(Encoding encoding);

}  // namespace ebro
