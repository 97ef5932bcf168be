#include "datafile/snappy.h"

#include <algorithm>
#include <array>
#include <functional>
#include <tuple>
#include <utility>

#include "datafile/varint.h"

// See format_description.txt in google/snappy.
namespace ebro {
namespace {

enum TagType : uint8_t { kLiteral, kNearCopy, kCopy, kFarCopy };

constexpr int64_t kShort = 16;    // What one vector moves.
constexpr int64_t kLongest = 64;  // Of a copy.
constexpr int64_t kStepsPerCheck = 4;

/// Moves `kSize` bytes as if through a register, so the two places may overlap.
template <size_t kSize>
void Move(const uint8_t* from, uint8_t* to) {
  using Vector [[gnu::vector_size(kSize)]] = uint8_t;
  Store(to, Load<Vector>(from));
}

/// What a tag byte means, laid out so that literals and copies need no branch between them.
struct ShortTag {
  uint16_t length;

  uint16_t offset_high;
  uint16_t offset_mask;  // For the two bytes after the tag.
  uint16_t
      least_offset;  // With less, the copy overlaps itself. Tags that are not short never pass.
};

constexpr auto kShortTags = [] {
  std::array<ShortTag, 256> tags{};
  for (unsigned byte = 0; byte < tags.size(); ++byte) {
    const unsigned type = byte & 3;
    const auto length =
        static_cast<uint16_t>(type == kNearCopy ? 4 + ((byte >> 2) & 7) : (byte >> 2) + 1);
    if (type == kLiteral) tags[byte] = {length, 0, 0, 0};
    if (type == kNearCopy)
      tags[byte] = {length, static_cast<uint16_t>((byte >> 5) << 8), 0xFF, length};
    if (type == kCopy) tags[byte] = {length, 0, 0xFFFF, length};
    if (type == kFarCopy || length > kShort) tags[byte] = {0, 0, 0, 1};
  }
  return tags;
}();

/// A block in progress. Steps may run a little past either end, into the buffers' slack.
struct Stream {
  bool HasRoom() const {
    return in_end - in > kStepsPerCheck * (kShort + 1) && out_end - out > kStepsPerCheck * kShort;
  }

  /// Decodes one tag if it is of the common, short kind. Otherwise does nothing.
  [[gnu::always_inline]] bool ShortStep() {
    const size_t byte = *in;
    const ShortTag& tag = kShortTags[byte];
    const size_t offset = (Load<uint16_t>(in + 1) & tag.offset_mask) | tag.offset_high;
    const uintptr_t copy_from = reinterpret_cast<uintptr_t>(out) - offset;
    if (offset < tag.least_offset || copy_from < reinterpret_cast<uintptr_t>(out_begin))
        [[unlikely]]
      return false;
    const bool is_literal = __builtin_expect_with_probability((byte & 3) == kLiteral, true, 0.5);
    Move<kShort>(is_literal ? in + 1 : out - offset, out);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): one register less than a second cursor takes.
    in += *reinterpret_cast<const uint8_t*>(reinterpret_cast<uintptr_t>(in) + to_sizes);
    out += tag.length;
    return true;
  }

  /// Decodes one tag of any kind. False if it is not valid.
  [[gnu::always_inline]] bool Step() {
    const unsigned byte = *in++;
    int64_t length = (byte >> 2) + 1;
    const auto take = [&](int64_t size) {
      return static_cast<int64_t>(Load<uint64_t>(std::exchange(in, in + size)) &
                                  ((1ULL << (8 * size)) - 1));
    };
    if ((byte & 3) == kLiteral) {
      if (length > 60) length = take(length - 60) + 1;
      if (length > in_end - in || length > out_end - out) return false;
      std::memcpy(out, std::exchange(in, in + length), length);
    } else {
      int64_t offset = take(1 << ((byte & 3) - 1));
      if ((byte & 3) == kNearCopy) {
        length = kShortTags[byte].length;
        offset |= kShortTags[byte].offset_high;
      }
      if (offset == 0 || offset > out - out_begin) return false;
      Repeat(offset, length);
    }
    out += length;
    return true;
  }

