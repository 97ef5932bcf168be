#include "datafile/prefetcher.h"

#include <algorithm>

#include "base/byte_buffer.h"

namespace ebro {
namespace {

// One connection moves about a megabyte in the time that a request takes to be answered.
constexpr int64_t kWidestGap = 256 << 10;
constexpr int64_t kLargestBlock = 4 << 20;

ByteRanges Coalesce(ByteRanges ranges, int64_t size) {
  std::ranges::sort(ranges);
  ByteRanges joined;
  for (ByteRange range : ranges) {
    range = {std::clamp<int64_t>(range.begin, 0, size), std::clamp<int64_t>(range.end, 0, size)};
    if (range.begin >= range.end) continue;
    if (joined.empty() || range.begin > joined.back().end + kWidestGap) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  return joined;
}

}  // namespace

class Prefetcher::Block {
 public:
  Block(std::shared_ptr<const ObjectReader> object, ByteRange range, Executor& requests)
      : range_(range), job_(requests, [this, object = std::move(object)] {
          const auto size = static_cast<size_t>(range_.end - range_.begin);
          return object->ReadAt(range_.begin, {bytes_.Reset(size), size});
        }) {}

  ByteRange range() const { return range_; }

  Status CopyTo(int64_t offset, std::span<uint8_t> out) {
    ARROW_RETURN_NOT_OK(job_.Wait());
    std::ranges::copy(bytes_.bytes().subspan(offset - range_.begin, out.size()), out.begin());
    return Status::OK();
  }

 private:
  const ByteRange range_;
  ByteBuffer bytes_;
  SharedJob job_;
};

std::shared_ptr<Prefetcher::Block> Prefetcher::BlockFrom(int64_t offset) const {
  for (auto entry = by_end_.upper_bound(offset); entry != by_end_.end();
       entry = by_end_.erase(entry)) {
    if (auto block = entry->second.lock()) return block;
  }
  return nullptr;
}

Status Prefetcher::ReadAt(int64_t offset, std::span<uint8_t> out) const {
  while (!out.empty()) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Block> block = BlockFrom(offset);
    lock.unlock();
    if (!block) return object_->ReadAt(offset, out);
    const auto [begin, end] = block->range();
    const auto piece =
        out.first(std::min(std::ssize(out), (begin > offset ? begin : end) - offset));
    ARROW_RETURN_NOT_OK(begin > offset ? object_->ReadAt(offset, piece)
                                       : block->CopyTo(offset, piece));
    offset += std::ssize(piece);
    out = out.subspan(piece.size());
  }
  return Status::OK();
}

Prefetcher::Hold Prefetcher::Fetch(ByteRanges ranges) {
  Hold hold;
  std::lock_guard lock(mutex_);
  for (auto [begin, end] : Coalesce(std::move(ranges), size())) {
    for (; begin < end; begin = hold.back()->range().end) {
      std::shared_ptr<Block> block = BlockFrom(begin);
      if (!block || block->range().begin > begin) {
        const int64_t missing = std::min(end, block ? block->range().begin : end) - begin;
        const ByteRange range{begin,
                              begin + (missing / ((missing + kLargestBlock - 1) / kLargestBlock))};
        block = std::make_shared<Block>(object_, range, requests_);
        by_end_[range.end] = block;
      }
      hold.push_back(std::move(block));
    }
  }
  return hold;
}

}  // namespace ebro
