#pragma once

#include <parquet/schema.h>

#include "base/arrays.h"
#include "base/byte_buffer.h"

// Between Parquet's few physical types and the Arrow types that they stand for.
namespace ebro {

/// Values without nulls as the column stores them: narrow integers as int32, and short decimals as
/// integers. Others stay as they are.
ArrayPtr ToPhysical(const ArrayPtr& values, const parquet::ColumnDescriptor& column);

inline unsigned __int128 SwapBytes(unsigned __int128 value) {
  const unsigned __int128 low = std::byteswap(static_cast<uint64_t>(value));
  return (low << 64) | std::byteswap(static_cast<uint64_t>(value >> 64));
}

/// A decimal from 1 to 16 big-endian bytes. It reads at least 8.
inline __int128 ReadBigEndian(const uint8_t* bytes, size_t width) {
  // In halves, as a shift of all 128 bits is slow.
  const int64_t first = std::byteswap(Load<int64_t>(bytes));
  if (width <= 8) return first >> (64 - (8 * width));
  const __int128 high = first >> (128 - (8 * width));
  return (high << 64) | std::byteswap(Load<uint64_t>(bytes + width - 8));
}

/// It writes all 16 bytes.
inline void WriteBigEndian(__int128 value, size_t width, uint8_t* bytes) {
  Store(bytes, SwapBytes(static_cast<unsigned __int128>(value) << (128 - (8 * width))));
}

}  // namespace ebro
