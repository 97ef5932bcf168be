#pragma once

#include <cstdint>
#include <span>

#include "base/byte_buffer.h"

// Parquet's two encodings of packed bits. Every input and output here must lie in a `ByteBuffer`,
// whose slack the loops use.
namespace ebro {

/// Decodes `count` values of the RLE and bit-packing hybrid.
Status DecodeHybrid(Bytes encoded, int width, size_t count, uint32_t* out);

/// Decodes `count` values of the hybrid at a width of one, as a bitmap.
Status DecodeHybridBits(Bytes encoded, size_t count, uint8_t* bitmap);

void EncodeHybrid(std::span<const uint32_t> values, int width, ByteBuffer& out);

/// Encodes `count` bits from `offset` on. A null bitmap is all ones.
void EncodeHybridBits(const uint8_t* bitmap, int64_t offset, int64_t count, ByteBuffer& out);

/// Decodes the first `count` values of DELTA_BINARY_PACKED. `T` is uint32_t or uint64_t.
template <typename T>
Status DecodeDeltas(Bytes encoded, size_t count, T* out);

/// `T` is int32_t or int64_t.
template <typename T>
void EncodeDeltas(std::span<const T> values, ByteBuffer& out);

}  // namespace ebro
