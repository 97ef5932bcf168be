#pragma once

#include <cstdint>
#include <memory>

#include <parquet/schema.h>

#include "base/byte_buffer.h"
#include "datafile/page_header.h"
#include "datafile/value_range.h"

namespace ebro {

/// Encodes the values of one column chunk, page by page. It picks the encoding from the first
/// values that it sees, and leaves a dictionary that grows too large.
class ValueEncoder {
 public:
  virtual ~ValueEncoder() = default;

  struct Page {
    Encoding encoding = Encoding::PLAIN;
    ValueRange range;
  };

  /// Appends one or more values of the physical type, none null.
  virtual Page Encode(const ArrayPtr& values, ByteBuffer& out) = 0;

  /// The content of the dictionary page, and how many values it has.
  virtual std::pair<Bytes, int32_t> dictionary() const { return {}; }
};

/// `rows` is the size of the chunk.
std::unique_ptr<ValueEncoder> MakeValueEncoder(const parquet::ColumnDescriptor& column,
                                               int64_t rows, bool allow_deltas);

}  // namespace ebro
