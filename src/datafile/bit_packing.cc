#include "datafile/bit_packing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "datafile/simd.h"
#include "datafile/varint.h"

namespace ebro {
namespace {

constexpr size_t BytesFor(size_t count, int width) { return ((count * width) + 7) / 8; }

/// Walks the runs of the hybrid encoding up to `count` values.
template <typename OnRepeat, typename OnPacked>
Status VisitRuns(Bytes encoded, int width, size_t count, OnRepeat on_repeat, OnPacked on_packed) {
  if (width > 32) return CorruptPage("its values are wider than 32 bits");
  for (size_t done = 0; done < count;) {
    const uint64_t header = ConsumeVarint(encoded).value_or(0);
    const bool packed = (header & 1) != 0;
    const size_t claimed = std::min<uint64_t>(header >> 1, UINT32_MAX) * (packed ? 8 : 1);
    const size_t length = std::min(claimed, count - done);
    const size_t size = BytesFor(packed ? length : 1, width);
    if ((length == 0 && encoded.empty()) || size > encoded.size())
      return CorruptPage("its runs end early");
    if (packed) {
      on_packed(encoded.data(), done, length);
    } else {
      on_repeat(static_cast<uint32_t>(Load<uint64_t>(encoded.data()) & ((1ULL << width) - 1)), done,
                length);
    }
    encoded = encoded.subspan(size);
    done += length;
  }
  return Status::OK();
}

/// Packs eight values into `kWidth` bytes. With the width known, all shifts are constants.
template <int kWidth, typename T>
void PackGroups(const T* values, size_t groups, uint8_t* out) {
  for (; groups > 0; --groups, values += 8, out += kWidth) {
    std::array<uint64_t, (kWidth / 8) + 2> words{};
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      const int shift = i * kWidth % 64;
      words[i * kWidth / 64] |= uint64_t{values[i]} << shift;
      if (shift + kWidth > 64)
        words[(i * kWidth / 64) + 1] |= uint64_t{values[i]} >> 1 >> (63 - shift);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < (kWidth + 7) / 8; ++i) Store(out + (8 * i), words[i]);
  }
}

template <typename T>
void Pack(const T* values, size_t groups, int width, ByteBuffer& out) {
  static constexpr auto kByWidth = []<int... kWidths>(std::integer_sequence<int, kWidths...>) {
    return std::array{PackGroups<kWidths, T>...};
  }(std::make_integer_sequence<int, (sizeof(T) * 8) + 1>());
  kByWidth[width](values, groups, out.Extend(groups * width));
}

void AppendPackedRun(std::span<const uint32_t> values, int width, ByteBuffer& out) {
  if (values.empty()) return;
  AppendVarint((((values.size() + 7) / 8) << 1) | 1, out);
  Pack(values.data(), values.size() / 8, width, out);
  if (const size_t rest = values.size() % 8; rest != 0) {
    std::array<uint32_t, 8> last{};
    std::ranges::copy(values.last(rest), last.begin());
    Pack(last.data(), 1, width, out);
  }
}

void AppendRepeatRun(uint32_t value, size_t length, int width, ByteBuffer& out) {
  AppendVarint(length << 1, out);
  Store(out.Extend(BytesFor(1, width)), value);
}

/// Adds packed deltas up, from `last` on, and yields the new last value.
template <typename T>
T Accumulate(const uint8_t* packed, int width, size_t count, T least_delta, T last, T* out) {
  if (width > 32) {
    const T mask = ~T{0} >> ((sizeof(T) * 8) - width);
    for (size_t i = 0; i < count; ++i) {
      const auto bits = Load<unsigned __int128>(packed + (i * width / 8)) >> (i * width % 8);
      out[i] = last += (static_cast<T>(bits) & mask) + least_delta;
    }
    return last;
  }
  constexpr size_t kStep = 256;
  std::array<uint32_t, kStep> deltas;
  for (size_t done = 0; done < count; done += kStep) {
    const size_t length = std::min(kStep, count - done);
    simd::Unpack(packed + (done / 8 * width), width, length, deltas.data());
#pragma GCC unroll 8
    for (size_t i = 0; i < length; ++i) out[done + i] = last += deltas[i] + least_delta;
  }
  return last;
}

}  // namespace

Status DecodeHybrid(Bytes encoded, int width, size_t count, uint32_t* out) {
  return VisitRuns(
      encoded, width, count,
      [&](uint32_t value, size_t at, size_t length) { std::fill_n(out + at, length, value); },
      [&](const uint8_t* packed, size_t at, size_t length) {
        simd::Unpack(packed, width, length, out + at);
      });
}

Status DecodeHybridBits(Bytes encoded, size_t count, uint8_t* bitmap) {
  // Writes whole words at any bit position; what overshoots is overwritten by the next run.
  const auto write = [bitmap](size_t at, size_t length, auto word_at) {
    uint8_t* to = bitmap + (at / 8);
    const size_t shift = at % 8;
    uint64_t carry = *to & ((1U << shift) - 1);
    for (size_t i = 0; i * 64 < length + shift; ++i) {
      const uint64_t word = word_at(i);
      Store(to + (8 * i), carry | (word << shift));
      carry = (word >> 1) >> (63 - shift);
    }
  };
  return VisitRuns(
      encoded, 1, count,
      [&](uint64_t bit, size_t at, size_t length) {
        write(at, length, [=](size_t) { return 0 - bit; });
      },
      [&](const uint8_t* packed, size_t at, size_t length) {
        write(at, length, [=](size_t i) { return Load<uint64_t>(packed + (8 * i)); });
      });
}

