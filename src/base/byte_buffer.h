#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

#include <arrow/buffer.h>

#include "base/arrays.h"

namespace ebro {

using Bytes = std::span<const uint8_t>;

/// Reads a little-endian value from any address.
template <typename T>
T Load(const uint8_t* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void Store(uint8_t* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

/// Copies a string out of memory that ends at `end`, into a `ByteBuffer`. A short one is moved
/// whole, with what follows it, which needs no call.
inline void CopyString(const void* from, size_t size, const void* end, uint8_t* to) {
  constexpr size_t kShort = 32;
  if (size <= kShort &&
      static_cast<const char*>(end) - static_cast<const char*>(from) >= std::ptrdiff_t{kShort}) {
    std::memcpy(to, from, kShort);
  } else if (size > 0) {
    std::memcpy(to, from, size);
  }
}

inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Growing, uninitialised memory from Arrow's pool. Throws std::bad_alloc, as std::vector does.
///
/// There are always `kSlack` more bytes after the end that may be read and written, which lets
/// hot loops move whole vectors and not check for the last few bytes.
class ByteBuffer {
 public:
  static constexpr size_t kSlack = 128;

  uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  Bytes bytes() const { return {data_, size_}; }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

  /// Makes room for `count` more bytes, and yields where they would start.
  uint8_t* Reserve(size_t count) {
    if (size_ + count + kSlack > capacity_) Grow(size_ + count + kSlack);
    return data_ + size_;
  }

  /// Adds `count` elements, and yields the first.
  template <typename T = uint8_t>
  T* Extend(size_t count) {
    uint8_t* first = Reserve(count * sizeof(T));
    size_ += count * sizeof(T);
    return reinterpret_cast<T*>(first);
  }

  /// Drops the content and holds `count` elements.
  template <typename T = uint8_t>
  T* Reset(size_t count) {
    size_ = 0;
    return Extend<T>(count);
  }

  void Append(Bytes bytes) {
    if (!bytes.empty()) std::memcpy(Extend(bytes.size()), bytes.data(), bytes.size());
  }

  template <typename T>
  void AppendValue(const T& value) {
    Store(Extend(sizeof value), value);
  }

  /// Moves the end to a place within the reserved room.
  void EndAt(const uint8_t* end) { size_ = end - data_; }

  /// Hands the content over, and leaves this buffer empty.
  BufferPtr Finish();

  /// The same, but moves the content if far more than it needs was reserved.
  BufferPtr FinishCompact();

 private:
  void Grow(size_t least);

  std::unique_ptr<arrow::ResizableBuffer> memory_;
  uint8_t* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace ebro
