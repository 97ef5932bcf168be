#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/executor.h"
#include "ebro/store.h"

namespace ebro {

struct ByteRange {
  auto operator<=>(const ByteRange&) const = default;

  int64_t begin = 0;
  int64_t end = 0;
};

using ByteRanges = std::vector<ByteRange>;

/// A remote object whose bytes can be asked for ahead of the reads that need them. Thread-safe.
class Prefetcher final : public ObjectReader {
 public:
  class Block;

  /// Keeps bytes in memory. Letting go of it drops the requests that have not begun.
  using Hold = std::vector<std::shared_ptr<Block>>;

  Prefetcher(std::shared_ptr<const ObjectReader> object, Executor& requests)
      : object_(std::move(object)), requests_(requests) {}

  int64_t size() const override { return object_->size(); }

  /// Waits for the bytes that are held, and asks for any others itself.
  Status ReadAt(int64_t offset, std::span<uint8_t> out) const override;

  /// Starts on what is not held yet, all at once, with one request for ranges that are close.
  Hold Fetch(ByteRanges ranges);

 private:
  /// The held block that has a byte, or else the next after it; null if there is none.
  std::shared_ptr<Block> BlockFrom(int64_t offset) const;

  std::shared_ptr<const ObjectReader> object_;
  Executor& requests_;
  mutable std::mutex mutex_;
  mutable std::map<int64_t, std::weak_ptr<Block>> by_end_;
};

}  // namespace ebro
