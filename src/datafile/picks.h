#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "base/byte_buffer.h"

namespace ebro {

/// Which of a page's rows, or of its non-null values, are wanted.
struct Picks {
  size_t count() const { return list.empty() ? end - begin - gaps.size() : list.size(); }

  /// Calls `visit(begin, end)` for each stretch between the gaps. Not for a list.
  template <typename Visit>
  void ForEachRun(Visit visit) const {
    size_t from = begin;
    for (const uint32_t gap : gaps) visit(std::exchange(from, size_t{gap} + 1), gap);
    visit(from, end);
  }

  /// Copies the picked bits to `out` from `offset` on, and may set up to 64 after them. Not for a
  /// list. Both bitmaps need a `ByteBuffer`'s slack.
  void CopyBits(const uint8_t* bits, uint8_t* out, size_t offset) const {
    constexpr size_t kStep = 56;  // What one word holds, wherever in a byte it starts.
    ForEachRun([&](size_t from, size_t to) {
      for (size_t count = 0; from < to; from += count, offset += count) {
        count = std::min(kStep, to - from);
        const uint64_t taken =
            (Load<uint64_t>(bits + (from / 8)) >> (from % 8)) | (~uint64_t{0} << count);
        const uint64_t kept = out[offset / 8] & ((1U << (offset % 8)) - 1);
        Store(out + (offset / 8), kept | (taken << (offset % 8)));
      }
    });
  }

  size_t begin = 0;
  size_t end = 0;                  // Nothing from here on needs decoding.
  std::span<const uint32_t> list;  // Ascending. If empty, all from `begin` to `end`,
  std::span<const uint32_t> gaps;  // but for these.
  bool is_whole_page = false;
};

/// Turns ascending rows into the positions of their values, in place. `note` is told whether each
/// has one, which its bit in `validity` says.
template <typename Note>
std::span<const uint32_t> ToValues(std::span<uint32_t> rows, const uint64_t* validity, Note note) {
  size_t kept = 0;
  uint32_t word_index = 0;
  uint32_t values_before_word = 0;
  for (const uint32_t row : rows) {
    for (; word_index < row / 64; ++word_index)
      values_before_word += std::popcount(validity[word_index]);
    const uint64_t up_to_row = validity[word_index] << (63 - (row % 64));
    const bool valid = (up_to_row >> 63) != 0;
    note(valid);
    rows[kept] = values_before_word + std::popcount(up_to_row) - 1;
    kept += valid ? 1 : 0;
  }
  return rows.first(kept);
}

}  // namespace ebro