  [[gnu::always_inline]] void Repeat(int64_t offset, int64_t length) const {
    if (offset >= kLongest) return Move<kLongest>(out - offset, out);
    // A short pattern is doubled until a whole vector of it lies behind.
    uint8_t* to = out;
    for (; offset < kShort && to < out + length; offset *= 2) {
      Move<kShort>(to - offset, to);
      to += offset;
    }
    for (; to < out + length; to += kShort) Move<kShort>(to - offset, to);
  }

  const uint8_t* in;
  const uint8_t* in_end;
  uint8_t* out;
  uint8_t* out_begin;
  uint8_t* out_end;
  uintptr_t to_sizes;  // From a byte of the input to its place in `FindSizes`.
};

/// For each byte, how much input it would take as a short tag. Then the way from one tag to the
/// next is one load, not two.
void FindSizes(Bytes compressed, uint8_t* sizes) {
#pragma omp simd
  for (size_t i = 0; i < compressed.size(); ++i) {
    const uint8_t byte = compressed[i];
    const auto type = static_cast<uint8_t>(byte & 3);
    sizes[i] =
        type == kLiteral ? static_cast<uint8_t>((byte >> 2) + 2) : static_cast<uint8_t>(type + 1);
  }
}

bool FinishCarefully(Stream stream) {
  while (stream.in < stream.in_end && stream.out < stream.out_end) {
    if (!stream.Step()) return false;
  }
  return stream.in == stream.in_end && stream.out == stream.out_end;
}

/// Runs until one stream nears its end. They are copied, so that they can live in registers.
template <size_t kCount>
bool RunTogether(Stream* given) {
  std::array<Stream, kCount> streams;
  std::copy_n(given, kCount, streams.begin());
  bool valid = true;
  const auto step = [&](Stream& stream) __attribute__((always_inline)) {
    if (stream.ShortStep()) [[likely]]
      return true;
    valid = stream.Step();
    return false;  // It may have gone far, so the room must be checked again.
  };
  std::apply(
      [&](auto&... stream) __attribute__((always_inline)) {
        while (valid && (stream.HasRoom() && ...)) {
#pragma GCC unroll 4
          for (int i = 0; i < kStepsPerCheck; ++i) {
            if (!(step(stream) && ...)) break;
          }
        }
      },
      streams);
  std::ranges::copy(streams, given);
  return valid;
}

}  // namespace

bool SnappyDecompress(std::span<const CompressedBlock> blocks) {
  std::array<Stream, kMostBlocksAtOnce> streams{};
  std::array<ByteBuffer, kMostBlocksAtOnce> sizes;
  size_t count = 0;
  for (auto [compressed, out] : blocks) {
    if (ConsumeVarint(compressed) != out.size()) return false;
    Stream stream{compressed.data(), compressed.data() + compressed.size(), out.data(), out.data(),
                  out.data() + out.size()};
    // What has hardly shrunk is a few long literals.
    if (compressed.size() * 64 > out.size() * 63 || !stream.HasRoom()) {
      if (!FinishCarefully(stream)) return false;
      continue;
    }
    FindSizes(compressed, sizes.at(count).Reset(compressed.size()));
    stream.to_sizes =
        reinterpret_cast<uintptr_t>(sizes[count].data()) - reinterpret_cast<uintptr_t>(stream.in);
    streams[count++] = stream;
  }
  constexpr std::array kRunners = {RunTogether<1>, RunTogether<2>};
  for (; count > 0; --count) {
    if (!kRunners[count - 1](streams.data())) return false;
    Stream* ending =
        std::find_if_not(streams.data(), &streams[count - 1], std::mem_fn(&Stream::HasRoom));
    if (!FinishCarefully(std::exchange(*ending, streams[count - 1]))) return false;
  }
  return true;
}

}  // namespace ebro
