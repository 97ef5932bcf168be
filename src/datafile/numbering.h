#pragma once

#include <bit>
#include <string_view>
#include <vector>

#include <absl/hash/hash.h>

#include "base/byte_buffer.h"

namespace ebro {

/// The keys of a column of numbers: their bits.
template <typename T>
struct NumberKeys {
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  using Print = Key;

  static uint64_t Hash(uint64_t print) { return (print ^ (print >> 32)) * 0x9E37'79B9'7F4A'7C15; }
  static bool IsWhole(Key /*key*/) { return true; }

  size_t size() const { return values.size(); }
  Key operator[](size_t i) const { return std::bit_cast<Key>(values[i]); }
  static Print PrintOf(Key key) { return key; }

  std::span<const T> values;
};

/// The keys of a column of strings. A short one fits its print, and is never compared otherwise.
struct StringKeys {
  using Key = std::string_view;
  using Print = std::pair<uint64_t, uint64_t>;

  static uint64_t Hash(Print print) {
    return NumberKeys<uint64_t>::Hash(print.first +
                                      std::rotl(print.second * 0xC2B2'AE3D'27D4'EB4F, 32));
  }
  static bool IsWhole(Key key) { return key.size() < sizeof(Print); }

  size_t size() const { return offsets.size() - 1; }
  Key operator[](size_t i) const {
    return {bytes + offsets[i], static_cast<size_t>(offsets[i + 1] - offsets[i])};
  }

  /// Up to fifteen bytes and their count, or else a hash.
  Print PrintOf(Key key) const {
    static constexpr auto kMasks = [] {
      std::array<uint8_t, 2 * sizeof(Print)> masks{};
      std::fill_n(masks.begin(), sizeof(Print), 0xFF);
      return masks;
    }();
    if (!IsWhole(key)) return {absl::HashOf(key), UINT64_MAX};
    const auto* from = reinterpret_cast<const uint8_t*>(key.data());
    std::array<uint8_t, sizeof(Print)> padded{};
    if (bytes + offsets.back() - key.data() < std::ssize(padded)) [[unlikely]] {
      std::ranges::copy(key, padded.begin());
      from = padded.data();
    }
    const uint8_t* mask = kMasks.data() + sizeof(Print) - key.size();
    return {Load<uint64_t>(from) & Load<uint64_t>(mask),
            (Load<uint64_t>(from + 8) & Load<uint64_t>(mask + 8)) | (uint64_t{key.size()} << 56)};
  }

  std::span<const int32_t> offsets;
  const char* bytes;
};

/// Numbers distinct keys in the order in which they come.
template <typename Keys>
class Numbering {
 public:
  using Key = Keys::Key;

  explicit Numbering(size_t expected) { Resize(expected); }

  const std::vector<Key>& keys() const { return keys_; }

  void Number(Keys keys, size_t count, uint32_t* out) {
    for (size_t i = 0; i < count; ++i) {
      const Key key = keys[i];
      const Print print = keys.PrintOf(key);
      Slot& slot = Probe(key, print);
      out[i] = slot.number != kFree ? slot.number : Insert(key, print, slot);
    }
  }

 private:
  using Print = Keys::Print;
  static constexpr uint32_t kFree = UINT32_MAX;

  struct Slot {
    Print print{};
    uint32_t number = kFree;
  };

  [[gnu::always_inline]] Slot& Probe(Key key, Print print) {
    for (size_t at = Keys::Hash(print) >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
      Slot& slot = slots_[at];
      if (slot.number == kFree) return slot;
      if (slot.print == print && (Keys::IsWhole(key) || keys_[slot.number] == key)) return slot;
    }
  }

  uint32_t Insert(Key key, Print print, Slot& slot) {
    slot = {print, static_cast<uint32_t>(keys_.size())};
    keys_.push_back(key);
    if (keys_.size() > room_) Resize(keys_.size() * 3);
    return keys_.size() - 1;
  }

  void Resize(size_t keys) {
    // Collisions cost mispredicted branches, so a table that fits the cache is kept sparse.
    const size_t sparseness = keys <= 512 ? 8 : keys <= 4096 ? 4 : 2;
    const size_t size = std::bit_ceil(std::max<size_t>(keys, 16) * sparseness);
    room_ = size / sparseness;
    shift_ = 64 - std::countr_zero(size);
    for (const Slot& moved : std::exchange(slots_, std::vector<Slot>(size))) {
      if (moved.number != kFree) Probe(keys_[moved.number], moved.print) = moved;
    }
  }

  std::vector<Key> keys_;
  std::vector<Slot> slots_;
  size_t room_ = 0;
  int shift_ = 0;
};

}  // namespace ebro
