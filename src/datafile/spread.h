#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/byte_buffer.h"

namespace ebro {

/// Moves `dense` values out to the rows whose validity bit is set, in place and from the back.
/// A null row gets zero or, with `kRepeat`, the value before it; `values[-1]` must then exist.
/// Both need a `ByteBuffer`'s slack.
template <bool kRepeat = false, typename T>
void Spread(T* values, int64_t dense, const uint8_t* validity, int64_t rows) {
  constexpr int kFew = ByteBuffer::kSlack / std::max<size_t>(8, sizeof(T));
  for (int64_t first = 0; rows > dense; rows = first) {
    first = (rows - 1) / 64 * 64;
    uint64_t word =
        Load<uint64_t>(validity + (first / 8)) & (~uint64_t{0} >> (64 - (rows - first)));
    const int set = std::popcount(word);
    if (set == 64) {
      dense -= 64;
      std::memmove(values + first, values + dense, 64 * sizeof(T));
    } else if (kRepeat && set <= 2) {
      for (int64_t end = rows, begin = rows; end > first; end = begin) {
        begin = first + std::max(0, static_cast<int>(std::bit_width(word)) - 1);
        std::fill(values + begin, values + end, T(values[dense - 1]));
        dense -= word != 0 ? 1 : 0;
        word ^= std::bit_floor(word);
      }
    } else if (!kRepeat && set <= kFew) {
      const auto few =
          Load<std::array<T, kFew>>(reinterpret_cast<uint8_t*>(values + (dense -= set)));
      std::fill(values + first, values + rows, T{});
      for (const T* next = few.data(); word != 0; word &= word - 1)
        values[first + std::countr_zero(word)] = *next++;
    } else {
      for (int64_t row = rows - 1; row >= first; --row) {
        const auto valid = static_cast<int64_t>((word >> (row - first)) & 1);
        if constexpr (kRepeat) {
          values[row] = values[dense - 1];
        } else if constexpr (std::is_integral_v<T>) {
          values[row] = values[dense - valid] & (0 - static_cast<T>(valid));
        } else {
          values[row] = valid != 0 ? values[dense - 1] : T{};
        }
        dense -= valid;
      }
    }
  }
}

}  // namespace ebro
