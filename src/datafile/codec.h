#pragma once

#include <cstdint>
#include <span>

#include <arrow/util/type_fwd.h>

#include "base/byte_buffer.h"

namespace ebro {

using Codec = arrow::Compression::type;

/// Both spans must lie in a `ByteBuffer`, whose slack makes decompression quicker.
struct CompressedBlock {
  Bytes compressed;
  std::span<uint8_t> out;  // Filled exactly.
};

/// How many blocks `Decompress` takes in one call. More than one is quicker for some codecs.
size_t BlocksAtOnce(Codec codec);
/// The most that so many bytes can decompress to. A page's own word must not size a buffer.
int64_t MostDecompressed(Codec codec, int64_t compressed_size);

inline constexpr size_t kMostBlocksAtOnce = 2;

Status Decompress(Codec codec, std::span<const CompressedBlock> blocks);

enum class Effort : uint8_t {
  kNormal,
  kNoMatches,  // Only entropy coding: four times as quick to write, and twice to read.
  kLeast,      // For bytes that hardly compress: what little they would save slows every read.
};

/// Appends the compressed form to `out`.
Status Compress(Codec codec, Effort effort, Bytes bytes, ByteBuffer& out);

}  // namespace ebro
