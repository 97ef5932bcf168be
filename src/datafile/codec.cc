#include "datafile/codec.h"

#include <algorithm>
#include <memory>
#include <new>

#include <arrow/util/compression.h>
#define ZSTD_STATIC_LINKING_ONLY  // For the name of one parameter.
#include <zstd.h>

#include "datafile/snappy.h"
#include "datafile/varint.h"

namespace ebro {
namespace {

constexpr int kZstdLevel = 1;

// Arrow's zstd codec makes a new context for every page, which costs more than a small page does.
template <typename Context>
Context* ThreadContext(Context* (*create)(), size_t (*destroy)(Context*)) {
  thread_local std::unique_ptr<Context, size_t (*)(Context*)> context(nullptr, destroy);
  if (!context) context.reset(create());
  if (!context) throw std::bad_alloc();
  return context.get();
}

ZSTD_CCtx* ZstdCompressor(Effort effort) {
  ZSTD_CCtx* context = ThreadContext(ZSTD_createCCtx, ZSTD_freeCCtx);
  ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel,
                         effort == Effort::kNormal ? kZstdLevel : ZSTD_minCLevel());
  if (effort == Effort::kNoMatches)
    ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
  return context;
}

Result<bool> TryDecompress(Codec codec, std::span<const CompressedBlock> blocks) {
  if (codec == Codec::SNAPPY) return SnappyDecompress(blocks);
  const auto [compressed, out] = blocks.front();
  if (codec == Codec::ZSTD) {
    return ZSTD_decompressDCtx(ThreadContext(ZSTD_createDCtx, ZSTD_freeDCtx), out.data(),
                               out.size(), compressed.data(), compressed.size()) == out.size();
  }
  if (codec == Codec::UNCOMPRESSED) {
    std::copy_n(compressed.begin(), std::min(compressed.size(), out.size()), out.begin());
    return compressed.size() == out.size();
  }
  ARROW_ASSIGN_OR_RAISE(const auto library, arrow::util::Codec::Create(codec));
  const auto size =
      library->Decompress(std::ssize(compressed), compressed.data(), std::ssize(out), out.data());
  return size.ok() && *size == std::ssize(out);
}

}  // namespace

int64_t MostDecompressed(Codec codec, int64_t compressed_size) {
  switch (codec) {
    case Codec::UNCOMPRESSED:
      return compressed_size;
    case Codec::SNAPPY:  // 64 bytes from a tag of 3.
      return compressed_size * 22;
    case Codec::ZSTD:  // 128 KiB from a block of 4.
      return compressed_size << 15;
    case Codec::BROTLI:
      return INT32_MAX;
    default:  // Deflate's ratio, which is above LZ4's.
      return compressed_size * 1032;
  }
}

size_t BlocksAtOnce(Codec codec) { return codec == Codec::SNAPPY ? kMostBlocksAtOnce : 1; }

Status Decompress(Codec codec, std::span<const CompressedBlock> blocks) {
  if (blocks.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const bool intact, TryDecompress(codec, blocks));
  return intact ? Status::OK() : CorruptPage("it does not decompress");
}

Status Compress(Codec codec, Effort effort, Bytes bytes, ByteBuffer& out) {
  if (codec == Codec::UNCOMPRESSED) {
    out.Append(bytes);
    return Status::OK();
  }
  if (codec == Codec::ZSTD) {
    const size_t room = ZSTD_compressBound(bytes.size());
    uint8_t* to = out.Reserve(room);
    const size_t size =
        ZSTD_compress2(ZstdCompressor(effort), to, room, bytes.data(), bytes.size());
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_isError(size) != 0)
      return Error(ErrorCode::kInternal, "zstd: {}", ZSTD_getErrorName(size));
    out.EndAt(to + size);
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(const auto library, arrow::util::Codec::Create(codec));
  const int64_t room = library->MaxCompressedLen(std::ssize(bytes), bytes.data());
  uint8_t* to = out.Reserve(room);
  ARROW_ASSIGN_OR_RAISE(const int64_t size,
                        library->Compress(std::ssize(bytes), bytes.data(), room, to));
  out.EndAt(to + size);
  return Status::OK();
}

}  // namespace ebro