void EncodeHybrid(std::span<const uint32_t> values, int width, ByteBuffer& out) {
  // Short repeats would save little, and make decoding branch.
  constexpr size_t kShortestRepeat = 32;
  size_t pending = 0;
  for (size_t at = 0; at + kShortestRepeat <= values.size();) {
    size_t end = at + 1;
    if (values[at] == values[at + kShortestRepeat - 1]) {
      while (end < values.size() && values[end] == values[at]) ++end;
    }
    if (end - at < kShortestRepeat) {
      at += kShortestRepeat;
      continue;
    }
    AppendPackedRun(values.subspan(pending, at - pending), width, out);
    AppendRepeatRun(values[at], end - at, width, out);
    pending = at = end;
  }
  AppendPackedRun(values.subspan(pending), width, out);
}

void EncodeHybridBits(const uint8_t* bitmap, int64_t offset, int64_t count, ByteBuffer& out) {
  const int64_t set =
      bitmap == nullptr ? count : arrow::internal::CountSetBits(bitmap, offset, count);
  if (set == 0 || set == count) return AppendRepeatRun(set == 0 ? 0 : 1, count, 1, out);
  const size_t size = BytesFor(count, 1);
  AppendVarint((size << 1) | 1, out);
  uint8_t* bits = out.Extend(size);
  bits[size - 1] = 0;
  arrow::internal::CopyBitmap(bitmap, offset, count, bits, 0);
}

template <typename T>
Status DecodeDeltas(Bytes encoded, size_t count, T* out) {
  if (count == 0) return Status::OK();
  const uint64_t block_size = ConsumeVarint(encoded).value_or(0);
  const uint64_t miniblocks = ConsumeVarint(encoded).value_or(0);
  const uint64_t total = ConsumeVarint(encoded).value_or(0);
  const auto first = ConsumeVarint(encoded);
  if (!first || total < count || miniblocks == 0 || block_size > INT32_MAX ||
      miniblocks > block_size || block_size % (miniblocks * 8) != 0) {
    return CorruptPage("the header of its deltas is not valid");
  }
  T last = out[0] = static_cast<T>(UnZigZag(*first));
  for (size_t done = 1; done < count;) {
    const auto least_delta = ConsumeVarint(encoded);
    if (!least_delta || miniblocks > encoded.size()) return CorruptPage("its deltas end early");
    const Bytes widths = encoded.first(miniblocks);
    encoded = encoded.subspan(miniblocks);
    for (size_t i = 0; i < miniblocks && done < count; ++i) {
      const size_t length = std::min(block_size / miniblocks, count - done);
      const size_t size = BytesFor(length, widths[i]);
      if (widths[i] > sizeof(T) * 8 || size > encoded.size())
        return CorruptPage("its deltas end early");
      last = Accumulate(encoded.data(), widths[i], length, static_cast<T>(UnZigZag(*least_delta)),
                        last, out + done);
      encoded = encoded.subspan(size);
      done += length;
    }
  }
  return Status::OK();
}

template <typename T>
void EncodeDeltas(std::span<const T> values, ByteBuffer& out) {
  using Unsigned = std::make_unsigned_t<T>;
  constexpr size_t kBlock = 256;
  constexpr size_t kMiniblocks = 4;
  constexpr size_t kMiniblock = kBlock / kMiniblocks;
  for (const uint64_t field :
       {kBlock, kMiniblocks, values.size(), ZigZag(values.empty() ? 0 : values[0])}) {
    AppendVarint(field, out);
  }
  std::array<Unsigned, kBlock> deltas;
  for (size_t at = 1; at < values.size(); at += kBlock) {
    const size_t length = std::min(kBlock, values.size() - at);
#pragma omp simd
    for (size_t i = 0; i < length; ++i)
      deltas[i] = static_cast<Unsigned>(values[at + i]) - values[at + i - 1];
    const T least =
        simd::MinMax(std::span(reinterpret_cast<const T*>(deltas.data()), length)).first;
    std::fill(deltas.begin() + length, deltas.end(), least);
    for (Unsigned& delta : deltas) delta -= least;

    AppendVarint(ZigZag(least), out);
    const size_t widths_at = out.size();
    out.AppendValue(std::array<uint8_t, kMiniblocks>{});
    for (size_t i = 0; i * kMiniblock < length; ++i) {
      const Unsigned* miniblock = &deltas[i * kMiniblock];
      const int width = std::bit_width(
          std::accumulate(miniblock, miniblock + kMiniblock, Unsigned{0}, std::bit_or()));
      out.data()[widths_at + i] = static_cast<uint8_t>(width);
      Pack(miniblock, kMiniblock / 8, width, out);
    }
  }
}

template Status DecodeDeltas(Bytes, size_t, uint32_t*);
template Status DecodeDeltas(Bytes, size_t, uint64_t*);
template void EncodeDeltas(std::span<const int32_t>, ByteBuffer&);
template void EncodeDeltas(std::span<const int64_t>, ByteBuffer&);

}  // namespace ebro
