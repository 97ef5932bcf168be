#pragma once

#include <cstdint>
#include <optional>

#include "base/byte_buffer.h"

// The base-128 integers that Thrift, Snappy and Parquet's encodings share.
namespace ebro {

/// Consumes one from the front of `bytes`; unset if it is cut short or too long.
inline std::optional<uint64_t> ConsumeVarint(Bytes& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const uint8_t byte = bytes.front();
    bytes = bytes.subspan(1);
    value |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

inline void AppendVarint(uint64_t value, ByteBuffer& out) {
  uint8_t* end = out.Reserve(10);
  for (; value >= 0x80; value >>= 7) *end++ = static_cast<uint8_t>(value | 0x80);
  *end++ = static_cast<uint8_t>(value);
  out.EndAt(end);
}

constexpr uint64_t ZigZag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
}

constexpr int64_t UnZigZag(uint64_t value) {
  return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
}

inline Status CorruptPage(std::string_view what) {
  return Error(ErrorCode::kCorruptTable, "a page is corrupt: {}", what);
}

}  // namespace ebro
